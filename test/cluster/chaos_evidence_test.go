package cluster_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/test/cluster/internal/traffic"
	"github.com/gantrymq/gantry/test/cluster/internal/verdict"
)

// keepEvidence saves what a failed run leaves, in a directory that outlives the test.
func (r *chaosRun) keepEvidence(record traffic.Record, searches []verdict.Search) {
	dir, err := os.MkdirTemp("", fmt.Sprintf("gantry-chaos-%d-", r.seed))
	require.NoError(r.t, err)
	r.t.Logf("seed %d failed; logs, data directories and the history are in %s", r.seed, dir)

	for _, n := range r.rig.Cluster.Nodes {
		if n.Running() {
			// It logs every goroutine's stack. Only the copy keeps those, or they would
			// fill the end of the log that the test prints.
			defer os.Truncate(filepath.Join(r.rig.Cluster.Dir, n.ID+".log"), int64(len(n.Log()))) //nolint:errcheck // It only tidies.
			n.Signal(syscall.SIGQUIT)
			n.ExitCode()
		}
	}
	copyErr := os.CopyFS(dir, os.DirFS(r.rig.Cluster.Dir))

	var faults, history strings.Builder
	began := time.Now().Add(-r.traffic.Now())
	for _, f := range r.faults {
		fmt.Fprintf(&faults, "%s %.3f %.3f %s\n", began.Add(f.Start).Format("15:04:05.000"), f.Start.Seconds(), f.End.Seconds(), f.Name)
	}
	for _, op := range record.History {
		fmt.Fprintf(&history, "%.6f %.6f shard %d %s\n", op.Start.Seconds(), op.End.Seconds(), op.Shard, op)
	}
	require.NoError(r.t, errors.Join(copyErr,
		os.WriteFile(filepath.Join(dir, "faults.txt"), []byte(faults.String()), 0o600),
		os.WriteFile(filepath.Join(dir, "history.txt"), []byte(history.String()), 0o600)))

	// If the history is not to blame, its latest parts show what the clients last saw.
	const mostPages = 4
	shown := slices.DeleteFunc(slices.Clone(searches), func(s verdict.Search) bool { return s.Err() == nil })
	if len(shown) == 0 {
		shown = searches[max(0, len(searches)-mostPages):]
	}
	for _, search := range shown[:min(len(shown), mostPages)] {
		assert.NoError(r.t, search.Visualize(filepath.Join(dir, search.Name+".html"), r.faults))
	}
}
