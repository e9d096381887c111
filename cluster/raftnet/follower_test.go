package raftnet

import (
	"bytes"
	"io"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/cluster/raftlog"
	"github.com/gantrymq/gantry/cluster/raftsnap"
)

// position names a log entry.
type position struct{ index, term uint64 }

// loneFollower is a real Raft, on a node's log and snapshots, whose leader the test plays.
type loneFollower struct {
	*raft.Raft
	t                 *testing.T
	transport, sender *Transport
}

func newLoneFollower(t *testing.T) loneFollower {
	t.Helper()
	store, err := raftlog.Open(filepath.Join(t.TempDir(), "raft.db"))
	require.NoError(t, err)
	t.Cleanup(func() { store.Close() })
	no := func() bool { return false }
	log, err := raftlog.New(store, raftlog.Config{Applied: func() uint64 { return 0 }, LeadsOthers: no, Started: no})
	require.NoError(t, err)
	snapshots, err := raftsnap.Join(raft.NewInmemSnapshotStore(), log)
	require.NoError(t, err)
	f := loneFollower{t: t, transport: loopback(t, log, snapshots.VouchFor), sender: loopback(t, fakeLog{}, mendNothing)}
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput = "follower", io.Discard
	f.Raft, err = raft.NewRaft(config, stateless{}, log, log.Terms(), snapshots, f.transport)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.Shutdown().Error()) })
	return f
}

func (f loneFollower) header() raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("leader"), Addr: []byte(f.sender.LocalAddr())}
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
	data := bytes.NewBufferString("state")
	request := raft.InstallSnapshotRequest{
		RPCHeader: f.header(), SnapshotVersion: raft.SnapshotVersionMax, Term: end.term, LastLogIndex: end.index, LastLogTerm: end.term,
		Configuration: raft.EncodeConfiguration(raft.Configuration{}), Size: int64(data.Len()),
	}
	var reply raft.InstallSnapshotResponse
	require.NoError(f.t, f.sender.InstallSnapshot("follower", f.transport.LocalAddr(), &request, &reply, data))
	require.True(f.t, reply.Success)
}
