package cluster

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// logCacheEntries spares replication most reads from disk.
const logCacheEntries = 128

// startRaft stacks the stores that Raft runs on, and returns the log as Raft sees it. From
// the top, that signals appends, caches them, overlaps them with sending, compacts in
// steps, and adds checksums.
func (n *Node) startRaft() (logs signallingLog, _ error) {
	n.overlap = &overlappedLog{LogStore: compactingLog{n.dir.store, n.machine.Index}, mayOverlap: n.leadsOthers, spawn: n.workers.Go}
	cache, err := raft.NewLogCache(logCacheEntries, n.overlap)
	if err != nil {
		return logs, err
	}
	logs = signallingLog{LogStore: cache, stored: make(chan struct{}, 1)}
	terms := runningStore{logStore: n.dir.store, log: n.overlap, started: func() bool { return n.raft.Load() != nil }}
	n.snapshots = &joinedSnapshots{SnapshotStore: n.dir.snapshots, logs: logs}
	if err := n.snapshots.joinNewest(); err != nil {
		return logs, err
	}
	config, transport := n.raftConfig(), n.newRaftTransport()
	config.NoSnapshotRestoreOnStart = n.restoreVerified()
	r, err := raft.NewRaft(config, n.applier, logs, terms, n.snapshots, transport)
	if err != nil {
		transport.Close()
		return logs, fmt.Errorf("start raft: %w", cmp.Or(context.Cause(n.ctx), err))
	}
	n.raft.Store(r)
	return logs, nil
}

func (n *Node) raftConfig() *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID = raft.ServerID(n.cfg.Self.ID)
	c.Logger = n.raftLogger("raft")
	c.HeartbeatTimeout = n.cfg.ElectionTimeout
	c.ElectionTimeout = n.cfg.ElectionTimeout
	c.LeaderLeaseTimeout = n.cfg.ElectionTimeout
	c.CommitTimeout = commitTimeout
	c.BatchApplyCh = true
	c.MaxAppendEntries = 32
	c.NoLegacyTelemetry = true
	c.SnapshotThreshold = math.MaxUint64 // runSnapshots decides, since it counts bytes too.
	c.ShutdownOnRemove = false           // The health check stops a removed node, leader or not.
	return c
}

// raftLogger falls silent when the node stops: Raft would report each closing
// connection as an error, and bury the reason for the stop.
func (n *Node) raftLogger(name string) hclog.Logger {
	return quietAfter{Logger: n.log.Named(name), ctx: n.ctx}
}

type quietAfter struct {
	hclog.Logger
	ctx context.Context
}

func (q quietAfter) Error(message string, args ...any) {
	if q.ctx.Err() == nil {
		q.Logger.Error(message, args...)
	}
}

// await waits for a Raft future, which has no deadline of its own and may
// never finish after a shutdown.
func (n *Node) await(ctx context.Context, start func() raft.Future) error {
	select {
	case n.futures <- struct{}{}:
	case <-ctx.Done():
		return raft.ErrEnqueueTimeout
	}
	done := make(chan error, 1)
	go func() {
		done <- start().Error()
		<-n.futures
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-n.ctx.Done():
		return context.Cause(n.ctx)
	}
}
