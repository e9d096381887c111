package cluster

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net"
	"slices"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/cluster/raftlog"
	"github.com/gantrymq/gantry/cluster/raftnet"
	"github.com/gantrymq/gantry/cluster/raftsnap"
)

// The patches to Raft's log, snapshots and network are in raftlog, raftsnap and raftnet,
// and this file joins them. It relies on hashicorp/raft v1.7.3 taking no snapshot of its
// own below SnapshotThreshold, and works around futures that it never answers (await).

func (n *Node) startRaft() (err error) {
	n.raftLog, err = raftlog.New(n.dir.store, raftlog.Config{
		Applied: n.machine.Index, LeadsOthers: n.leadsOthers, Started: func() bool { return n.raft.Load() != nil }, Spawn: n.workers.Go,
	})
	if err != nil {
		return err
	}
	snapshots, err := raftsnap.Join(n.dir.snapshots, n.raftLog)
	if err != nil {
		return err
	}
	n.network = raftnet.New(n.ctx, raftnet.Config{
		Address: raft.ServerAddress(n.cfg.Self.Address), Listener: n.cfg.Transport.RaftListener(), Dial: n.dialRaft,
		Log: n.raftLog, MendAppend: snapshots.VouchFor, Leads: n.leadsMember,
		Spawn: n.workers.Go, Logger: n.raftLogger("raft-net"),
	})
	config := n.raftConfig()
	config.NoSnapshotRestoreOnStart = n.restoreVerified()
	r, err := raft.NewRaft(config, n.applier, n.raftLog, n.raftLog.Terms(), snapshots, n.network)
	if err != nil {
		n.network.Close()
		return fmt.Errorf("start raft: %w", cmp.Or(context.Cause(n.ctx), err))
	}
	n.raft.Store(r)
	return nil
}

// dialRaft adds the id of the member at an address, which Raft does not give.
func (n *Node) dialRaft(ctx context.Context, address raft.ServerAddress) (net.Conn, error) {
	to := Member{Address: string(address)}
	for _, member := range n.Members() {
		if member.Address == to.Address {
			to = member
		}
	}
	return n.cfg.Transport.DialRaft(ctx, to)
}

func (n *Node) leadsMember(term uint64, id raft.ServerID, address raft.ServerAddress) bool {
	return slices.Contains(n.Members(), Member{ID: string(id), Address: string(address)}) && n.leadsIn(term)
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
