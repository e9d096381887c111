package attached_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/simulator"
)

func TestARelayedGroupGoesOnFromTheSlaveWithItsCommitsReplicated(t *testing.T) {
	for name, fault := range map[string][2]func(*simulator.Replica){
		"crash":  {(*simulator.Replica).Crash, (*simulator.Replica).Start},
		"freeze": {(*simulator.Replica).Freeze, (*simulator.Replica).Thaw},
	} {
		t.Run(name, func(t *testing.T) {
			s := startOrders(t, simulator.BrokerConfig{SlaveRead: true})
			s.Append(s.q, 10)
			c := s.joined("billing", s.Relayed())
			c.Read(s.q, 4)
			c.Save(s.q)
			s.AwaitPoll()
			s.Append(s.q, 5)
			fault[0](s.master())

			require.Len(t, c.Drain(s.q), 11)
			c.Save(s.q)
			require.EqualValues(t, 15, s.Stored("billing", s.q))
			require.Len(t, s.slave().Consumers("billing"), 1, "direct members would not see it")
			var group api.Group
			s.Leader().Get("/v1/groups/billing", &group)
			require.EqualValues(t, 15, group.Progress[0].End, "the offset would look beyond the end")

			fault[1](s.master())
			s.Append(s.q, 2)
			c.Read(s.q, 2)
			s.awaitGot(upTo(17), c)
		})
	}
}

func TestAPullThatWaitedForTheMasterDoesNotUndoALaterCommit(t *testing.T) {
	const rounds = 20
	s := startOrders(t, simulator.BrokerConfig{SlaveRead: true})
	s.Append(s.q, 2*rounds+2)
	s.AwaitPoll()
	conn := harness.Dial(t, s.Leader().Relay(s.q.BrokerName))
	heartbeat, err := fastjson.Marshal(body.Heartbeat{ClientID: "10.0.0.1@1", Consumers: []body.Consumer{{Group: "billing"}}})
	require.NoError(t, err)
	conn.Succeed(&remoting.Command{Code: remoting.Heartbeat, Body: heartbeat})
	conn.Commit("billing", "orders", 0, 0)
	s.master().Crash()

	for offset := int64(1); offset < 2*rounds; offset += 2 {
		pulled := make(chan error, 1)
		conn.Conn.Go(harness.Request(remoting.PullMessage, "consumerGroup", "billing", "topic", "orders", "queueId", 0, "queueOffset", offset+1, "maxMsgNums", 1,
			"sysFlag", 5, "commitOffset", offset, "suspendTimeoutMillis", 0, "subscription", "*", "subVersion", 0), harness.Patience, func(_ *remoting.Command, err error) { pulled <- err })
		conn.Commit("billing", "orders", 0, offset+1)
		require.NoError(t, <-pulled)
		require.Equal(t, offset+1, conn.Offset("billing", "orders", 0))
	}
	require.Empty(t, s.recorded("rewind"))
}

func TestMessagesThatOnlyTheSlaveKeptMakeNobodySkip(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{SlaveRead: true})
	s.Append(s.q, 10)
	c := s.joined("billing", s.Relayed())
	c.Read(s.q, 4)
	s.AwaitPoll()
	s.Append(s.q, 10)
	s.slave().PauseReplication()
	s.master().Crash()
	s.master().LoseTail(5)
	c.Read(s.q, 16)
	c.Save(s.q)

	s.slave().Crash()
	s.master().Start()
	s.Append(s.q, 10)
	c.Drain(s.q)
	require.Empty(t, s.Missed(s.q, c))
}

func TestASlaveOfAnotherHistoryIsNotRead(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{SlaveRead: true})
	s.Append(s.q, 20)
	s.AwaitPoll()
	s.slave().Isolate()
	s.master().Crash()
	s.master().LoseTail(10)
	s.master().Start()
	s.Append(s.q, 5)
	c := s.joined("billing", s.Relayed())
	c.Read(s.q, 12)
	s.AwaitPoll()
	s.master().Crash()

	s.Await("the slave to be tried", func() bool {
		pulled, _ := c.Pull(t.Context(), s.q, 32, 0)
		require.Empty(t, pulled.Messages)
		return len(s.slave().Consumers("billing")) == 1
	})
	s.master().Start()
	c.Drain(s.q)
	require.Empty(t, s.Missed(s.q, c))
}

