package cluster

import (
	"io"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
)

func loopbackRaftTransport(t *testing.T) raftTransport {
	t.Helper()
	transport, err := raft.NewTCPTransport("127.0.0.1:0", nil, raftPoolSize, raftTimeout, io.Discard)
	require.NoError(t, err)
	t.Cleanup(func() { transport.Close() })
	return (&Node{ctx: t.Context(), overlap: &overlappedLog{}, snapshots: &joinedSnapshots{}}).adapt(transport)
}

func TestADeposedLeaderAppendsNothingInItsSuccessorsTerm(t *testing.T) {
	successor, transport := loopbackRaftTransport(t), loopbackRaftTransport(t)
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput = "deposed", io.Discard
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = DefaultElectionTimeout, DefaultElectionTimeout, DefaultElectionTimeout
	store := raft.NewInmemStore()
	deposed, err := raft.NewRaft(config, newApplier(fsm.New(), func(error) {}), store, store, raft.NewInmemSnapshotStore(), transport)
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
	leader, follower := loopbackRaftTransport(t), loopbackRaftTransport(t)
	bare, err := leader.NetworkTransport.AppendEntriesPipeline("follower", follower.LocalAddr())
	require.NoError(t, err)
	require.NoError(t, bare.Close())

	_, err = leader.AppendEntriesPipeline("follower", follower.LocalAddr())
	require.ErrorIs(t, err, raft.ErrPipelineReplicationNotSupported, "Raft takes only this error quietly")
}
