package raftnet

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

// fakeLog has stored, or failed to store, whatever was sent.
type fakeLog struct {
	Log
	err error
}

func (l fakeLog) AwaitSent(*raft.AppendEntriesRequest) error { return l.err }

func mendNothing(*raft.AppendEntriesRequest) {}

// stateless restores any snapshot, and is asked for nothing else.
type stateless struct{ raft.FSM }

func (stateless) Restore(io.ReadCloser) error { return nil }

func loopback(t *testing.T, log Log, mend func(*raft.AppendEntriesRequest)) *Transport {
	t.Helper()
	network, err := raft.NewTCPTransport("127.0.0.1:0", nil, poolSize, callTimeout, io.Discard)
	require.NoError(t, err)
	t.Cleanup(func() { network.Close() })
	return adapt(t.Context(), Config{
		Log: log, MendAppend: mend, Spawn: func(work func()) { go work() },
		Leads: func(uint64, raft.ServerID, raft.ServerAddress) bool { return false },
	}, network)
}

func TestAFollowersReplyCountsOnlyOnceTheLeaderHasStoredTheEntry(t *testing.T) {
	errDisk := errors.New("disk failed")
	leader, follower := loopback(t, fakeLog{err: errDisk}, mendNothing), loopback(t, fakeLog{}, mendNothing)
	go func() {
		call := <-follower.Consumer()
		call.Respond(&raft.AppendEntriesResponse{Success: true}, nil)
	}()
	request := &raft.AppendEntriesRequest{Term: 1, Entries: []*raft.Log{{Index: 1, Term: 1}}}
	require.ErrorIs(t, leader.AppendEntries("follower", follower.LocalAddr(), request, new(raft.AppendEntriesResponse)), errDisk)
}

func TestADeposedLeaderAppendsNothingInItsSuccessorsTerm(t *testing.T) {
	const timeout = 300 * time.Millisecond
	successor, transport := loopback(t, fakeLog{}, mendNothing), loopback(t, fakeLog{}, mendNothing)
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput = "deposed", io.Discard
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = timeout, timeout, timeout
	store := raft.NewInmemStore()
	deposed, err := raft.NewRaft(config, stateless{}, store, store, raft.NewInmemSnapshotStore(), transport)
	require.NoError(t, err)
	defer deposed.Shutdown()
	require.NoError(t, deposed.BootstrapCluster(raft.Configuration{Servers: []raft.Server{{ID: config.LocalID, Address: transport.LocalAddr()}}}).Error())
	require.Eventually(t, func() bool { return deposed.Barrier(0).Error() == nil }, 30*time.Second, 10*time.Millisecond)

	heartbeat := raft.AppendEntriesRequest{
		RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("successor"), Addr: []byte(successor.LocalAddr())},
		Term:      deposed.CurrentTerm() + 1,
	}
	require.NoError(t, successor.NetworkTransport.AppendEntries(config.LocalID, transport.LocalAddr(), &heartbeat, new(raft.AppendEntriesResponse)))
	_ = deposed.Barrier(0).Error() // It fails either way; the log shows whether it was appended.
	var last raft.Log
	require.NoError(t, store.GetLog(deposed.LastIndex(), &last))
	require.NotEqual(t, heartbeat.Term, last.Term)
}

func TestTheTransportOffersNoPipelineEvenIfTheNetworkHasOne(t *testing.T) {
	leader, follower := loopback(t, fakeLog{}, mendNothing), loopback(t, fakeLog{}, mendNothing)
	bare, err := leader.NetworkTransport.AppendEntriesPipeline("follower", follower.LocalAddr())
	require.NoError(t, err)
	require.NoError(t, bare.Close())

	_, err = leader.AppendEntriesPipeline("follower", follower.LocalAddr())
	require.ErrorIs(t, err, raft.ErrPipelineReplicationNotSupported, "Raft takes only this error quietly")
}

func TestAnAppendIsBoundedInBytesButNeverEmpty(t *testing.T) {
	half, huge := &raft.Log{Data: make([]byte, maxAppendBytes/2)}, &raft.Log{Data: make([]byte, maxAppendBytes+1)}
	require.Len(t, firstThatFit([]*raft.Log{half, half}), 2)
	require.Len(t, firstThatFit([]*raft.Log{half, half, half}), 2)
	require.Len(t, firstThatFit([]*raft.Log{huge, half}), 1)
}
