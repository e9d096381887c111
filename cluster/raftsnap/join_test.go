package raftsnap

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

// installOver has a real Raft that holds entries 1 to 3 of term 1 install a snapshot, and returns its log.
func installOver(t *testing.T, end position) raft.LogStore {
	t.Helper()
	logs := raft.NewInmemStore()
	require.NoError(t, logs.StoreLogs([]*raft.Log{{Index: 1, Term: 1}, {Index: 2, Term: 1}, {Index: 3, Term: 1}}))
	snapshots, err := Join(raft.NewInmemSnapshotStore(), logs)
	require.NoError(t, err)
	address, transport := raft.NewInmemTransport("")
	_, leader := raft.NewInmemTransportWithTimeout("", 30*time.Second)
	leader.Connect(address, transport)
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput = "follower", io.Discard
	follower, err := raft.NewRaft(config, stateless{}, logs, logs, snapshots, transport)
	require.NoError(t, err)
	defer follower.Shutdown()
	request := raft.InstallSnapshotRequest{
		RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}, SnapshotVersion: raft.SnapshotVersionMax,
		Term: end.term, LastLogIndex: end.index, LastLogTerm: end.term, Configuration: raft.EncodeConfiguration(raft.Configuration{}),
	}
	var reply raft.InstallSnapshotResponse
	require.NoError(t, leader.InstallSnapshot(config.LocalID, address, &request, &reply, strings.NewReader("")))
	require.True(t, reply.Success)
	return logs
}

// stateless restores any snapshot, and is asked for nothing else.
type stateless struct{ raft.FSM }

func (stateless) Restore(io.ReadCloser) error { return nil }

func TestAnInstalledSnapshotDropsOnlyEntriesThatDoNotLeadUpToIt(t *testing.T) {
	for end, wantFirst := range map[position]uint64{{index: 9, term: 2}: 0, {index: 2, term: 2}: 3, {index: 2, term: 1}: 1} {
		logs := installOver(t, end)
		if wantFirst > 0 {
			require.NoError(t, logs.GetLog(wantFirst, new(raft.Log)), "%+v", end)
		}
		for index := uint64(1); index <= 3 && index != wantFirst; index++ {
			require.ErrorIs(t, logs.GetLog(index, new(raft.Log)), raft.ErrLogNotFound, "%+v", end)
		}
	}
}
