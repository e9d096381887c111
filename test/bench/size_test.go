//go:build bench

package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/checkpoint"
	"github.com/gantrymq/gantry/test/harness"
)

const (
	baseOffsets = 1_000_000
	growth      = 10
	// maxTableRounds is low because each round writes or replays a whole log.
	maxTableRounds = 3
)

// sizeFigures are what depends on the size of the table.
type sizeFigures struct{ load, clone, memory, restart, stall, slowest float64 }

// BenchmarkTableSize measures one table, and then one of ten times the size.
func BenchmarkTableSize(b *testing.B) {
	var base, grown *sizeFigures
	b.Run("base", func(b *testing.B) {
		r := newRow(b, "1 million offsets")
		base = measureTable(b, r, newTable(baseOffsets), min(*rounds, maxTableRounds))
		r.atMost("clone, ms", base.clone, 20)
		r.atMost("peak memory under load, MiB", base.memory, 150)
		r.atMost("restart, s", base.restart, 2)
		r.atMost("stall by a snapshot, ms", base.stall, 10)
	})
	b.Run("grown", func(b *testing.B) {
		r := newRow(b, "10 million offsets")
		grown = measureTable(b, r, newTable(growth*baseOffsets), 1)
		r.atMost("clone, ms", grown.clone, 20)
		if base != nil {
			r.atMost("import, times that of 1 million", grown.load/base.load, 12)
			r.atMost("slowest commit during a snapshot, times that with 1 million", grown.slowest/base.slowest, 12)
			r.atMost("clone, times that among 1 million", grown.clone/base.clone, 1)
			r.atMost("peak memory, times that with 1 million", grown.memory/base.memory, growth)
			r.atMost("restart, times that with 1 million", grown.restart/base.restart, growth)
		}
	})
}

func measureTable(b *testing.B, r *row, t *table, rounds int) *sizeFigures {
	b.Helper()
	s := tableScene{b: b, row: r, table: t, gantry: harness.StartCluster(b, 3)}
	start := time.Now()
	t.importInto(b, s.gantry)
	figures := sizeFigures{load: time.Since(start).Seconds()}
	r.series("import", "s").add(figures.load)
	r.series("peak memory in the import", "MiB").add(peakMiB(b, s.gantry))

	figures.restart = s.timeRestarts(rounds)
	figures.slowest, figures.stall = s.timeStalls(rounds)
	figures.memory = s.loadUntilCheckpoint()

	s.awaitQuiet()
	clones := r.series("clone of 1,000 queues", "ms")
	timeClones(b, t, s.gantry.Leader().Addr, clones)
	timeClones(b, t, s.gantry.Followers()[0].Addr, r.series("clone through a follower", "ms"))
	figures.clone = clones.median()
	return &figures
}

// tableScene is a cluster that holds a table.
type tableScene struct {
	b      *testing.B
	row    *row
	table  *table
	gantry *harness.Cluster
}

func (s tableScene) verify() {
	for _, n := range s.gantry.Nodes {
		s.table.verify(s.b, n.Addr)
	}
}

// awaitQuiet outlasts the snapshots and checkpoints that a load leaves running.
func (s tableScene) awaitQuiet() {
	const window = time.Second
	var pids []int
	for _, n := range s.gantry.Nodes {
		pids = append(pids, n.Pid())
	}
	require.Eventually(s.b, func() bool {
		used := cpuSince(s.b, pids...)
		time.Sleep(window)
		return used() < window/4
	}, 2*harness.Patience, harness.Poll, "the nodes never came to rest")
}

// timeRestarts kills nodes when the log to replay is at its longest. It ends with all of
// them fresh, so that the peaks that follow are not those of the import.
func (s tableScene) timeRestarts(rounds int) float64 {
	s.loadThroughSnapshot()
	s.fillLog()
	one := s.row.series("restart of one node, with a full log", "s")
	for range rounds {
		n := s.gantry.Followers()[0]
		n.Kill()
		start := time.Now()
		n.Start()
		n.AwaitReady()
		one.add(time.Since(start).Seconds())
		s.table.verify(s.b, n.Addr)
	}
	for _, n := range s.gantry.Nodes {
		n.Kill()
	}
	start := time.Now()
	s.gantry.Start()
	s.row.series("restart of all three at once", "s").add(time.Since(start).Seconds())
	s.verify()
	return one.median()
}

// loadUntilCheckpoint returns the highest peak of any node, once each has taken
// a snapshot and a periodic checkpoint under full load.
func (s tableScene) loadUntilCheckpoint() float64 {
	earlier := newestFiles(s.gantry, checkpointFiles)
	s.loadThroughSnapshot()
	rate := s.row.series("commits all over the table, 1,024 in flight", "/s")
	leader, deadline := s.gantry.Leader(), time.Now().Add(checkpoint.DefaultInterval+harness.Patience)
	for done := false; !done; done = allDiffer(earlier, newestFiles(s.gantry, checkpointFiles)) {
		require.True(s.b, time.Now().Before(deadline), "no checkpoint was taken")
		rate.add(s.table.commit(s.b, leader.Addr, connections, slotsEach, time.Second).PerSecond())
	}
	peak := peakMiB(s.b, s.gantry)
	s.row.series("peak memory under load", "MiB").add(peak)
	for _, n := range s.gantry.Nodes {
		status, err := process(s.b, n.Pid()).NewStatus()
		require.NoError(s.b, err)
		s.row.series(fmt.Sprintf("mapped files in %s's memory at the end", n.ID), "MiB").add(float64(status.RssFile) / mebibyte)
	}
	s.verify()
	return peak
}

func peakMiB(b *testing.B, gantry *harness.Cluster) float64 {
	b.Helper()
	var peaks []float64
	for _, n := range gantry.Nodes {
		peaks = append(peaks, peakResidentMiB(b, n.Pid()))
	}
	return slices.Max(peaks)
}
