package cluster

import (
	"bytes"
	"io"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
)

// loneFollower is a real Raft whose leader the test plays.
type loneFollower struct {
	*raft.Raft
	t                 *testing.T
	logs              signallingLog
	leader            Member
	transport, sender raftTransport
}

func newLoneFollower(t *testing.T) loneFollower {
	t.Helper()
	store := raft.NewInmemStore()
	f := loneFollower{
		t: t, logs: signallingLog{LogStore: store, stored: make(chan struct{}, 1)},
		transport: loopbackRaftTransport(t), sender: loopbackRaftTransport(t),
	}
	f.leader = Member{ID: "leader", Address: string(f.sender.LocalAddr())}
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput = "follower", io.Discard
	snapshots := f.transport.node.snapshots
	snapshots.SnapshotStore, snapshots.logs = raft.NewInmemSnapshotStore(), f.logs
	var err error
	f.Raft, err = raft.NewRaft(config, newApplier(fsm.New(), func(error) {}), f.logs, store, snapshots, f.transport)
	require.NoError(t, err)
	t.Cleanup(func() { f.Shutdown() })
	return f
}

func (f loneFollower) header() raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(f.leader.ID), Addr: []byte(f.leader.Address)}
}

// append reports whether the follower took empty entries at these indexes.
func (f loneFollower) append(term uint64, after position, indexes ...uint64) bool {
	f.t.Helper()
	request := raft.AppendEntriesRequest{RPCHeader: f.header(), Term: term, PrevLogEntry: after.index, PrevLogTerm: after.term}
	for _, index := range indexes {
		request.Entries = append(request.Entries, &raft.Log{Index: index, Term: term, Type: raft.LogNoop})
	}
	var reply raft.AppendEntriesResponse
	require.NoError(f.t, f.sender.AppendEntries("follower", f.transport.LocalAddr(), &request, &reply))
	return reply.Success
}

func (f loneFollower) install(end position) {
	f.t.Helper()
	var data bytes.Buffer
	require.NoError(f.t, fsm.New().View().WriteSnapshot(&data))
	request := raft.InstallSnapshotRequest{
		RPCHeader: f.header(), SnapshotVersion: raft.SnapshotVersionMax, Term: end.term, LastLogIndex: end.index, LastLogTerm: end.term,
		Configuration: raft.EncodeConfiguration(raft.Configuration{}), Size: int64(data.Len()),
	}
	var reply raft.InstallSnapshotResponse
	require.NoError(f.t, f.sender.InstallSnapshot("follower", f.transport.LocalAddr(), &request, &reply, &data))
	require.True(f.t, reply.Success)
}