func TestABacklogIsReadFromTheSlaveThatTheMasterSuggests(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{SlaveRead: true, NoMessageInMemory: true})
	s.Append(s.q, 100)
	s.AwaitPoll()
	c := s.joined("billing", s.Relayed())
	c.Read(s.q, 32)
	s.master().Block(func(c simulator.Call) bool { return c.Code == remoting.PullMessage && c.Group() == "billing" })
	c.Read(s.q, 32)
	scene.AwaitValue(t, 32, func() int64 { return s.Stored("billing", s.q) })

	s.master().Unblock()
	s.slave().Crash()
	c.Drain(s.q)
	s.awaitGot(upTo(100), c)
}

func startTwoNames(t *testing.T, flags ...string) *scene.Scene {
	t.Helper()
	t.Parallel()
	brokers := []simulator.BrokerConfig{{Name: "broker-a"}, {Name: "broker-b"}}
	return scene.Start(t, scene.Config{Simulator: simulator.Config{Brokers: brokers}, Topics: map[string]int32{"orders": 1}, Flags: flags})
}

// relaysOf returns what routes give for each broker name.
func relaysOf(s *scene.Scene) (relays [][]string) {
	var list api.Brokers
	s.Leader().Get("/v1/brokers", &list)
	for _, b := range list.Brokers {
		relays = append(relays, b.Relays)
	}
	return relays
}

// entries returns id 0 of each broker name.
func entries(s *scene.Scene) (addresses []string) {
	for _, relays := range relaysOf(s) {
		addresses = append(addresses, relays[0])
	}
	return addresses
}

func entryOf(s *scene.Scene, address, broker string) *scene.Node {
	return s.Nodes[slices.IndexFunc(s.Nodes, func(n *scene.Node) bool { return n.Relay(broker) == address })]
}

func TestTwoBrokerNamesNeverShareANodeWhileThereAreTwo(t *testing.T) {
	s := startTwoNames(t)
	before := entries(s)
	first := entryOf(s, before[0], "broker-a")
	require.NotEqual(t, first.ID, entryOf(s, before[1], "broker-b").ID)

	first.Kill()
	s.Await("the routes to pass over the node", func() bool { return entries(s)[0] != before[0] })
	after := entries(s)
	require.NotEqual(t, entryOf(s, after[0], "broker-a").ID, entryOf(s, after[1], "broker-b").ID)
}

func TestANodeServesItsRelayedClientsAfterSIGTERM(t *testing.T) {
	s := startTwoNames(t, "--drain-timeout", "1m")
	q := s.Queue("orders", 0)
	before := entries(s)[0]
	leaving := entryOf(s, before, q.BrokerName)
	p := s.Producer("orders", s.Through(leaving))
	_, err := p.Send(t.Context(), q, s.NextNumber())
	require.NoError(t, err)

	leaving.Signal(syscall.SIGTERM)
	leaving.AwaitLog("serving on")
	require.NotEqual(t, before, entries(s)[0])
	_, err = p.Send(t.Context(), q, s.NextNumber())
	require.NoError(t, err)
	p.Close()
	require.Zero(t, leaving.ExitCode(), "nobody is left to wait for")
}

func TestASecondSignalEndsTheWaitForRelayedClients(t *testing.T) {
	s := startTwoNames(t, "--drain-timeout", "1h")
	leaving, staying := s.Followers()[0], s.Leader()
	s.Consumer("billing", "orders", s.Through(leaving)).Join()

	leaving.Signal(syscall.SIGTERM)
	leaving.AwaitLog("serving on")
	status := staying.Ctl("cluster", "status")
	require.Equal(t, 5, status.Code, "a rolling restart would go on to the next node")
	require.Contains(t, status.Stderr, leaving.ID+" is draining")
	leaving.Signal(syscall.SIGTERM)
	require.Equal(t, 143, leaving.ExitCode())
	require.Contains(t, leaving.Log(), "on a second signal")
}

