package attached_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/simulator"
)

func TestARecreatedTopicIsReadFromItsStartThoughTheLeaderChanges(t *testing.T) {
	for name, version := range map[string]simulator.Version{"4.9": simulator.V4, "5.5": simulator.V5} {
		t.Run(name, func(t *testing.T) {
			s := startOrders(t, simulator.BrokerConfig{Version: version})
			s.Append(s.q, 50)
			s.stoppedAt("billing", s.Relayed(), 50)
			s.AwaitPoll()

			s.Leader().Kill()
			s.master().Block(nil)
			s.master().DeleteTopic("orders")
			s.master().CreateTopic("orders", 1)
			s.Append(s.q, 60)
			s.master().Unblock()
			s.AwaitPoll()

			require.Zero(t, s.resumesAt("billing"))
			scene.AwaitValue(t, 0, func() int64 { return s.master().Offset("billing", "orders", 0) })
		})
	}
}

func TestARecreatedTopicIsReadFromItsStartThoughNoPollSawTheOldMessages(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{}, "--attach-interval", "1m")
	s.Append(s.q, 50)
	s.stoppedAt("billing", s.Through(s.Leader()), 50)

	for _, n := range s.Nodes {
		n.Kill()
	}
	s.master().DeleteTopic("orders")
	s.master().CreateTopic("orders", 1)
	s.Append(s.q, 60)
	s.Start()

	scene.AwaitValue(t, 0, func() int64 { return s.Stored("billing", s.q) })
}

func TestALossIsFoundWhateverTheBrokersClockSays(t *testing.T) {
	for _, skew := range []time.Duration{-time.Minute, time.Minute} {
		t.Run(skew.String(), func(t *testing.T) {
			s := startOrders(t, simulator.BrokerConfig{Controller: true})
			s.slave().SetClockSkew(skew)
			s.appendUnreplicated()
			s.stoppedAt("billing", s.Relayed(), 120)
			for _, n := range s.Nodes {
				n.Freeze()
			}
			s.failOver()
			for _, n := range s.Nodes {
				n.Thaw()
			}
			require.Equal(t, s.Held(s.q)[100:], s.joined("billing", s.Relayed()).Drain(s.q))
			s.AwaitPoll()
			require.Len(t, s.recorded("clamp"), 1)
		})
	}
}

func TestAFailoverToAnUnseenSlaveRewindsNothingAndWasWarnedOf(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.slave().Block(nil)
	s.Append(s.q, 2000)
	s.stoppedAt("relayed", s.Relayed(), 2000)
	s.stoppedAt("direct", s.Direct(), 2000)
	s.AwaitPoll()
	listed := s.Ctl("broker", "list")
	require.NotZero(t, listed.Code)
	require.Contains(t, listed.Stdout, "slave "+s.slave().Addr()+" cannot be read")

	s.failOver()
	s.master().Unblock()

	require.EqualValues(t, 2000, s.resumesAt("relayed"))
	s.awaitInSync()
	require.EqualValues(t, 2000, s.Stored("direct", s.q))
	require.Empty(t, s.recorded("clamp"))
}

func TestAnExpiredQueueReplaysNothing(t *testing.T) {
	t.Parallel()
	s := scene.Start(t, scene.Config{
		Simulator: simulator.Config{Brokers: []simulator.BrokerConfig{{Name: scene.DefaultBroker, Version: simulator.V4}}}, Topics: map[string]int32{"orders": 2},
	})
	expired, live, master := s.Queue("orders", 0), s.Queue("orders", 1), s.Broker().Master()
	c := s.Consumer("billing", "orders", s.Relayed())
	c.Join()
	for _, q := range []scene.Queue{expired, live} {
		s.Append(q, 50)
		c.Drain(q)
		c.Save(q)
	}
	require.NoError(t, c.Leave(t.Context()))
	stored := func() []int64 {
		s.AwaitPoll()
		return []int64{s.Stored("billing", expired), s.Stored("billing", live)}
	}
	master.Expire("orders", 0, 50)
	master.Stop()
	master.Start()
	require.Equal(t, []int64{50, 50}, stored(), "after a restart")

	master.CleanExpiredQueues()
	require.Equal(t, []int64{0, 50}, stored(), "the destroyed queue counts from 0 again")
}

func TestARunningConsumerReadsARecreatedTopicFromItsStart(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 50)
	s.stoppedAt("billing", s.Relayed(), 40)
	running := s.joined("billing", s.Relayed())
	running.Drain(s.q)
	s.mustCtl("topic", "delete", "orders")
	require.Zero(t, s.Ctl("topic", "create", "orders", "--queues", "1").Code)
	_ = running.Leave(t.Context()) // Its last commit is refused.
	fresh := s.Append(s.q, 60)

	require.Equal(t, fresh, s.joined("billing", s.Relayed()).Drain(s.q))
}

func TestTwoFailoversSkipNothingInAQueueThatWasEmptyAtTheLastPoll(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Controller: true}, "--attach-interval", "1m")
	first := s.master()
	s.appendUnreplicated()
	s.stoppedAt("billing", s.Relayed(), 120)
	for _, n := range s.Nodes {
		n.Kill()
	}
	s.Broker().Promote(s.slave())
	s.Append(s.q, 50)
	first.Restart()
	s.Broker().Promote(first)
	s.Start()

	require.EqualValues(t, 100, s.resumesAt("billing"))
}

