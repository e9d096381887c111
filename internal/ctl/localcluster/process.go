package localcluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gantrymq/gantry/internal/wait"
)

const (
	// restartPause leaves time to look at the cluster without the node.
	restartPause = 15 * time.Second
	stopTimeout  = 10 * time.Second
)

type node struct{ id, clients, peer, http string }

func (n node) url() string { return "http://" + n.http }

func (n node) file(cfg Config, suffix string) string { return filepath.Join(cfg.Dir, n.id+suffix) }

// checkPorts keeps a second run from taking the first one's nodes for its own.
func (n node) checkPorts() error {
	for _, address := range []string{n.clients, n.peer, n.http} {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("%w; stop what is running there, or choose another --base-port", err)
		}
		listener.Close()
	}
	return nil
}

// supervise restarts a node that was killed or stopped, and gives up on one that failed.
func (n node) supervise(ctx context.Context, cfg Config, program, peers string) error {
	for {
		err := n.runOnce(ctx, cfg, program, peers)
		exit, exited := errors.AsType[*exec.ExitError](err)
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // However it ended, it was told to.
		case exited && exit.Exited():
			return fmt.Errorf("%s failed: %s", n.id, lastLine(n.file(cfg, ".log")))
		case err != nil && !exited:
			return fmt.Errorf("run %s: %w", n.id, err)
		}
		// Ctrl-C reaches the nodes too, and may stop one before this process hears of it.
		if !wait.Pause(ctx, 100*time.Millisecond) {
			return nil
		}
		fmt.Fprintf(cfg.Out, "%s is down. It will be started again in %s.\n", n.id, restartPause)
		if !wait.Pause(ctx, restartPause) {
			return nil
		}
		fmt.Fprintf(cfg.Out, "Starting %s again.\n", n.id)
	}
}

func (n node) runOnce(ctx context.Context, cfg Config, program, peers string) error {
	log, err := os.OpenFile(n.file(cfg, ".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, program, "--id", n.id, "--data-dir", n.file(cfg, ""), "--peers", peers,
		"--listen", n.clients, "--peer-listen", n.peer, "--http-listen", n.http)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, stopTimeout
	if err := cmd.Start(); err != nil {
		return err
	}
	defer os.Remove(n.file(cfg, ".pid"))
	if err := os.WriteFile(n.file(cfg, ".pid"), fmt.Appendln(nil, cmd.Process.Pid), 0o600); err != nil {
		fmt.Fprintln(cfg.Out, "Warning:", err)
	}
	return cmd.Wait()
}

func lastLine(path string) []byte {
	text, _ := os.ReadFile(path)
	text = bytes.TrimSpace(text)
	return text[bytes.LastIndexByte(text, '\n')+1:]
}
