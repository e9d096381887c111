package harness

import (
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Shared is a three-node cluster for tests that inject no faults and use names of
// their own. It starts on first use. Close it in TestMain.
type Shared struct {
	mu       sync.Mutex
	cluster  *Cluster
	cleanups []func()
}

// For returns the cluster, reporting to tb.
func (s *Shared) For(tb testing.TB) *Cluster {
	tb.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cluster == nil {
		// No leader dies here, so a busy machine need not cause elections.
		s.cluster = StartCluster(outliving{TB: tb, shared: s}, 3, "--election-timeout", "1s")
	}
	view := &Cluster{Dir: s.cluster.Dir, tb: tb}
	for _, n := range s.cluster.Nodes {
		node, process := *n, *n.Process
		node.tb, process.tb, node.Process = tb, tb, &process
		LogOnFailure(tb, node.logPath)
		view.Nodes = append(view.Nodes, &node)
	}
	return view
}

// Close stops the cluster and removes its files.
func (s *Shared) Close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

// outliving keeps what a test starts until the Shared is closed.
type outliving struct {
	testing.TB
	shared *Shared
}

func (o outliving) Cleanup(cleanup func()) { o.shared.cleanups = append(o.shared.cleanups, cleanup) }

// Failed keeps the late cleanups from logging to a test that has ended.
func (outliving) Failed() bool { return false }

func (o outliving) TempDir() string {
	dir, err := os.MkdirTemp("", "gantry-shared-")
	require.NoError(o, err)
	o.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}
