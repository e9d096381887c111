package cluster

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/internal/wait"
)

// This file relies on hashicorp/raft v1.7.3 reading TrailingLogs anew each time that it
// compacts, and on NoSnapshotRestoreOnStart still taking the index, term and members from
// the first snapshot that List returns.

const (
	snapshotCheckInterval = 100 * time.Millisecond
	snapshotRetryPause    = 5 * time.Second
	// A follower that is being sent a snapshot needs the entries after it, which the next
	// would drop. So that waits while one is catching up, unless the log is catchUpGrowth times its limit.
	catchUpGrowth = 8
	// After a snapshot that took longer than slowSnapshot, the next waits in the same way, for restFactor
	// times as long. A large state would otherwise be written without pause.
	slowSnapshot    = 500 * time.Millisecond
	restFactor      = 5
	maxSnapshotRest = 20 * time.Second
)

// runSnapshots bounds the log in bytes as well as entries; Raft counts only
// entries, and one may be a thousand times the size of another.
func (n *Node) runSnapshots() {
	var restUntil, lastUnstaged time.Time
	for wait.Pause(n.ctx, snapshotCheckInterval) {
		entries, bytes := n.applier.entries.Load(), n.applier.bytes.Load()
		growth := uint64(1)
		if !n.machine.Staging() {
			lastUnstaged = time.Now()
		} else if time.Since(lastUnstaged) < maxSnapshotRest { // It would copy the chunks, which are about to go.
			growth = catchUpGrowth
		}
		if n.network.CatchingUp() || time.Now().Before(restUntil) {
			growth = catchUpGrowth
		}
		if entries/growth < n.cfg.SnapshotEntries && bytes/growth < n.cfg.SnapshotBytes {
			continue
		}
		began := time.Now()
		// Half a period's entries stay, for followers that are a little behind.
		if err := n.snapshot(entries / 2); err != nil {
			if n.ctx.Err() == nil {
				n.counters.failedSnapshots.Add(1)
				n.log.Error("could not take a snapshot, so the log keeps growing; check that the disk has room",
					"directory", n.dir.snapshots.Dir(), "error", err)
			}
			wait.Pause(n.ctx, snapshotRetryPause)
			continue
		}
		if took := time.Since(began); took > slowSnapshot {
			restUntil = time.Now().Add(min(restFactor*took, maxSnapshotRest))
		}
		n.counters.snapshots.Add(1)
		n.applier.entries.Add(-entries)
		n.applier.bytes.Add(-bytes)
	}
}

func (n *Node) snapshot(keepEntries uint64) error {
	r := n.raft.Load()
	config := r.ReloadableConfig()
	config.TrailingLogs = keepEntries
	if err := r.ReloadConfig(config); err != nil {
		return err
	}
	err := n.await(n.ctx, func() raft.Future { return r.Snapshot() })
	if errors.Is(err, raft.ErrNothingNewToSnapshot) {
		return nil
	}
	return err
}

// restoreVerified starts from the snapshot that was read when the directory was opened,
// so that Raft need not read it again. It reports whether there was one.
func (n *Node) restoreVerified() bool {
	state := n.dir.verified.Swap(nil)
	if state != nil {
		n.machine.Install(state)
	}
	return state != nil
}
