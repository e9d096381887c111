package attached_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/simulator"
)

func failing(numbers ...int64) func(int64, int32) bool {
	return func(number int64, _ int32) bool { return slices.Contains(numbers, number) }
}

// retrying returns a push consumer that has joined, and fails some numbers.
func (s orders) retrying(group string, path client.Path, fails ...int64) scene.Consumer {
	c := s.ConsumerWith(client.Config{Group: group, Topic: "orders", Retries: true, Fail: failing(fails...)}, path)
	c.Join()
	return c
}

// stoppedWithRetries has blue go through the numbers 1 to 10, fail some, and leave.
func (s orders) stoppedWithRetries(fails ...int64) {
	s.Append(s.q, 10)
	c := s.retrying("blue", s.Direct(), fails...)
	c.Read(s.q, 10-len(fails))
	c.Save(s.q)
	require.NoError(s.t, c.Leave(s.t.Context()))
	s.AwaitPoll()
}

type consumer interface{ Got() []client.Message }

// numbersOf returns those that some consumers got between them, sorted and with repeats.
func numbersOf(consumers ...consumer) (numbers []int64) {
	for _, c := range consumers {
		for _, m := range c.Got() {
			numbers = append(numbers, m.Number)
		}
	}
	slices.Sort(numbers)
	return numbers
}

// upTo lists the numbers from 1 to last.
func upTo(last int64) (all []int64) {
	for n := int64(1); n <= last; n++ {
		all = append(all, n)
	}
	return all
}

func (s orders) awaitGot(want []int64, consumers ...consumer) {
	s.t.Helper()
	scene.AwaitValue(s.t, want, func() []int64 { return numbersOf(consumers...) })
}

func (s orders) awaitJob(id uint64) (job api.Job) {
	s.t.Helper()
	s.Ctl("job", "show", fmt.Sprint(id), "--follow", "-o", "json").Decode(&job)
	return job
}

func TestACloneGivesItsTargetTheRetriesBehindItsOffsetsAndTheSettings(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{RetryDelay: time.Second})
	config := fsm.NewGroupConfig("blue")
	config.RetryMaxTimes = 3
	s.master().PutGroup(config)
	s.stoppedWithRetries(2, 8)
	s.reset("blue", 5)
	s.mustCtl("group", "pause", "blue")
	scene.AwaitValue(t, new(int64(2)), func() *int64 { return described(s.Scene, "blue").Retries })

	bare := s.mustCtl("offset", "clone", "blue", "bare", "--offsets-only")
	require.Equal(t, []any{&api.Retries{Waiting: 2, DelaySeconds: 1}, (*api.Job)(nil)}, []any{bare.Retries, bare.Job})
	whole := s.mustCtl("offset", "clone", "blue", "green")
	require.Equal(t, &api.Retries{Waiting: 2, DelaySeconds: 1, Forwarded: true}, whole.Retries)
	green := s.retrying("green", s.Relayed())
	green.Go()
	require.EqualValues(t, 1, s.awaitJob(whole.ID).Sent)
	s.awaitGot([]int64{2, 6, 7, 8, 9, 10}, green)

	config.Name = "green"
	stored, _ := s.master().Group("green")
	require.Equal(t, config, stored, "and not the pause")
	require.Len(t, s.Held(s.q), 10, "no other group sees a copy")
	require.Empty(t, s.master().Messages("%RETRY%bare", 0))
}

func TestACloneToAGroupThatReadsNoRetriesNeedsTheFlag(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	fifo := fsm.NewGroupConfig("fifo")
	fifo.Orderly = true
	s.master().PutGroup(fifo)
	s.stoppedWithRetries(2)
	s.joined("pulling", s.Direct())
	for target, reason := range map[string]string{"fifo": "is FIFO", "pulling": "do not read topic %RETRY%pulling"} {
		refused := s.Ctl("offset", "clone", "blue", target, "--yes")
		require.Contains(t, refused.Stderr, reason)
		require.Contains(t, refused.Stderr, "--offsets-only")
		require.EqualValues(t, -1, s.Stored(target, s.q))
		s.mustCtl("offset", "clone", "blue", target, "--offsets-only", "--wait=0s")
		require.EqualValues(t, 10, s.Stored(target, s.q))
	}
}

func TestForwardingOutlivesItsLeaderAndEndsWithAnUndo(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{RetryDelay: 3 * time.Second})
	s.stoppedWithRetries(4)
	undone, kept := s.mustCtl("offset", "clone", "blue", "undone"), s.mustCtl("offset", "clone", "blue", "green")
	s.mustCtl("undo", fmt.Sprint(undone.ID))
	require.Equal(t, 5, s.Ctl("job", "show", fmt.Sprint(undone.ID), "--follow").Code)
	s.Leader().Kill()
	green := s.retrying("green", s.Direct())
	green.Go()
	require.Equal(t, "done", s.awaitJob(kept.ID).State)
	s.awaitGot([]int64{4}, green)
}

// cloneByTool does what mqadmin cloneGroupOffset does for one queue.
func (s orders) cloneByTool(source, target string, offset int) {
	conn, err := remoting.Dial(s.t.Context(), s.Nodes[0].Relay(scene.DefaultBroker), remoting.Options{})
	require.NoError(s.t, err)
	defer conn.Close()
	for _, request := range []*remoting.Command{
		harness.Request(remoting.GetConsumeStats, "consumerGroup", source),
		harness.Request(remoting.UpdateConsumerOffset, "consumerGroup", target, "topic", "orders", "queueId", 0, "commitOffset", offset),
	} {
		reply, err := conn.Call(s.t.Context(), request)
		require.NoError(s.t, err)
		require.Zero(s.t, reply.Code, reply.Remark)
	}
}

func TestAToolsCloneMovesALiveGroupAndItsOwnCommitDoesNot(t *testing.T) {
	for name, path := range map[string]func(*scene.Scene) client.Path{"relayed": (*scene.Scene).Relayed, "direct": (*scene.Scene).Direct} {
		t.Run(name, func(t *testing.T) {
			s := startOrders(t, simulator.BrokerConfig{})
			s.Append(s.q, 10)
			s.stoppedAt("source", s.Direct(), 7)
			live := s.joined("live", path(s.Scene))
			live.Go()
			scene.AwaitValue(t, 10, func() int64 { return s.Stored("live", s.q) })
			s.cloneByTool("live", "live", 2) // As Flink commits for its consumers.
			s.AwaitPoll()
			s.cloneByTool("source", "live", 7)
			s.awaitGot([]int64{1, 2, 3, 4, 5, 6, 7, 8, 8, 9, 9, 10, 10}, live)
		})
	}
}
