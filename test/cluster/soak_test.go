//go:build soak

package cluster_test

import (
	"flag"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/test/harness"
)

var soakDuration = flag.Duration("soak.duration", 10*time.Minute, "how long to keep committing")

const (
	// soakGroups each commit once per soakTick. Long names make a commit some 240 bytes
	// of log, so that a modest rate passes the default snapshot threshold many times.
	soakGroups, soakQueues, soakNameBytes = 200, 16, 115
	soakTick                              = 100 * time.Millisecond
	// soakPeriods divides the run for the report and the verdict.
	soakPeriods = 10
)

func TestDiskUseLevelsOffUnderSustainedCommits(t *testing.T) {
	c := harness.StartCluster(t, 3)
	var clients []*harness.Client
	for _, n := range c.Nodes {
		clients = append(clients, n.Dial())
	}
	ticker := time.NewTicker(soakTick)
	defer ticker.Stop()
	snapshots := map[string]bool{}
	var peaks [soakPeriods]int64
	round := 0
	for period := range peaks {
		for end := time.Now().Add(*soakDuration / soakPeriods); time.Now().Before(end); <-ticker.C {
			round++
			commitSoakRound(t, clients[round%len(clients)], round)
			for _, n := range c.Nodes {
				peaks[period] = max(peaks[period], bytesUnder(n.DataDir))
			}
			taken, _ := filepath.Glob(filepath.Join(c.Nodes[0].DataDir, "snapshots", "*[0-9]"))
			for _, path := range taken {
				snapshots[path] = true
			}
		}
		t.Logf("%5s: %8d commits, %2d snapshots on n1, largest data directory %.1f MiB",
			*soakDuration/soakPeriods*time.Duration(period+1), round*soakGroups, len(snapshots), float64(peaks[period])/(1<<20))
	}
	require.GreaterOrEqual(t, len(snapshots), 6, "the run was too short to show anything")
	// Steady growth would double it.
	assert.InEpsilon(t, slices.Max(peaks[:soakPeriods/2]), slices.Max(peaks[:]), 0.1, "disk use still grew in the second half")
	for _, client := range clients {
		assert.EqualValues(t, round, client.Offset(soakName("group", 0), soakName("topic", 0), round%soakQueues))
	}
}

// commitSoakRound sends one-way commits, as consumers do, and waits for the last.
func commitSoakRound(t *testing.T, client *harness.Client, round int) {
	t.Helper()
	for i := 1; i < soakGroups; i++ {
		require.NoError(t, client.Conn.Send(harness.CommitRequest(soakName("group", i), soakName("topic", i), round%soakQueues, int64(round))))
	}
	client.Commit(soakName("group", 0), soakName("topic", 0), round%soakQueues, int64(round))
}

func soakName(kind string, i int) string {
	name := fmt.Sprintf("%s-%d-", kind, i)
	return name + strings.Repeat("x", soakNameBytes-len(name))
}

// bytesUnder passes over files that vanish while it looks, as old snapshots do.
func bytesUnder(dir string) (total int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += info.Size()
		}
		return nil
	})
	return total
}
