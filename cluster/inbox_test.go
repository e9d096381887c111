package cluster

import (
	"io"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
)

func TestAFollowerLearnsOfACommitOnlyForTheEntryThatTheLeaderHolds(t *testing.T) {
	sender, transport := loopbackRaftTransport(t), loopbackRaftTransport(t)
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput = "follower", io.Discard
	store := raft.NewInmemStore()
	logs := signallingLog{LogStore: store, stored: make(chan struct{}, 1)}
	follower, err := raft.NewRaft(config, newApplier(fsm.New(), func(error) {}), logs, store, raft.NewInmemSnapshotStore(), transport)
	require.NoError(t, err)
	defer follower.Shutdown()

	leader := Member{ID: "leader", Address: string(sender.LocalAddr())}
	appendAt := func(term uint64, entries ...*raft.Log) {
		request := raft.AppendEntriesRequest{
			RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(leader.ID), Addr: []byte(leader.Address)},
			Term:      term, Entries: entries,
		}
		require.NoError(t, sender.NetworkTransport.AppendEntries(config.LocalID, transport.LocalAddr(), &request, new(raft.AppendEntriesResponse)))
	}
	committedAfter := func(point readPoint) uint64 {
		transport.node.learnCommit(t.Context(), logs, leader, point)
		appendAt(0) // Raft takes calls in turn, so it has dealt with the news.
		return follower.CommitIndex()
	}
	appendAt(2, &raft.Log{Index: 1, Term: 2, Type: raft.LogNoop}, &raft.Log{Index: 2, Term: 2, Type: raft.LogNoop})
	require.EqualValues(t, 1, committedAfter(readPoint{Committed: 1, Term: 2}))
	require.EqualValues(t, 1, committedAfter(readPoint{Committed: 2, Term: 3}), "a later leader has another entry 2")
	require.EqualValues(t, 1, committedAfter(readPoint{Committed: 3, Term: 2}), "entry 3 has yet to arrive")
	require.EqualValues(t, 2, committedAfter(readPoint{Committed: 2, Term: 2}))
}
