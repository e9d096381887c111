package cluster

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/internal/wait"
)

// inbox passes the peers' calls to Raft, so that this node can mend them, and add its own.
type inbox chan raft.RPC

func (n *Node) fillInbox(calls <-chan raft.RPC) {
	for {
		select {
		case call := <-calls:
			switch request := call.Command.(type) {
			case *raft.AppendEntriesRequest:
				n.snapshots.vouchFor(request)
			case *raft.InstallSnapshotRequest:
				call = abandonOnStall(n.ctx, call)
			}
			n.inbox.deliver(n.ctx, call)
		case <-n.ctx.Done():
			return
		}
	}
}

func (in inbox) deliver(ctx context.Context, call raft.RPC) {
	select {
	case in <- call:
	case <-ctx.Done():
	}
}

// signallingLog says when entries have been stored.
type signallingLog struct {
	raft.LogStore
	stored chan struct{}
}

func (l signallingLog) StoreLogs(entries []*raft.Log) error {
	defer wait.Nudge(l.stored)
	return l.LogStore.StoreLogs(entries)
}

// learnCommit spares a follower the wait for the leader's next append, from
// which alone Raft learns of a commit. It hands Raft the empty append that the leader
// could have sent, so Raft checks the term and the log as for any other.
func (n *Node) learnCommit(ctx context.Context, logs signallingLog, leader Member, point readPoint) {
	for late := time.After(commitTimeout); !holds(logs, point); {
		select {
		case <-logs.stored:
		case <-late:
			return // The leader's own append will do.
		}
	}
	n.inbox.deliver(ctx, raft.RPC{RespChan: make(chan raft.RPCResponse, 1), Command: &raft.AppendEntriesRequest{
		RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(leader.ID), Addr: []byte(leader.Address)},
		Term:      point.Term, PrevLogEntry: point.Committed, PrevLogTerm: point.Term, LeaderCommitIndex: point.Committed,
	}})
}

func holds(logs raft.LogStore, point readPoint) bool {
	var entry raft.Log
	return logs.GetLog(point.Committed, &entry) == nil && entry.Term == point.Term
}
