//go:build demo

package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/internal/ctl/localcluster"
	"github.com/gantrymq/gantry/test/harness"
)

const (
	root     = "../.."
	patience = 3 * time.Minute
	poll     = 250 * time.Millisecond
)

// started is the program that `make demo` has built, in a process group of its own as under a terminal.
type started struct {
	*harness.Process
	t   *testing.T
	dir string
}

func start(t *testing.T, basePort int) started {
	t.Helper()
	t.Parallel()
	require.NoError(t, harness.CheckIsolation(), "start these tests with make demo-test")
	d, log := started{t: t, dir: filepath.Join(t.TempDir(), "the demo's data")}, filepath.Join(t.TempDir(), "log")
	cmd := exec.Command("bin/gantry-demo", "--dir", d.dir, "--base-port", fmt.Sprint(basePort))
	cmd.Dir, cmd.SysProcAttr = root, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append(os.Environ(), "GANTRY_BALANCER=127.0.0.1:1") // A user's own cluster must not count.
	d.Process = harness.StartProcess(t, cmd, log)
	t.Cleanup(func() { _ = syscall.Kill(-d.Pid(), syscall.SIGKILL) })
	for _, path := range []string{log, filepath.Join(d.dir, "shop.log"), filepath.Join(d.dir, "broker.log")} {
		harness.LogOnFailure(t, path)
	}
	require.Eventually(t, func() bool { return !d.Running() || strings.Contains(d.Log(), "Leave --yes out") }, patience, poll)
	require.True(t, d.Running())
	return d
}

// done returns how often an application has finished each order.
func (d started) done(applications ...string) map[string]int {
	log, _ := os.ReadFile(filepath.Join(d.dir, "shop.log"))
	counts := map[string]int{}
	for line := range strings.Lines(string(log)) {
		if who, order, _ := strings.Cut(line, " "); slices.Contains(applications, who) && strings.HasSuffix(order, "\n") {
			counts[strings.TrimSpace(order)]++
		}
	}
	return counts
}

// awaitAllConsumed waits for some more orders, and then for every group to have all but the one that billing skipped.
func (d started) awaitAllConsumed() {
	before := len(d.done("checkout"))
	require.Eventually(d.t, func() bool { return len(d.done("checkout")) > before+20 }, patience, poll, "no more orders are taken")
	sent := slices.Collect(maps.Keys(d.done("checkout")))
	missed := func(groups ...string) []string {
		got := d.done(groups...)
		return slices.DeleteFunc(slices.Clone(sent), func(order string) bool { return got[order] > 0 })
	}
	require.EventuallyWithT(d.t, func(c *assert.CollectT) {
		assert.Equal(c, []string{"order-9"}, missed("billing"))
		assert.Empty(c, missed("mail"))
		assert.Empty(c, missed("shipping", "shipping-v2"))
		assert.NotEmpty(c, d.done("shipping-v2"))
	}, patience, poll)
	old := d.done("shipping")
	for order := range d.done("shipping-v2") {
		require.NotContains(d.t, old, order, "the handover repeated it")
	}
}

// listeners returns every listening socket of the network namespace, which only demos use.
func listeners(t *testing.T) (addresses []string) {
	t.Helper()
	sockets, err := exec.Command("ss", "--no-header", "--listening", "--numeric", "--tcp", "--udp").Output()
	require.NoError(t, err)
	for line := range strings.Lines(string(sockets)) {
		// Java gives an IPv4 address in its IPv6 form.
		addresses = append(addresses, strings.Replace(strings.Fields(line)[4], "[::ffff:127.0.0.1]", "127.0.0.1", 1))
	}
	return addresses
}

func TestTheTourWorksInAShell(t *testing.T) {
	d := start(t, localcluster.DefaultBasePort)
	own := append(localcluster.Addresses(localcluster.DefaultBasePort), demo{basePort: localcluster.DefaultBasePort}.addresses()...)
	requireLoopback := func() {
		all := listeners(t)
		require.Subset(t, all, own)
		require.Empty(t, slices.DeleteFunc(all, func(address string) bool { return strings.HasPrefix(address, "127.0.0.1:") }))
	}
	requireLoopback()

	expected := []struct {
		command string
		code    int
		output  string
	}{
		{"group list", 0, `(?m)^billing +1 `},
		{"group doctor", 5, `\[blocked\] queue 1 of orders .* stuck on message 2 `},
		{"message show", 0, `"amount": "12,50"`},
		{"group skip", 0, `parked as dead letter 0[^$]*has taken the new position`},
		{"dlq list", 0, `5 dead letters, of which 5 not redriven`},
		{"dlq redrive", 0, `and sent 5`},
		{"group handover", 0, `shipping-v2 may consume`},
		{"broker.pid", 0, `^$`},
		{"cluster leader", 0, `^$`},
		{"history", 0, `handover[^$]*redrive[^$]*skip`},
	}
	commands := regexp.MustCompile(`(?m)^     (\S.*)$`).FindAllStringSubmatch(d.Log(), -1)
	require.Len(t, commands, len(expected))
	for i, want := range expected {
		cmd := exec.Command("sh", "-c", commands[i][1])
		cmd.Dir = root
		output, _ := cmd.CombinedOutput()
		t.Logf("$ %s\n%s", commands[i][1], output)
		require.Contains(t, commands[i][1], want.command)
		require.Equal(t, want.code, cmd.ProcessState.ExitCode())
		require.Regexp(t, want.output, string(output))
	}
	require.Eventually(t, func() bool { return strings.Count(d.Log(), "is down.") == 2 }, patience, poll)
	d.awaitAllConsumed()
	requireLoopback()

	require.NoError(t, syscall.Kill(-d.Pid(), syscall.SIGINT))
	require.Zero(t, d.ExitCode())
	require.ErrorIs(t, syscall.Kill(-d.Pid(), 0), syscall.ESRCH, "a process is left")
}

func TestTheTourWorksInTheConsole(t *testing.T) {
	const basePort = 19876
	d := start(t, basePort)
	cmd := exec.Command("node", "--test", "--test-reporter=spec", "demo.test.js")
	cmd.Dir, cmd.Env = "../console", append(os.Environ(), "CONSOLE_URL="+localcluster.Endpoints(basePort)[0], "DEMO_DIR="+d.dir)
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	require.NoError(t, err)
	d.awaitAllConsumed()

	require.Zero(t, d.Stop(), "a signal to the demo alone must stop the rest too")
	require.ErrorIs(t, syscall.Kill(-d.Pid(), 0), syscall.ESRCH, "a process is left")
}
