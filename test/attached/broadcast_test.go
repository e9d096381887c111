package attached_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/simulator"
)

func TestALossWithoutAQuorumSkipsNothing(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	survivor, others := s.Leader(), s.Followers()
	s.appendUnreplicated()
	running, stopped, cache := s.joined("running", s.Through(survivor)), s.joined("stopped", s.Through(survivor)), s.broadcasting(s.Through(survivor))
	for _, c := range []scene.Consumer{running, stopped} {
		c.Read(s.q, 80)
		c.Save(s.q)
	}
	for _, n := range others {
		n.Kill()
	}
	for _, c := range []scene.Consumer{running, stopped, cache} {
		c.Drain(s.q)
		require.NoError(t, c.CommitOneway(t.Context(), s.q))
	}
	scene.AwaitValue(t, 120, func() int64 { return s.master().Offset("stopped", "orders", 0) })
	stopped.Crash()

	s.failOver()
	for _, c := range []scene.Consumer{running, cache} {
		require.Len(t, c.Drain(s.q), 50, c.Group)
		require.Empty(t, s.Missed(s.q, c), c.Group)
	}
	require.NoError(t, running.CommitOneway(t.Context(), s.q))
	scene.AwaitValue(t, 150, func() int64 { return s.master().Offset("running", "orders", 0) })
	running.Crash()
	s.Start()
	s.AwaitPoll()

	require.EqualValues(t, 100, s.resumesAt("stopped"))
	require.EqualValues(t, 150, s.resumesAt("running"))
	s.awaitInSync()
}

func TestALossIsFoundThoughItsMasterIsBackAndHasDeliveredMore(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Controller: true})
	first, survivor := s.master(), s.Leader()
	s.Append(s.q, 100)
	s.AwaitPoll()
	billing, cache := s.joined("billing", s.Through(survivor)), s.broadcasting(s.Through(survivor))
	billing.Drain(s.q)
	billing.Save(s.q)
	for _, n := range s.Followers() {
		n.Kill()
	}
	s.slave().PauseReplication()
	s.Append(s.q, 20)
	billing.Drain(s.q)
	cache.Drain(s.q)
	require.NoError(t, billing.CommitOneway(t.Context(), s.q))
	scene.AwaitValue(t, 120, func() int64 { return s.master().Offset("billing", "orders", 0) })
	billing.Crash()

	s.Broker().Promote(s.slave())
	s.Append(s.q, 50)
	cache.Drain(s.q)
	s.Broker().Promote(first)
	s.Append(s.q, 10)
	cache.Drain(s.q)
	s.Start()
	s.AwaitPoll()

	require.EqualValues(t, 100, s.resumesAt("billing"))
}

func TestABroadcastingConsumerThatChangesNodesStillGoesBackAtItsNextStart(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.appendUnreplicated()
	cache := s.broadcasting(s.Through(s.Nodes[0]))
	cache.Drain(s.q)
	require.NoError(t, cache.Leave(t.Context()))
	s.AwaitPoll()
	s.failOver()
	s.AwaitPoll()

	cache.Join()
	require.EqualValues(t, 100, cache.Read(s.q, 5)[0].Offset)
	s.AwaitPoll()
	cache.SetPath(s.Through(s.Nodes[1]))
	cache.Read(s.q, 10)
	cache.Read(s.q, 1)
	require.NoError(t, cache.Leave(t.Context())) // Its file still has 120.
	s.AwaitPoll()

	cache.Join()
	cache.Drain(s.q)
	require.Empty(t, s.Missed(s.q, cache))
}

func TestAFailoverThatLosesNothingRepeatsNothingThoughNoPollSawItsMessages(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Controller: true}, "--attach-interval", "1m")
	s.Append(s.q, 120)
	billing, cache := s.joined("billing", s.Relayed()), s.broadcasting(s.Relayed())
	billing.Drain(s.q)
	billing.Save(s.q)
	cache.Drain(s.q)

	s.failOver()

	require.Len(t, billing.Drain(s.q), 50)
	require.Len(t, cache.Drain(s.q), 50)
	require.Empty(t, s.recorded("clamp"))
}

func TestABroadcastingConsumerGoesBackToTheTruncationPointOnce(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.appendUnreplicated()
	cache := s.broadcasting(s.Through(s.Nodes[0]))
	cache.Read(s.q, 110)
	require.NoError(t, cache.Leave(t.Context()))
	s.AwaitPoll()
	s.failOver()
	s.AwaitPoll()

	cache.SetPath(s.Through(s.Nodes[1]))
	cache.Join()
	require.EqualValues(t, 100, cache.Read(s.q, 12)[0].Offset)
	cache.Read(s.q, 1)
	require.NoError(t, cache.Leave(t.Context()))
	s.AwaitPoll()

	cache.SetPath(s.Through(s.Nodes[2]))
	cache.Join()
	require.EqualValues(t, 113, cache.Drain(s.q)[0].Offset)
	require.Empty(t, s.Missed(s.q, cache))
}

