package raftnet

import (
	"context"
	"time"

	"github.com/hashicorp/raft"
)

// Consumer implements raft.Transport.
func (t *Transport) Consumer() <-chan raft.RPC { return t.inbox }

func (t *Transport) fillInbox() {
	calls := t.NetworkTransport.Consumer()
	for {
		select {
		case call := <-calls:
			switch request := call.Command.(type) {
			case *raft.AppendEntriesRequest:
				t.cfg.MendAppend(request)
			case *raft.InstallSnapshotRequest:
				call = abandonOnStall(t.ctx, call)
			}
			t.deliver(t.ctx, call)
		case <-t.ctx.Done():
			return
		}
	}
}

func (t *Transport) deliver(ctx context.Context, call raft.RPC) {
	select {
	case t.inbox <- call:
	case <-ctx.Done():
	}
}

// Commit is a leader's word that an entry of its own term is committed.
type Commit struct {
	Leader      raft.ServerID
	Address     raft.ServerAddress
	Index, Term uint64
}

// LearnCommit spares a follower the wait for the leader's next append, from
// which alone Raft learns of a commit. It hands Raft the empty append that the leader
// could have sent, so Raft checks the term and the log as for any other.
// It waits up to patience for the entry. Only one goroutine may call it.
func (t *Transport) LearnCommit(ctx context.Context, commit Commit, patience time.Duration) {
	if !t.cfg.Log.AwaitEntry(commit.Index, commit.Term, patience) {
		return // The leader's own append will do.
	}
	t.deliver(ctx, raft.RPC{RespChan: make(chan raft.RPCResponse, 1), Command: &raft.AppendEntriesRequest{
		RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(commit.Leader), Addr: []byte(commit.Address)},
		Term:      commit.Term, PrevLogEntry: commit.Index, PrevLogTerm: commit.Term, LeaderCommitIndex: commit.Index,
	}})
}
