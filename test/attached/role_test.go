package attached_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/simulator"
)

func TestTheRealMasterIsFollowedWhileANameServerListsASlaveAsIt(t *testing.T) {
	for name, stale := range map[string][]int{"the first": {0}, "the second": {1}, "both": {0, 1}} {
		t.Run(name, func(t *testing.T) {
			s := startOrders(t, simulator.BrokerConfig{})
			s.Append(s.q, 100)
			s.stoppedAt("billing", s.Direct(), 100)
			for _, i := range stale {
				s.Simulator.NameServers()[i].SetStale(true)
			}
			old := s.master()
			s.failOver()
			old.Start()

			producer := s.Producer("orders", s.Relayed())
			s.Retry("a send", func() error {
				_ = producer.Refresh(t.Context())
				_, err := producer.Send(t.Context(), s.q, s.NextNumber())
				return err
			})
			s.AwaitPoll()
			s.reset("billing", 10)
			require.Zero(t, s.Ctl("topic", "create", "refunds").Code)

			require.EqualValues(t, 10, s.master().Offset("billing", "orders", 0))
			require.Contains(t, s.master().Topics(), "refunds")
			require.NotContains(t, old.Topics(), "refunds")
		})
	}
}

func TestAThawedMastersOldTopicsShowAsDrift(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Controller: true})
	old := s.master()
	old.Freeze()
	s.Broker().Promote(s.slave())
	s.AwaitPoll()
	s.mustCtl("topic", "delete", "orders")
	require.Zero(t, s.Ctl("topic", "create", "refunds").Code)

	old.Thaw()
	s.AwaitPoll()
	require.Contains(t, s.Ctl("broker", "list").Stdout, s.master().Addr(), "the later epoch wins")
	s.master().SyncMetadataFrom(old)
	old.Demote()
	s.AwaitPoll()

	drift := s.Ctl("drift")
	require.NotZero(t, drift.Code)
	require.Contains(t, drift.Stdout, "orders")
	require.Contains(t, drift.Stdout, "refunds")
	require.Empty(t, s.recorded("observed"))
	topics := s.Ctl("topic", "list").Stdout
	require.Contains(t, topics, "refunds")
	require.NotContains(t, topics, "orders")
}

func TestADemotedMastersRepliesDoNotLeadIntoItsSuccessorsHistory(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Controller: true, Version: simulator.V4})
	s.appendUnreplicated()
	cache := s.broadcasting(s.Through(s.Nodes[0]))
	cache.Drain(s.q)

	s.Broker().Promote(s.slave())
	s.Append(s.q, 50)

	require.Len(t, cache.Drain(s.q), 50)
}

func TestAMasterThatWasASlaveForAMomentIsCheckedThoughItLooksTheSame(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Version: simulator.V4, Controller: true})
	first := s.master()
	s.Append(s.q, 100)
	s.AwaitPoll()
	first.Block(func(c simulator.Call) bool { return c.Code == remoting.GetAllConsumerOffset })
	s.slave().PauseReplication()
	s.Append(s.q, 20)
	s.stoppedAt("stopped", s.Relayed(), 120)

	s.Broker().Promote(s.slave())
	s.Append(s.q, 50)
	s.Broker().Promote(first)
	first.Unblock()
	s.MoveLeader(s.Followers()[0])

	s.AwaitPoll()
	require.EqualValues(t, 100, s.resumesAt("stopped"))
}

func TestALossIsFoundThoughNoNodeNoticedThatItsMasterWasASlave(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Controller: true})
	first := s.master()
	s.Append(s.q, 100)
	s.AwaitPoll()
	billing := s.joined("billing", s.Through(s.Leader()))
	first.Block(func(c simulator.Call) bool { return c.Code == remoting.GetAllConsumerOffset })
	s.slave().PauseReplication()
	s.Append(s.q, 20)
	billing.Drain(s.q)

	time.Sleep(200 * time.Millisecond) // The least that two elections take.
	s.Broker().Promote(s.slave())
	s.Broker().Promote(first)
	s.Append(s.q, 50)
	billing.Drain(s.q)
	first.Unblock()
	s.MoveLeader(s.Followers()[0])

	s.AwaitPoll()
	billing.Drain(s.q)
	require.Empty(t, s.Missed(s.q, billing))
}

