//go:build bench

package bench

import (
	"bufio"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/internal/atomicfile"
	"github.com/gantrymq/gantry/test/harness"
)

const (
	// fullLog leaves the lighter load of a probe a second or two before the snapshot.
	fullLog = cluster.DefaultSnapshotBytes - mebibyte
	// probeSlots is light enough that a commit waits for the node, not for a core.
	probeSlots = 16
	loadSlice  = 200 * time.Millisecond
	// maxControlProbes bounds a control. So does any node's next snapshot, since the nodes fall out of step.
	// A shorter control can only overstate the stall.
	maxControlProbes = 15

	snapshotFiles   = "snapshots/*"
	checkpointFiles = "checkpoints/*"
)

// timeStalls returns the slowest commit while all three nodes take a snapshot and compact
// their logs, and by how much that is slower than in the time that follows.
func (s tableScene) timeStalls(rounds int) (slowest, stall float64) {
	during, control := s.row.series("slowest commit during a snapshot", "ms"), s.row.series("slowest commit without one", "ms")
	leader := s.gantry.Leader()
	probe := func() time.Duration { return s.table.commit(s.b, leader.Addr, 1, probeSlots, loadSlice).Max }
	for range rounds {
		s.fillLog()
		var slowest time.Duration
		probes := s.throughSnapshot(func() { slowest = max(slowest, probe()) })
		during.add(millis(slowest))

		snapshots := newestFiles(s.gantry, snapshotFiles)
		slowest = 0
		for range min(probes, maxControlProbes) {
			took := probe()
			if s.writesSnapshot() || !slices.Equal(snapshots, newestFiles(s.gantry, snapshotFiles)) {
				break
			}
			slowest = max(slowest, took)
		}
		control.add(millis(slowest))
	}
	return during.median(), during.median() - control.median()
}

func (s tableScene) writesSnapshot() bool {
	return slices.ContainsFunc(s.gantry.Nodes, func(n *harness.Node) bool {
		paths, _ := filepath.Glob(filepath.Join(n.DataDir, snapshotFiles))
		return slices.ContainsFunc(paths, func(path string) bool { return !finished(path) })
	})
}

// throughSnapshot repeats work until every node has a new snapshot, and has had time to
// compact its log. It returns how often that was.
func (s tableScene) throughSnapshot(work func()) (times int) {
	const afterwards = 3
	earlier, deadline := newestFiles(s.gantry, snapshotFiles), time.Now().Add(2*harness.Patience)
	for ; !allDiffer(earlier, newestFiles(s.gantry, snapshotFiles)); times++ {
		require.True(s.b, time.Now().Before(deadline), "no snapshot was taken")
		work()
	}
	for range afterwards {
		work()
	}
	return times + afterwards
}

func (s tableScene) loadThroughSnapshot() {
	leader := s.gantry.Leader()
	s.throughSnapshot(func() { s.table.commit(s.b, leader.Addr, connections, slotsEach, loadSlice) })
}

// fillLog commits until a snapshot is nearly due.
func (s tableScene) fillLog() {
	leader, follower := s.gantry.Leader(), s.gantry.Followers()[0]
	for gauge(s.b, follower, "gantry_raft_log_bytes") < fullLog {
		s.table.commit(s.b, leader.Addr, connections, slotsEach, loadSlice/4)
	}
}

// newestFiles returns for each node the latest finished match in its data directory, or "".
func newestFiles(gantry *harness.Cluster, pattern string) []string {
	newest := make([]string, len(gantry.Nodes))
	for i, n := range gantry.Nodes {
		var latest time.Time
		paths, _ := filepath.Glob(filepath.Join(n.DataDir, pattern))
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil && info.ModTime().After(latest) && finished(path) {
				newest[i], latest = path, info.ModTime()
			}
		}
	}
	return newest
}

func finished(path string) bool {
	return filepath.Ext(path) != ".tmp" && filepath.Ext(path) != atomicfile.Suffix
}

func allDiffer(earlier, later []string) bool {
	for i := range earlier {
		if earlier[i] == later[i] {
			return false
		}
	}
	return true
}

// gauge reads a metric without labels. Ask a follower: a leader would list every group first.
func gauge(b *testing.B, n *harness.Node, name string) float64 {
	b.Helper()
	reply, err := http.Get(n.URL("/metrics"))
	require.NoError(b, err)
	defer reply.Body.Close()
	for lines := bufio.NewScanner(reply.Body); lines.Scan(); {
		if text, found := strings.CutPrefix(lines.Text(), name+" "); found {
			value, err := strconv.ParseFloat(text, 64)
			require.NoError(b, err)
			return value
		}
	}
	require.FailNow(b, "no such metric", name)
	return 0
}
