package localcluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gantrymq/gantry/internal/wait"
)

const (
	// restartPause leaves time to look at the cluster without the process.
	restartPause = 15 * time.Second
	stopTimeout  = 10 * time.Second
	// exitSignalled and a signal's number add up to the code of a program that has caught it.
	exitSignalled = 128
)

// Process is a program that is kept running. Its output and its id are in Dir, as Name.log and Name.pid.
type Process struct {
	Name, Dir string
	Command   []string
}

// Log returns the path of its output.
func (p Process) Log() string { return filepath.Join(p.Dir, p.Name+".log") }

// Supervise restarts it when it is killed or stopped, until ctx ends. It gives up on one that has failed.
func (p Process) Supervise(ctx context.Context, out io.Writer) error {
	for {
		err := p.runOnce(ctx, out)
		exit, exited := errors.AsType[*exec.ExitError](err)
		switch {
		// Ctrl-C reaches it too, and may stop it before this process hears of that.
		case !wait.Pause(ctx, 100*time.Millisecond):
			return nil
		case exited && exit.Exited() && (exit.ExitCode() < exitSignalled || exit.ExitCode() > exitSignalled+int(syscall.SIGTERM)):
			return fmt.Errorf("%s failed: %s (see %s)", p.Name, lastLine(p.Log()), p.Log())
		case err != nil && !exited:
			return fmt.Errorf("run %s: %w", p.Name, err)
		}
		fmt.Fprintf(out, "%s is down. It will be started again in %s.\n", p.Name, restartPause)
		if !wait.Pause(ctx, restartPause) {
			return nil
		}
		fmt.Fprintf(out, "Starting %s again.\n", p.Name)
	}
}

func (p Process) runOnce(ctx context.Context, out io.Writer) error {
	log, err := os.OpenFile(p.Log(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, p.Command[0], p.Command[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, stopTimeout
	if err := cmd.Start(); err != nil {
		return err
	}
	pidFile := filepath.Join(p.Dir, p.Name+".pid")
	defer os.Remove(pidFile)
	if err := os.WriteFile(pidFile, fmt.Appendln(nil, cmd.Process.Pid), 0o600); err != nil {
		fmt.Fprintln(out, "Warning:", err)
	}
	return cmd.Wait()
}

func lastLine(path string) []byte {
	text, _ := os.ReadFile(path)
	text = bytes.TrimSpace(text)
	return text[bytes.LastIndexByte(text, '\n')+1:]
}

// CheckPorts keeps a second run from taking the first one's servers for its own.
func CheckPorts(addresses ...string) error {
	for _, address := range addresses {
		listener, err := net.Listen("tcp", address)
		if errors.Is(err, syscall.EADDRINUSE) {
			return fmt.Errorf("%s is in use; stop what is running there, or choose another --base-port", address)
		} else if err != nil {
			return fmt.Errorf("%w; choose another --base-port", err)
		}
		listener.Close()
	}
	return nil
}