func TestNodesThatAllGetSIGTERMDoNotWaitForEachOther(t *testing.T) {
	s := startTwoNames(t, "--drain-timeout", "1m")
	for _, n := range s.Nodes {
		s.Consumer("billing", "orders", s.Through(n)).Join()
	}
	for _, n := range s.Nodes {
		n.Signal(syscall.SIGTERM)
	}
	for _, n := range s.Nodes {
		require.Zero(t, n.ExitCode())
	}
}

func TestAChangeDoesNotWaitForABrokerNameThatHangs(t *testing.T) {
	s := startTwoNames(t)
	o := orders{s, t, s.Queue("orders", 0)}
	s.Append(o.q, 5)
	o.stoppedAt("billing", s.Direct(), 5)
	s.AwaitPoll()
	s.Simulator.Broker("broker-b").Master().Freeze()

	reset := []string{"offset", "reset", "billing", "--broker", "broker-a", "--to-earliest"}
	s.Await("a plan that has not waited", func() bool {
		return strings.Contains(s.Ctl(append(reset, "--dry-run", "-o", "json")...).Stdout, "broker broker-b is not up to date: its master does not answer")
	})
	require.Equal(t, 5, s.Ctl("broker", "list").Code)
	require.Empty(t, o.mustCtl(reset...).Pending)
	require.Zero(t, o.master().Offset("billing", "orders", 0))
}

func TestAConsumerWhosePullIsStrandedOnALostNodeIsMadeToPullAgain(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 3)
	lost, next := s.Followers()[0], s.Leader()
	notices := make(chan bool, 100)
	c := s.ConsumerWith(client.Config{Group: "billing", Topic: "orders", Answer: func(r *remoting.Request) bool {
		if r.Code == remoting.NotifyConsumersChanged && len(notices) < cap(notices) {
			notices <- true
		}
		return false
	}}, s.Through(lost))
	c.Join()
	c.Read(s.q, 3)
	lost.Freeze()
	c.Reroute(s.Through(next))
	c.Join()
	listed := func() bool {
		ids, err := c.Members(t.Context(), s.q.BrokerName)
		require.NoError(t, err)
		return slices.Contains(ids, c.ID)
	}

	s.Await("a member list without the consumer", func() bool {
		c.Save(s.q)
		return !listed()
	})
	require.NotEmpty(t, notices)
	s.Go(func(ctx context.Context) { _, _ = c.Pull(ctx, s.q, 32, 20*time.Second) })
	s.Await("it to stay listed once it pulls", func() bool {
		for range 25 {
			if time.Sleep(harness.Poll); !listed() {
				return false
			}
		}
		return true
	})
}

func TestAConsumerThatTheQuestionCouldStallIsNotRescued(t *testing.T) {
	t.Parallel()
	// Java 5 would look up the offset of the second queue, which is empty, while it answers.
	s := scene.Start(t, scene.Config{Topics: map[string]int32{"orders": 2}})
	q := s.Queue("orders", 0)
	s.Append(q, 3)
	lost, next := s.Followers()[0], s.Leader()
	var asked atomic.Bool
	c := s.ConsumerWith(client.Config{Group: "billing", Topic: "orders", Answer: func(r *remoting.Request) bool {
		asked.CompareAndSwap(false, r.Code == remoting.GetConsumerRunningInfo)
		return false
	}}, s.Through(lost))
	c.Join()
	c.Read(q, 3)
	lost.Freeze()
	c.Reroute(s.Through(next))
	c.Join()

	s.Await("the loss to be known", func() bool { return !slices.Contains(relaysOf(s)[0], lost.Relay(q.BrokerName)) })
	c.Save(q)
	require.Never(t, asked.Load, time.Second, harness.Poll)
}