func TestALossThatOnlyADeadNodeKnewOfIsFoundThoughItsMasterIsBack(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Controller: true})
	first, relayingNode := s.master(), s.Followers()[0]
	s.Append(s.q, 100)
	s.AwaitPoll()
	consumers := []scene.Consumer{s.joined("billing", s.Through(relayingNode)), s.broadcasting(s.Through(relayingNode))}
	first.Block(func(c simulator.Call) bool { return c.Code == remoting.GetAllTopicConfig })
	s.slave().PauseReplication()
	s.Append(s.q, 20)
	for _, c := range consumers {
		c.Drain(s.q)
	}
	relayingNode.Kill()

	s.Broker().Promote(s.slave())
	s.Broker().Promote(first)
	s.Append(s.q, 50)
	for _, c := range consumers {
		c.SetPath(s.Through(s.Leader()))
		c.Join()
		c.Drain(s.q)
	}
	first.Unblock()
	s.MoveLeader(s.Followers()[0])

	s.AwaitPoll()
	for _, c := range consumers {
		c.Drain(s.q)
		require.Empty(t, s.Missed(s.q, c), c.Group)
	}
}

func TestAConsumerIsKeptAtAForkThatOnlyItsNodeKnowsOf(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Version: simulator.V4, Controller: true}, "--attach-interval", "1m")
	first, node := s.master(), s.Followers()[0]
	s.appendUnreplicated()
	running := s.joined("billing", s.Through(node))
	running.Drain(s.q)
	running.Save(s.q)

	node.Freeze()
	s.Broker().Promote(s.slave())
	s.Append(s.q, 50)
	s.Broker().Promote(first)
	time.Sleep(2 * time.Second) // The freeze itself.
	node.Thaw()

	running.Drain(s.q)
	require.Empty(t, s.Missed(s.q, running))
}

func TestDriftAsksEveryServerWhoTheMasterIs(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Controller: true})
	for _, server := range s.Simulator.NameServers() {
		server.SetStale(true)
	}
	s.awaitInSync()
	old := s.master()
	old.Freeze()
	s.Broker().Promote(s.slave())
	old.Thaw()

	drift := s.Ctl("drift")
	require.NotZero(t, drift.Code, drift)
}

func TestACommitFromAMastersFirstReignProvesNothingInItsSecond(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Controller: true})
	first := s.master()
	s.appendUnreplicated()
	s.stoppedAt("billing", s.Relayed(), 120)
	s.Broker().Promote(s.slave())
	s.Append(s.q, 50)
	scene.AwaitValue(t, 100, func() int64 { return s.Stored("billing", s.q) })

	s.Broker().Promote(first)
	s.AwaitPoll()

	require.EqualValues(t, 100, s.resumesAt("billing"))
}

func TestADemotionInPlaceIsAFailoverAndNoRecreatedTopic(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Controller: true})
	s.appendUnreplicated()
	s.stoppedAt("behind", s.Relayed(), 60)
	ahead := s.joined("ahead", s.Relayed())
	ahead.Drain(s.q)
	ahead.Save(s.q)
	s.AwaitPoll()
	for _, server := range s.Simulator.NameServers() {
		server.SetStale(true)
	}

	s.slave().SyncMetadata()
	s.Broker().Promote(s.slave())
	s.Append(s.q, 50)

	require.Len(t, ahead.Drain(s.q), 50)
	s.AwaitPoll()
	scene.AwaitValue(t, 60, func() int64 { return s.resumesAt("behind") })
}
