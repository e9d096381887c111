package attached_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/simulator"
)

func TestADeleteThatIsAnsweredWithAnErrorIsSentOnce(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{NoTimerWheel: true})
	s.mustCtl("topic", "delete", "orders")
	s.master().CreateTopic("orders", 1)
	s.Append(s.q, 20)
	s.AwaitPoll()

	require.Len(t, s.Held(s.q), 20)
	require.Len(t, slices.DeleteFunc(s.Simulator.Journal(), func(w simulator.Write) bool { return w.Code != remoting.DeleteTopicInBroker || !w.Master }), 1)
	s.awaitInSync()
}

func TestADeletedTopicsMessagesDoNotReturnWithAFailover(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 50)
	s.mustCtl("topic", "delete", "orders")
	require.Zero(t, s.Ctl("topic", "create", "orders", "--queues", "1").Code)
	sent := s.Append(s.q, 20)
	s.slave().SyncMetadata()
	s.Broker().Failover()

	require.Equal(t, sent, s.joined("billing", s.Relayed()).Drain(s.q))
}

func TestMessagesThatASlaveKeptPastADeleteShowAsDrift(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Version: simulator.V4})
	s.Append(s.q, 50)
	s.AwaitPoll()
	s.mustCtl("topic", "delete", "orders")
	require.Zero(t, s.Ctl("topic", "create", "orders", "--queues", "1").Code)
	s.slave().SyncMetadata()
	before := s.Ctl("drift")
	require.Zero(t, before.Code)
	require.Contains(t, before.Stdout, "a failover would bring back")

	s.Broker().Failover()
	s.AwaitPoll()
	after := s.Ctl("drift")
	require.NotZero(t, after.Code)
	require.Contains(t, after.Stdout, "undeleted")
	s.mustCtl("drift", "accept")
	s.awaitInSync()
	require.Len(t, s.Held(s.q), 50)
}

func TestMessagesThatOnlyASlaveHadShowAsDriftOnceTheyReturn(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Version: simulator.V4}, "--attach-interval", "1m")
	recreate := func() {
		s.mustCtl("topic", "delete", "orders")
		require.Zero(t, s.Ctl("topic", "create", "orders", "--queues", "1").Code)
		s.slave().SyncMetadata()
	}
	promote := func() {
		s.Broker().Promote(s.slave())
		s.Await("drift to list the queue", func() bool {
			drift := s.Ctl("drift")
			return drift.Code != 0 && strings.Contains(drift.Stdout, "delete the topic again")
		})
	}
	s.Append(s.q, 50)
	recreate()
	s.Append(s.q, 20) // The slave shows the deleted ones in their place.
	promote()
	s.mustCtl("drift", "accept")
	s.awaitInSync()

	recreate()
	promote()
	require.Len(t, s.Held(s.q), 20)
}

func TestMessagesThatADeletedTopicsOwnHadHiddenAreReadOnceTheyShow(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Version: simulator.V4})
	s.Append(s.q, 30)
	s.mustCtl("topic", "delete", "orders")
	require.Zero(t, s.Ctl("topic", "create", "orders", "--queues", "1").Code)
	s.Append(s.q, 50)
	s.slave().SyncMetadata()
	s.Broker().Promote(s.slave())
	s.AwaitPoll()
	s.stoppedAt("billing", s.Relayed(), 50)
	s.AwaitPoll()

	s.Broker().Promote(s.slave())
	s.AwaitPoll()
	require.Zero(t, s.resumesAt("billing"))
	s.awaitInSync()
}

func TestAGroupStartsOverOnAMasterThatWasDownForItsTopicsDelete(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 100)
	absent := s.slave()
	absent.Stop()
	s.mustCtl("topic", "delete", "orders")
	require.Zero(t, s.Ctl("topic", "create", "orders", "--queues", "1").Code)
	s.Append(s.q, 60)
	s.stoppedAt("billing", s.Relayed(), 60)
	s.AwaitPoll()
	absent.Start()
	s.failOver()
	s.AwaitPoll()

	require.Zero(t, s.resumesAt("billing"))
}

func TestATopicIsNotCreatedAgainWhileItsDeleteIsPending(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 50)
	s.master().Stop()
	s.mustCtl("topic", "delete", "orders")
	require.Contains(t, s.Ctl("topic", "create", "orders").Stderr, "its delete is pending")

	s.master().Start()
	s.awaitInSync()
	require.Zero(t, s.Ctl("topic", "create", "orders").Code)
	require.Empty(t, s.Held(s.q))
}

func TestTheNextLeaderFinishesAResetOfManyQueues(t *testing.T) {
	t.Parallel()
	const queues = 1024
	s := scene.Start(t, scene.Config{Topics: map[string]int32{"orders": queues}})
	master := s.Broker().Master()
	master.PutGroup(fsm.NewGroupConfig("billing"))
	for id := range int32(queues) {
		s.Append(s.Queue("orders", id), 2)
		master.Commit("billing", "orders", id, 2)
	}
	s.AwaitPoll()
	third := master.Intercept(simulator.Rule{Code: remoting.UpdateConsumerOffset, Skip: 2, Action: simulator.Hold})
	leader := s.Leader()
	require.Contains(t, s.Ctl("offset", "reset", "billing", "--topic", "orders", "--to-earliest", "--yes").Stdout, "Pending")
	<-third.Caught()
	leader.Kill()
	third.Cancel()

	scene.AwaitValue(t, 0, func() (unmoved int) {
		for _, offset := range master.Offsets() {
			unmoved += int(min(offset, 1))
		}
		return unmoved
	})
}

func TestNoGroupIsCreatedThatTheBrokerKeepsOut(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{NoAutoCreateGroup: true})
	s.master().PutGroup(fsm.NewGroupConfig("billing"))
	s.Append(s.q, 50)
	s.stoppedAt("billing", s.Relayed(), 50)
	stranger := s.Consumer("stranger", "orders", s.Relayed())
	require.NoError(t, stranger.Refresh(t.Context()))
	stranger.Resume(s.q)
	stranger.Save(s.q)
	reset := s.Ctl("offset", "reset", "audit", "--topic", "orders", "--to-latest", "--yes")
	s.AwaitPoll()
	s.AwaitPoll()

	require.Len(t, s.master().Groups(), 1)
	require.Contains(t, reset.Stdout, "create audit first")
	s.master().PutGroup(fsm.NewGroupConfig("audit"))
	scene.AwaitValue(t, 50, func() int64 { return s.master().Offset("audit", "orders", 0) })

	require.Len(t, s.mustCtl("offset", "clone", "billing", "copy").Configs, 1, "a clone's plan shows the group that it creates")
	scene.AwaitValue(t, 50, func() int64 { return s.master().Offset("copy", "orders", 0) })
}

func TestAStaticTopicsOffsetsSurviveACloneAndAnUndo(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.master().MapStaticTopic("orders", 1, 1000)
	s.master().PutGroup(fsm.NewGroupConfig("billing"))
	s.Append(s.q, 50)
	s.master().Commit("billing", "orders", 0, 30)
	s.AwaitPoll()
	resumesAt := func(group string) int64 {
		c := s.joined(group, s.Direct())
		defer func() { require.NoError(t, c.Leave(t.Context())) }()
		return c.Resume(s.q)
	}

	s.mustCtl("offset", "clone", "billing", "audit")
	require.EqualValues(t, 1030, resumesAt("audit"))
	rewind := s.reset("billing", 5)
	require.EqualValues(t, 1005, resumesAt("billing"))
	s.mustCtl("undo", fmt.Sprint(rewind.ID))
	require.EqualValues(t, 1030, resumesAt("billing"))
}