func TestAConsumerThatComesBackToANodeIsJudgedByWhereItHasBeenSince(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 100)
	cache := s.broadcasting(s.Through(s.Nodes[0]))
	cache.Drain(s.q)
	s.slave().PauseReplication()
	s.Append(s.q, 20)
	cache.Reroute(s.Through(s.Nodes[1]))
	cache.Drain(s.q)
	s.failOver()
	s.AwaitPoll()

	cache.Reroute(s.Through(s.Nodes[0]))
	cache.Drain(s.q)
	require.Empty(t, s.Missed(s.q, cache))
}

func TestAnEarlierTruncationStillCountsUnderAMasterThatIsNotRegistered(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Controller: true})
	first, node := s.master(), s.Followers()[0]
	s.appendUnreplicated()
	cache := s.broadcasting(s.Through(node))
	cache.Drain(s.q)
	require.NoError(t, cache.Leave(t.Context()))
	s.AwaitPoll()
	s.Broker().Promote(s.slave())
	s.Append(s.q, 50)
	s.AwaitPoll()
	require.Equal(t, http.StatusOK, node.Get("/v1/brokers", new(api.Brokers)), "a read brings the node up to date")

	node.CutOff()
	s.Broker().Promote(first)
	cache.Join()
	cache.Drain(s.q)

	require.Empty(t, s.Missed(s.q, cache))
}

func TestAConsumerWhoseNodeDiedWithTheMasterSkipsNothing(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{}, "--attach-interval", "1m")
	relayingNode := s.Followers()[0]
	s.Append(s.q, 100)
	billing, cache := s.joined("billing", s.Through(relayingNode)), s.broadcasting(s.Through(relayingNode))
	billing.Drain(s.q)
	billing.Save(s.q)
	s.awaitInSync() // That polls.
	s.slave().PauseReplication()
	s.Append(s.q, 20)
	billing.Drain(s.q)
	cache.Drain(s.q)

	relayingNode.Kill()
	s.failOver()

	for _, c := range []scene.Consumer{billing, cache} {
		c.SetPath(s.Through(s.Leader()))
		c.Join()
		require.Len(t, c.Drain(s.q), 50, c.Group)
		require.Empty(t, s.Missed(s.q, c), c.Group)
	}
}

// loseTailAndRestartTwice stores 50 messages in place of the last 20, in a run of its own.
func (s orders) loseTailAndRestartTwice() {
	master := s.master()
	master.Crash()
	master.LoseTail(20)
	master.Start()
	s.Append(s.q, 50)
	master.Crash()
	master.Start()
}

func TestAGroupWhoseNodeDiedSkipsNothingAfterTwoRestartsThatNoPollSaw(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{}, "--attach-interval", "1m")
	billing := s.joined("billing", s.Through(s.Followers()[0]))
	s.Append(s.q, 120)
	billing.Drain(s.q)
	billing.Save(s.q)
	billing.Crash()
	for _, n := range s.Nodes {
		n.Kill()
	}

	s.loseTailAndRestartTwice()
	s.Start()

	require.EqualValues(t, 100, s.resumesAt("billing"))
}

func TestABroadcastingConsumerWhoseNodeDiedSkipsNothingAfterTwoRestartsThatNoPollSaw(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{}, "--attach-interval", "1m")
	cache := s.broadcasting(s.Through(s.Nodes[0]))
	s.Append(s.q, 90)
	s.awaitInSync()
	s.Append(s.q, 30)
	cache.Drain(s.q)
	for _, n := range s.Nodes {
		n.Kill()
	}

	s.loseTailAndRestartTwice()
	s.Start()
	s.awaitInSync()

	require.Len(t, cache.Drain(s.q), 60, "from the last anchor on")
	require.Empty(t, s.Missed(s.q, cache))
}

func TestAConsumerSkipsNothingWhenEveryNodeWasDownForTheFailover(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.appendUnreplicated()
	cache := s.broadcasting(s.Through(s.Nodes[0]))
	cache.Drain(s.q)
	s.AwaitPoll()
	for _, n := range s.Nodes {
		n.Kill()
	}
	s.failOver()
	s.Start()

	cache.Drain(s.q)
	s.AwaitPoll()
	cache.Drain(s.q)
	require.Empty(t, s.Missed(s.q, cache))
}
