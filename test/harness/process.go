package harness

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience bounds every wait for something that should happen promptly.
const Patience = 30 * time.Second

// Poll is how often a wait looks again.
const Poll = 20 * time.Millisecond

// Process is a child whose output goes to a file. It dies with the test.
type Process struct {
	tb      testing.TB
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// StartProcess starts cmd and appends its output to logPath.
func StartProcess(tb testing.TB, cmd *exec.Cmd, logPath string) *Process {
	tb.Helper()
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(tb, err)
	defer log.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	cmd.Stderr = log
	require.NoError(tb, cmd.Start())
	p := &Process{tb: tb, cmd: cmd, logPath: logPath, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ExitCode reports the outcome.
		close(p.exited)
	}()
	tb.Cleanup(p.Kill)
	return p
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal sends sig, if the process still runs.
func (p *Process) Signal(sig syscall.Signal) { _ = p.cmd.Process.Signal(sig) }

// Kill is kill -9, and returns once the process is gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Freeze sends SIGSTOP, and returns once every thread has stopped.
func (p *Process) Freeze() {
	p.tb.Helper()
	p.Signal(syscall.SIGSTOP)
	_, err := syscall.Wait4(p.Pid(), nil, syscall.WUNTRACED, nil)
	require.NoError(p.tb, err)
}

// Thaw ends a Freeze.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop() int {
	p.tb.Helper()
	p.Signal(syscall.SIGTERM)
	return p.ExitCode()
}

// ExitCode waits for the process to end by itself.
func (p *Process) ExitCode() int {
	p.tb.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		require.FailNow(p.tb, "the process did not exit", "%s", p.cmd)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Running reports whether the process has not exited.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Log returns everything written so far, by earlier runs too.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.logPath)
	return string(text)
}

// AwaitLog waits until the output contains text.
func (p *Process) AwaitLog(text string) {
	p.tb.Helper()
	require.Eventually(p.tb, func() bool { return strings.Contains(p.Log(), text) },
		Patience, Poll, "%q never appeared in %s", text, p.logPath)
}

// LogOnFailure prints the end of a log file if the test fails.
func LogOnFailure(tb testing.TB, path string) {
	tb.Helper()
	const tailBytes = 6000
	tb.Cleanup(func() {
		if text, err := os.ReadFile(path); err == nil && tb.Failed() {
			tb.Logf("end of %s:\n%s", path, text[max(0, len(text)-tailBytes):])
		}
	})
}
