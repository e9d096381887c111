package attached_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/simulator"
)

// orders is a scene with one queue, on a master that has one slave.
type orders struct {
	*scene.Scene
	t *testing.T
	q scene.Queue
}

func startOrders(t *testing.T, cfg simulator.BrokerConfig, flags ...string) orders {
	t.Helper()
	t.Parallel()
	cfg.Name, cfg.Slaves = scene.DefaultBroker, 1
	s := scene.Start(t, scene.Config{Simulator: simulator.Config{NameServers: 2, Brokers: []simulator.BrokerConfig{cfg}}, Topics: map[string]int32{"orders": 1}, Flags: flags})
	return orders{s, t, s.Queue("orders", 0)}
}

func (s orders) master() *simulator.Replica { return s.Broker().Master() }
func (s orders) slave() *simulator.Replica  { return s.Broker().Slaves()[0] }

func (s orders) joined(group string, path client.Path) scene.Consumer {
	c := s.Consumer(group, "orders", path)
	c.Join()
	return c
}

func (s orders) broadcasting(path client.Path) scene.Consumer {
	c := s.ConsumerWith(client.Config{Group: "cache", Topic: "orders", Broadcasting: true}, path)
	c.Join()
	return c
}

// stoppedAt has a group read so many messages, commit and leave.
func (s orders) stoppedAt(group string, path client.Path, count int) {
	c := s.joined(group, path)
	c.Read(s.q, count)
	c.Save(s.q)
	require.NoError(s.t, c.Leave(s.t.Context()))
}

// appendUnreplicated stores 120 messages, of which the slave gets 100.
func (s orders) appendUnreplicated() {
	s.Append(s.q, 100)
	s.slave().PauseReplication()
	s.Append(s.q, 20)
}

// failOver promotes the slave, with its master's last offsets, and stores 50 messages on it.
func (s orders) failOver() {
	s.slave().SyncMetadata()
	s.Broker().Failover()
	s.Append(s.q, 50)
}

func (s orders) resumesAt(group string) int64 {
	c := s.joined(group, s.Relayed())
	defer c.Crash()
	return c.Resume(s.q)
}

func (s orders) mustCtl(args ...string) api.Change {
	s.t.Helper()
	var change api.Change
	output := s.Ctl(append(args, "--yes", "--output=json")...)
	require.Zero(s.t, output.Code, output)
	require.NoError(s.t, json.Unmarshal([]byte(output.Stdout), &change))
	return change
}

func (s orders) reset(group string, offset int) api.Change {
	s.t.Helper()
	return s.mustCtl("offset", "reset", group, "--topic", "orders", "--to-offset", fmt.Sprint(offset))
}

func (s orders) recorded(kind string) []api.Record {
	var history api.History
	s.Leader().Get("/v1/history?kind="+kind, &history)
	return history.Records
}

func (s orders) awaitInSync() {
	s.t.Helper()
	s.Retry("drift to exit with 0", func() error {
		if output := s.Ctl("drift"); output.Code != 0 {
			return fmt.Errorf("%v", output)
		}
		return nil
	})
}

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
	carrier := s.Followers()[0]
	s.Append(s.q, 100)
	billing, cache := s.joined("billing", s.Through(carrier)), s.broadcasting(s.Through(carrier))
	billing.Drain(s.q)
	billing.Save(s.q)
	s.slave().PauseReplication()
	s.Append(s.q, 20)
	billing.Drain(s.q)
	cache.Drain(s.q)

	carrier.Kill()
	s.failOver()

	for _, c := range []scene.Consumer{billing, cache} {
		c.SetPath(s.Through(s.Leader()))
		c.Join()
		require.Len(t, c.Drain(s.q), 50, c.Group)
		require.Empty(t, s.Missed(s.q, c), c.Group)
	}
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
