package cluster_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/internal/ctl/localcluster"
	"github.com/gantrymq/gantry/test/harness"
)

// The make targets only build and start a program, so the test starts the program.
func TestTheREADMEsCommandsWork(t *testing.T) {
	t.Parallel()
	readme, err := os.ReadFile("../../README.md")
	require.NoError(t, err)
	var commands []string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)\n```").FindAllStringSubmatch(string(readme), -1) {
		commands = append(commands, strings.Split(block[1], "\n")...)
	}
	require.Regexp(t, `^make run +#`, commands[0])
	require.Regexp(t, `^make test +#`, commands[1], "which is what runs this")
	require.Regexp(t, `^make demo +#`, commands[2], "which test/demo follows")

	dir, base := t.TempDir(), harness.FreeBasePort(t)
	require.NoError(t, os.Symlink(filepath.Dir(harness.Program("gantryctl")), filepath.Join(dir, "bin")))
	shell := func(command string) *exec.Cmd {
		cmd := exec.Command("sh", "-c", command)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GANTRY_ENDPOINTS="+strings.Join(localcluster.Endpoints(base), ","))
		return cmd
	}
	run := func(command string) string {
		output, err := shell(command).CombinedOutput()
		require.NoError(t, err, "%s\n%s", command, output)
		return strings.Join(tableLines(string(output)), "\n")
	}
	startLocal := func() *harness.Process {
		local := harness.StartProcess(t, shell(fmt.Sprint("exec bin/gantryctl local --base-port ", base)), filepath.Join(t.TempDir(), "log"))
		t.Cleanup(func() { local.Stop() }) // Killing it would orphan the nodes.
		local.AwaitLog("In another terminal, try")
		return local
	}

	local, outputs := startLocal(), map[string]string{}
	for _, command := range commands[3:] {
		if command != "make consumer" {
			outputs[command] = run(command)
			continue
		}
		harness.StartProcess(t, shell(fmt.Sprint("exec bin/consumer -nameserver 127.0.0.1:", base)), filepath.Join(dir, "consumer.log"))
		awaitValue(t, true, func() bool {
			output, _ := shell("bin/gantryctl group status billing").Output()
			return strings.Count(string(output), " 42\n") == 4
		})
	}
	require.Contains(t, outputs["bin/gantryctl group status billing"], "orders broker-a 3 42")
	require.Contains(t, outputs["bin/gantryctl group describe audit"], "orders broker-a 3 42")
	require.Contains(t, outputs["bin/gantryctl undo 3 --yes"], "audit orders 3 42 none")
	local.AwaitLog("is down. It will be started again")

	local.Signal(syscall.SIGINT)
	require.Zero(t, local.ExitCode())
	startLocal()
	require.Contains(t, run("bin/gantryctl group describe billing"), "orders broker-a 3 42")
}
