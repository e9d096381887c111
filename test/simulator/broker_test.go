package simulator_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/simulator"
)

func TestEveryReplicaEndsWithTheNewMastersMessages(t *testing.T) {
	_, b := start(t, simulator.BrokerConfig{Slaves: 2})
	old := b.Master()
	old.Send(topic, 0, "kept")
	b.Slaves()[0].PauseReplication()
	lost := old.Send(topic, 0, "lost", "lost too")[0]
	reused := b.Failover().Send(topic, 0, "new")[0]
	require.Equal(t, [2]int64{lost.Offset, lost.PhysicalOffset}, [2]int64{reused.Offset, reused.PhysicalOffset})
	require.Less(t, lost.StoreMillis, reused.StoreMillis)
	old.Start()
	require.False(t, old.IsMaster())
	for _, r := range b.Replicas() {
		require.Equal(t, []string{"kept", "new"}, bodies(r))
	}
}

func TestADemotedMasterTruncatesAndKeepsItsConnections(t *testing.T) {
	_, b := start(t, simulator.BrokerConfig{Slaves: 1, Controller: true})
	old, next := b.Master(), b.Slaves()[0]
	client := harness.Dial(t, old.Addr())
	next.PauseReplication()
	old.Send(topic, 0, "lost")
	b.Promote(next)
	require.Empty(t, bodies(old))
	require.False(t, old.IsMaster())
	passed(client)
}

func TestAThawedMasterLeadsUntilItIsDemoted(t *testing.T) {
	for _, controller := range []bool{false, true} {
		cluster, b := start(t, simulator.BrokerConfig{Slaves: 1, Controller: controller})
		old, next, names := b.Master(), b.Slaves()[0], cluster.NameServers()[0]
		old.Freeze()
		b.Promote(next)
		old.Thaw()
		require.Len(t, old.Send(topic, 0, "doomed"), 1)
		require.Empty(t, bodies(next))
		require.Equal(t, controller, listedMaster(names) == next.Addr(), "only an epoch lets a name server refuse it")
		old.Demote()
		require.Empty(t, bodies(old))
		require.Equal(t, next.Addr(), listedMaster(names))
	}
}

func TestAStaleNameServerListsTheDeadMaster(t *testing.T) {
	cluster, b := start(t, simulator.BrokerConfig{Slaves: 1, Controller: true})
	old, fresh, stale := b.Master(), cluster.NameServers()[0], cluster.NameServers()[1]
	stale.SetStale(true)
	next := b.Failover()
	old.Start()
	require.Equal(t, []string{next.Addr(), old.Addr()}, []string{listedMaster(fresh), listedMaster(stale)})
	stale.SetStale(false)
	require.Equal(t, next.Addr(), listedMaster(stale))
}

func TestANameServerKeepsOnlyItsKVConfigAcrossARestart(t *testing.T) {
	cluster, b := start(t, simulator.BrokerConfig{})
	names := cluster.NameServers()[0]
	names.WipeWritePerm(b.Name())
	names.SetOrderConfig(topic, "broker-a:2")
	route, _ := names.Route(topic)
	require.EqualValues(t, 4, route.Queues[0].Perm)
	names.Stop()
	names.Start()
	route, _ = names.Route(topic)
	require.EqualValues(t, 6, route.Queues[0].Perm)
	require.Equal(t, "broker-a:2", route.OrderConfig)
}