func TestAnOldOffsetStaysInDoubtOnAMasterThatLacksTheTopic(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Version: simulator.V4, Controller: true})
	s.Append(s.q, 50)
	s.stoppedAt("billing", s.Relayed(), 50)
	s.slave().SyncMetadata()
	s.mustCtl("topic", "delete", "orders")
	s.slave().DeleteTopic("orders")
	s.AwaitPoll()
	require.Zero(t, s.Ctl("topic", "create", "orders", "--queues", "1").Code)
	s.Append(s.q, 60)
	s.AwaitPoll()
	require.EqualValues(t, 50, s.slave().Offset("billing", "orders", 0))

	s.Broker().Failover()
	scene.AwaitValue(t, 0, func() int64 { return s.master().Offset("billing", "orders", 0) })
	require.Zero(t, s.resumesAt("billing"))
}

func TestACommitToADeletedTopicProvesNothingInItsSuccessor(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Version: simulator.V4})
	path := s.Through(s.Leader())
	s.Append(s.q, 50)
	s.stoppedAt("billing", path, 50)
	s.AwaitPoll()
	writeBacks := s.master().Intercept(simulator.Rule{Code: remoting.UpdateConsumerOffset, Action: simulator.Hold})
	defer writeBacks.Cancel()
	s.master().DeleteTopic("orders")
	s.master().CreateTopic("orders", 1)
	s.Append(s.q, 60)
	scene.AwaitValue(t, 0, func() int64 { return s.Stored("billing", s.q) })
	require.EqualValues(t, 50, s.master().Offset("billing", "orders", 0), "4.9 keeps it")

	require.Zero(t, s.joined("billing", path).Resume(s.q))
}

func TestAnOffsetThatOnlyAnOldMasterHadStopsAtTheTruncation(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Version: simulator.V4})
	first := s.master()
	s.appendUnreplicated()
	s.AwaitPoll()
	s.failOver()
	s.AwaitPoll()
	first.Start()
	first.Commit("billing", "orders", 0, 120) // A slave keeps the rows that its master lacks.
	s.Broker().Failover()
	s.AwaitPoll()

	require.EqualValues(t, 100, s.resumesAt("billing"))
}

func TestAnUndoAndARestoreStopAtATruncation(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{}, "--checkpoint-interval", "1s")
	s.appendUnreplicated()
	s.stoppedAt("undone", s.Relayed(), 120)
	s.stoppedAt("restored", s.Relayed(), 120)
	var then string
	s.Await("a checkpoint at 120", func() bool {
		then = time.Now().Format(time.RFC3339Nano)
		var plan api.Change
		output := s.Ctl("offset", "restore", "--group", "restored", "--at", then, "--dry-run", "--output=json")
		return output.Code == 0 && json.Unmarshal([]byte(output.Stdout), &plan) == nil && !slices.ContainsFunc(plan.Moves, func(m api.Move) bool { return m.New == nil || *m.New != 120 })
	})
	rewind := s.reset("undone", 10)
	s.reset("restored", 10)
	s.failOver()
	s.AwaitPoll()

	require.Contains(t, fmt.Sprint(s.mustCtl("undo", fmt.Sprint(rewind.ID)).Warnings), "truncation point")
	require.Contains(t, fmt.Sprint(s.mustCtl("offset", "restore", "--group", "restored", "--at", then).Warnings), "truncation point")
	require.EqualValues(t, 100, s.resumesAt("undone"))
	require.EqualValues(t, 100, s.resumesAt("restored"))
}

func TestAnUnreadableTopicIsCheckedOnceItCanBeRead(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.appendUnreplicated()
	s.stoppedAt("billing", s.Relayed(), 120)
	readable, _ := s.master().Topic("orders")
	writeOnly := readable
	writeOnly.Perm = 2
	s.master().PutTopic(writeOnly)
	s.AwaitPoll()
	s.failOver()
	s.AwaitPoll()
	require.EqualValues(t, 120, s.Stored("billing", s.q))

	s.master().PutTopic(readable)
	scene.AwaitValue(t, 100, func() int64 { return s.Stored("billing", s.q) })
	require.EqualValues(t, 100, s.resumesAt("billing"))
}

func TestAnOldOffsetThatReachesARecreatedTopicBeforeAnyPollSkipsNothing(t *testing.T) {
	for name, stale := range map[string]func(orders, scene.Consumer){
		"in a commit": func(s orders, c scene.Consumer) { _ = c.Commit(s.t.Context(), s.q) },
		"in a pull":   func(s orders, c scene.Consumer) { _, _ = c.Pull(s.t.Context(), s.q, 1, 0) },
		"on a new connection": func(s orders, c scene.Consumer) {
			c.Disconnect()
			_, _ = c.Pull(s.t.Context(), s.q, 1, 0)
		},
		"past every node": func(s orders, _ scene.Consumer) { s.master().Commit("billing", "orders", 0, 50) },
	} {
		t.Run(name, func(t *testing.T) {
			s := startOrders(t, simulator.BrokerConfig{})
			s.Append(s.q, 50)
			billing := s.joined("billing", s.Through(s.Leader()))
			billing.Drain(s.q)
			billing.Save(s.q)
			s.AwaitPoll()
			s.mustCtl("topic", "delete", "orders")
			s.AwaitPoll()

			poll := s.master().Intercept(simulator.Rule{Code: remoting.GetAllConsumerOffset, Action: simulator.Hold})
			<-poll.Caught()
			s.master().CreateTopic("orders", 1)
			s.Append(s.q, 60)
			stale(s, billing)
			poll.Release()
			s.AwaitPoll()

			billing.Drain(s.q)
			require.Empty(t, s.Missed(s.q, billing))
		})
	}
}
