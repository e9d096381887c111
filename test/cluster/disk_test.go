package cluster_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// requireRefusalToStart requires a plain message as the node's last word.
func requireRefusalToStart(t *testing.T, node *harness.Node, words ...string) {
	t.Helper()
	node.Start()
	requireFailure(t, node, words...)
}

func requireFailure(t *testing.T, node *harness.Node, words ...string) {
	t.Helper()
	require.Equal(t, 1, node.ExitCode())
	log := strings.TrimSpace(node.Log())
	require.NotContains(t, log, "goroutine ")
	for _, word := range words {
		require.Contains(t, log[strings.LastIndex(log, "\n")+1:], word)
	}
}

func rewriteFile(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, change(data), 0o600))
}

func TestADamagedDataDirectoryIsNamedWithARemedyAndNeverServed(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, "--snapshot-entries", "16")
	node := c.Nodes[0]
	for offset := range int64(20) {
		node.Dial().Commit("billing", "orders", 0, offset)
	}
	node.AwaitLog("compacting logs")
	node.Dial().Commit("only-in-the-log", "orders", 0, 42)
	require.Zero(t, node.Stop())
	intact := node.DataDir

	replace := func(old, with string) func([]byte) []byte {
		return func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(old), []byte(with)) }
	}
	cut := func(size int) func([]byte) []byte { return func(data []byte) []byte { return data[:size] } }
	const rebuild = "gantryctl member replace"
	for _, fault := range []struct {
		file   string
		damage func([]byte) []byte // nil removes it
		remedy string
	}{
		{"raft.db", cut(0), rebuild},
		{"raft.db", cut(100), rebuild},
		{"raft.db", cut(3 * os.Getpagesize()), rebuild},
		{"raft.db", replace("only-in-the-log", "only-in-the-fog"), rebuild},
		{"raft.db", func(data []byte) []byte {
			return append(data[:2*os.Getpagesize()], bytes.Repeat([]byte{0xA5}, len(data))...)
		}, rebuild},
		{"raft.db", nil, rebuild},
		{"snapshots/*/state.bin", cut(50), rebuild},
		{"snapshots/*/state.bin", replace("billing", "bulling"), rebuild},
		{"snapshots/*/state.bin", nil, rebuild},
		{"snapshots/*/meta.json", cut(20), rebuild},
		{"snapshots/*/meta.json", replace(`"Index":`, `"Index":1`), rebuild},
		{"snapshots", nil, rebuild},
		{"identity.json", cut(10), rebuild},
		{"identity.json", nil, rebuild},
		{"identity.json", replace(`"format": 1`, `"format": 2`), "upgrade gantry-node"},
		{"identity.json", replace(`"node": "n1"`, `"node": "n2"`), `belongs to node "n2", not "n1"; correct --id or --data-dir`},
	} {
		node.DataDir = filepath.Join(t.TempDir(), "copy")
		require.NoError(t, os.CopyFS(node.DataDir, os.DirFS(intact)))
		paths, _ := filepath.Glob(filepath.Join(node.DataDir, fault.file))
		path := slices.Max(paths)
		if fault.damage == nil {
			require.NoError(t, os.RemoveAll(path))
		} else {
			rewriteFile(t, path, fault.damage)
		}
		requireRefusalToStart(t, node, path, fault.remedy)
		requireRefusalToStart(t, node, path, fault.remedy) // The first try must not have papered over it.
	}

	node.DataDir = intact
	c.Start()
	require.EqualValues(t, 42, node.Dial().Offset("only-in-the-log", "orders", 0))
}

func TestASecondProcessOnADataDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	first, second := harness.StartCluster(t, 1).Nodes[0], harness.NewCluster(t, 1).Nodes[0]
	second.DataDir = first.DataDir
	requireRefusalToStart(t, second, filepath.Join(first.DataDir, "raft.db"), "another process is using it", "--data-dir")
	first.Dial().Commit("billing", "orders", 0, 1)
}

func TestADataDirectoryFromAnotherClusterIsRefused(t *testing.T) {
	t.Parallel()
	elsewhere, c := harness.StartCluster(t, 1).Nodes[0], harness.StartCluster(t, 3)
	elsewhere.Kill()
	n1 := c.Nodes[0]
	n1.Kill()
	own := n1.DataDir
	n1.DataDir = elsewhere.DataDir
	requireRefusalToStart(t, n1, filepath.Join(n1.DataDir, "identity.json"), "belongs to cluster", "correct --data-dir or --peers")

	// A cluster that was founded again at the same addresses is another one too.
	n1.DataDir = t.TempDir()
	wipe(t, c.Nodes[1])
	wipe(t, c.Nodes[2])
	c.Start()
	n1.Kill()
	n1.DataDir = own
	requireRefusalToStart(t, n1, filepath.Join(own, "identity.json"), "most of --peers belong to cluster")
}

func TestAFullDiskStopsTheNodeAndLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 1)
	node := c.Nodes[0]
	// A limit on file size fails writes as a full disk does, and needs no privilege.
	node.Launcher = []string{"sh", "-c", `ulimit -f 1024 && exec "$@"`, "sh"}
	c.Start()
	conn, group, acked := node.Dial().Conn, strings.Repeat("g", 250), int64(-1)
	for ; acked < 100000; acked++ {
		reply, err := conn.Call(t.Context(), harness.CommitRequest(group, "orders", 0, acked+1))
		if err != nil || reply.Code != remoting.Success {
			break
		}
	}
	requireFailure(t, node, filepath.Join(node.DataDir, "raft.db"), "free some space")
	require.Positive(t, acked)

	node.Launcher = nil
	c.Start()
	require.Equal(t, acked, node.Dial().Offset(group, "orders", 0))
}
