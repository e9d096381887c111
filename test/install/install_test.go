// Package install_test tries Gantry as a stranger gets it: from a clone, and from an archive.
package install_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/internal/ctl/localcluster"
	"github.com/gantrymq/gantry/test/harness"
)

func run(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "MAKEFLAGS=", "GOFLAGS=")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", script, output)
	return strings.TrimSpace(string(output))
}

// freshClone holds what a commit of the working tree would, tagged as a release.
func freshClone(t *testing.T) (dir, version string) {
	t.Helper()
	checkout, err := filepath.Abs("../..")
	require.NoError(t, err)
	dir = t.TempDir()
	run(t, dir, fmt.Sprintf(`git init -q origin
		git -C origin --work-tree %q add -A
		git -C origin -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm Release
		git -C origin -c tag.gpgsign=false tag v1.2.3
		git clone -q origin clone`, checkout))
	dir = filepath.Join(dir, "clone")
	return dir, "v1.2.3 (commit " + run(t, dir, "git rev-parse --short=12 HEAD") + ")"
}

func TestAStrangerCanInstallFromACloneOrFromAnArchive(t *testing.T) {
	clone, version := freshClone(t)
	prefix, download := filepath.Join(t.TempDir(), "a prefix"), t.TempDir()
	name := fmt.Sprintf("gantry-v1.2.3-%s-%s", runtime.GOOS, runtime.GOARCH)
	run(t, clone, fmt.Sprintf("make install PREFIX=%q; make dist PLATFORMS=%s/%s; mv dist/* %q", prefix, runtime.GOOS, runtime.GOARCH, download))
	require.NoError(t, os.RemoveAll(clone))

	archive, err := os.ReadFile(filepath.Join(download, name+".tar.gz"))
	require.NoError(t, err)
	require.Equal(t, fmt.Sprintf("%x  %s.tar.gz", sha256.Sum256(archive), name), run(t, download, "cat SHA256SUMS"))
	run(t, download, "tar -xzf "+name+".tar.gz")
	require.FileExists(t, filepath.Join(download, name, "LICENSE"))

	for way, dir := range map[string]string{"installed": prefix, "unpacked": filepath.Join(download, name)} {
		t.Run(way, func(t *testing.T) {
			require.Equal(t, "gantry-node "+version, run(t, dir, "bin/gantry-node --version"))
			require.Equal(t, "gantryctl "+version, run(t, dir, "bin/gantryctl --version"))

			base := harness.FreeBasePort(t)
			cmd := exec.Command("bin/gantryctl", "local", "--base-port", fmt.Sprint(base))
			cmd.Dir, cmd.Env = dir, []string{"PATH="} // No Go, and no other gantry-node.
			local := harness.StartProcess(t, cmd, filepath.Join(t.TempDir(), "log"))
			defer local.Stop() // Killing it would orphan the nodes.
			local.AwaitLog("Gantry is running")
			nodes := localcluster.Endpoints(base)
			run(t, dir, "export GANTRY_ENDPOINTS="+nodes[0]+"; bin/gantryctl topic create orders --queues 1; bin/gantryctl offset set billing orders 4711")
			require.Contains(t, run(t, dir, "bin/gantryctl group describe billing --endpoints "+nodes[2]), "4711")
		})
	}
}
