package attached_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/simulator"
)

// startPair has orders with two queues and group billing on broker-a, and nothing on broker-b.
func startPair(t *testing.T, cfg simulator.BrokerConfig) (_ orders, second *simulator.Replica) {
	t.Helper()
	t.Parallel()
	a, b := cfg, cfg
	a.Name, b.Name = scene.DefaultBroker, "broker-b"
	sc := scene.New(t, scene.Config{Simulator: simulator.Config{Brokers: []simulator.BrokerConfig{a, b}}})
	s := orders{sc, t, sc.Queue("orders", 0)}
	s.master().CreateTopic("orders", 2)
	billing := fsm.NewGroupConfig("billing")
	billing.RetryMaxTimes = 3
	s.master().PutGroup(billing)
	s.master().Commit("billing", "orders", 0, 0)
	s.master().Commit("billing", "orders", 1, 0)
	s.Start()
	s.AwaitPoll()
	return s, s.Simulator.Broker(b.Name).Master()
}

func (s orders) run(command string) harness.Output { return s.Ctl(strings.Fields(command)...) }

func (s orders) must(format string, args ...any) api.Change {
	s.t.Helper()
	return s.mustCtl(strings.Fields(fmt.Sprintf(format, args...))...)
}

func (s orders) job(id uint64) (job api.Job) {
	s.Leader().Get(fmt.Sprint("/v1/jobs/", id), &job)
	return job
}

func (s orders) awaitProblem(id uint64, phrase string) {
	s.t.Helper()
	s.Retry("job to wait for "+phrase, func() error {
		if job := s.job(id); !strings.Contains(job.Problem, phrase) {
			return fmt.Errorf("%+v", job)
		}
		return nil
	})
}

func (s orders) awaitState(id uint64, state string) {
	s.t.Helper()
	scene.AwaitValue(s.t, state, func() string { return s.job(id).State }, "job %d", id)
}

// shape is, for orders, the read count, the write count and the permission.
func shape(r *simulator.Replica) [3]int32 {
	config, _ := r.Topic("orders")
	return [3]int32{config.ReadQueues, config.WriteQueues, config.Perm}
}

// writesTo lists what a server has accepted of some codes, in order.
func (s orders) writesTo(r *simulator.Replica) (writes []string) {
	for _, w := range s.Simulator.Journal() {
		if w.Server != r.Addr() || w.Reply != remoting.Success {
			continue
		}
		switch w.Code {
		case remoting.UpdateGroup:
			writes = append(writes, "group")
		case remoting.UpdateTopic:
			writes = append(writes, "topic "+w.Fields.Get("writeQueueNums")+" "+w.Fields.Get("perm"))
		case remoting.UpdateConsumerOffset:
			writes = append(writes, "offset "+w.Fields.Get("queueId")+" "+w.Fields.Get("commitOffset"))
		default:
		}
	}
	return writes
}

func TestNewQueuesGetOffsetsBeforeTheyTakeMessages(t *testing.T) {
	for _, version := range []simulator.Version{simulator.V4, simulator.V5} {
		t.Run(version.String(), func(t *testing.T) {
			s, second := startPair(t, simulator.BrokerConfig{Version: version})
			require.Contains(t, s.run("topic update orders --queues 4 --dry-run").Stderr, "these groups get offset 0 there: billing")
			s.must("topic update orders --queues 4")
			s.awaitInSync()
			require.Equal(t, []string{"offset 2 0", "offset 3 0", "topic 4 6"}, s.writesTo(s.master()))

			require.Contains(t, s.run("broker list").OK(), "broker-b: it has no topics")
			require.Contains(t, s.run("broker add broker-b --like broker-a --yes").OK(), "done")
			require.Equal(t, []string{"group", "topic 4 4", "offset 0 0", "offset 1 0", "offset 2 0", "offset 3 0", "topic 4 6"}, s.writesTo(second))
			billing, _ := second.Group("billing")
			require.EqualValues(t, 3, billing.RetryMaxTimes)
			s.awaitInSync()
		})
	}
}

func TestAnAdditionOutlastsItsLeader(t *testing.T) {
	s, second := startPair(t, simulator.BrokerConfig{})
	leader, trap := s.Leader(), second.Intercept(simulator.Rule{Code: remoting.UpdateConsumerOffset, Skip: 1})
	id := s.must("broker add broker-b --like broker-a --detach").ID
	<-trap.Caught()
	leader.Kill()
	trap.Cancel()
	s.awaitState(id, "done")
	writes := s.writesTo(second)
	require.Equal(t, "topic 2 6", writes[len(writes)-1])
	require.Equal(t, len(writes)-1, slices.Index(writes, "topic 2 6"), "%v", writes)
	require.Zero(t, second.Offset("billing", "orders", 1))
}

func TestEveryWayToLowerAReadCountWaitsForTheGroups(t *testing.T) {
	for name, lower := range map[string]func(orders){
		"update": func(s orders) { s.must("topic update orders --queues 1 --quiet-for 1s") },
		"import": func(s orders) {
			path := filepath.Join(s.t.TempDir(), "topics.json")
			require.NoError(s.t, os.WriteFile(path, []byte(`{"topicConfigTable":{"orders":{"topicName":"orders","readQueueNums":1,"writeQueueNums":1,"perm":6}}}`), 0o600))
			s.must("import %s --broker broker-a", path)
		},
		"mqadmin": func(s orders) {
			reply := harness.Dial(s.t, s.Leader().Relay(scene.DefaultBroker)).Succeed(updateOrders(1, 1))
			require.Contains(s.t, reply.Remark, api.ShrinkNotice)
		},
		"undo": func(s orders) {
			s.master().PutTopic(fsm.NewTopicConfig("orders", 1))
			s.AwaitPoll()
			s.must("undo %d", s.must("topic update orders --queues 2").ID)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := startPair(t, simulator.BrokerConfig{})
			s.Append(s.Queue("orders", 1), 20)
			lower(s)
			var list api.Jobs
			s.Leader().Get("/v1/jobs", &list)
			id := list.Jobs[0].ID
			s.awaitProblem(id, "unread messages: billing 20")
			require.Equal(t, [3]int32{2, 1, 6}, shape(s.master()))
			if name != "update" { // The others wait 35 s for producers.
				return
			}
			s.Leader().Kill()
			require.Contains(t, s.run("topic describe orders").OK(), "billing 20")
			s.master().Commit("billing", "orders", 1, 20)
			s.awaitState(id, "done")
			require.Equal(t, [3]int32{1, 1, 6}, shape(s.master()))
		})
	}
}

func TestAnOrderedTopicsQueuesChangeOnlyWithConsent(t *testing.T) {
	s, _ := startPair(t, simulator.BrokerConfig{})
	s.must("topic update orders --attribute message.type=FIFO")
	s.Append(s.q, 1)
	s.AwaitPoll()
	for _, command := range []string{"topic update orders --queues 4", "topic update orders --queues 1", "topic create orders --broker broker-b",
		"broker add broker-b --like broker-a"} {
		require.Contains(t, s.run(command+" --yes").Stderr, "--remap-keys", command)
	}
	require.Equal(t, [3]int32{2, 2, 6}, shape(s.master()))
	s.must("broker add broker-b --like broker-a --remap-keys")
	for _, command := range []string{"broker drain broker-a", "topic update orders --broker broker-b --perm 4", "topic delete orders --broker broker-b"} {
		require.Contains(t, s.run(command+" --dry-run").Stderr, "can overtake", command)
	}
	require.Empty(t, s.must("topic update orders --perm 4").Warnings, "closed everywhere, its keys go nowhere")
	s.must("topic update orders --queues 4 --perm 6 --remap-keys")
	scene.AwaitValue(t, [3]int32{4, 4, 6}, func() [3]int32 { return shape(s.master()) })
}

func TestADrainWaitsForEveryGroupAndDeadLetter(t *testing.T) {
	s, second := startPair(t, simulator.BrokerConfig{RetryDelay: 50 * time.Millisecond})
	s.Append(s.q, 5)
	require.Contains(t, s.run("broker drain broker-a --yes").Stderr, "no other broker name takes messages for these topics, so their producers would fail: orders")
	s.must("broker add broker-b --like broker-a")
	older := t.TempDir()
	s.run("export --all-brokers --only topics --dir " + older).OK()

	first := s.must("broker drain broker-a --detach").ID
	s.awaitProblem(first, "unread messages: billing 5")
	require.Equal(t, [3]int32{2, 2, 4}, shape(s.master()))
	require.Contains(t, s.run(fmt.Sprint("job cancel ", first)).OK(), "open to producers again")
	scene.AwaitValue(t, [3]int32{2, 2, 6}, func() [3]int32 { return shape(s.master()) })

	s.master().CreateTopic("%DLQ%billing", 1)
	s.master().Send("%DLQ%billing", 0, "dead")
	id := s.must("broker drain broker-a --quiet-for 1s --detach").ID
	s.Leader().Kill()
	s.master().Commit("billing", "orders", 0, 5)
	s.Append(s.q, 1) // A producer with an old route.
	s.awaitProblem(id, "unread messages: billing 1")
	s.master().Commit("billing", "orders", 0, 6)
	s.awaitProblem(id, "dead letters to redrive, or to leave with --leave-dead-letters: billing 1")
	s.run(fmt.Sprint("job cancel ", id)).OK()

	require.Contains(t, s.run("broker drain broker-a --quiet-for 1s --leave-dead-letters --yes").OK(), "Broker broker-a is safe to stop")
	require.Equal(t, [3]int32{2, 2, 6}, shape(second))
	require.NotContains(t, s.run("drift").Stdout, "disagree")

	require.Contains(t, s.run("import --all-brokers --only topics --yes "+older).Stderr, "broker broker-a is being retired")
	s.must("topic create refunds")
	s.awaitInSync()
	refunds, _ := s.master().Topic("refunds")
	require.Equal(t, []bool{false, true}, []bool{refunds.Writable(), shape(s.master()) == [3]int32{2, 2, 4}})
	require.Contains(t, s.run("broker list").OK(), "it was safe to stop")

	s.master().CreateTopic("stray", 1) // As a producer can.
	s.AwaitPoll()
	last := s.recorded("drain-broker")[0].ID
	require.Contains(t, s.run(fmt.Sprint("job show ", last)).OK(), "no longer safe to stop")
	s.must("undo %d", last)
	scene.AwaitValue(t, [3]int32{2, 2, 6}, func() [3]int32 { return shape(s.master()) })
}

func TestForgettingABrokerShowsWhatIsUnreadThere(t *testing.T) {
	s, _ := startPair(t, simulator.BrokerConfig{})
	s.Append(s.q, 5)
	s.AwaitPoll()
	s.master().Stop()
	s.Await("the plan", func() bool {
		return strings.Contains(s.run("broker forget broker-a --dry-run").Stderr, "broker broker-a had unread messages: billing 5")
	})
}

func TestNeitherAToolNorARepairLeavesQueuesUnread(t *testing.T) {
	s, _ := startPair(t, simulator.BrokerConfig{})
	reply := harness.Dial(t, s.Leader().Relay(scene.DefaultBroker)).Call(updateOrders(2, 4))
	require.Contains(t, reply.Remark, "4 write queues and only 2 read queues")

	backup := filepath.Join(t.TempDir(), "gantry.backup")
	s.Ctl("backup", "save", backup).OK()
	s.must("topic update orders --queues 4")
	s.awaitInSync()
	s.Append(s.Queue("orders", 3), 1)
	s.must("backup restore %s", backup)
	require.Contains(t, strings.Join(s.must("drift repair").Warnings, ""), "a repair lowers no read count")
	s.awaitInSync()
	require.Equal(t, [3]int32{4, 4, 6}, shape(s.master()))
}

func TestQueuesThatWereOnlyWrittenAreReadBeforeTheyGo(t *testing.T) {
	s, _ := startPair(t, simulator.BrokerConfig{})
	lopsided := fsm.NewTopicConfig("orders", 2)
	lopsided.WriteQueues = 3
	s.master().PutTopic(lopsided)
	s.Append(s.Queue("orders", 2), 4)
	s.awaitProblem(s.must("topic update orders --queues 2").ID, "unread messages: billing 4")
	require.Equal(t, [3]int32{3, 2, 6}, shape(s.master()))
	require.Zero(t, s.master().Offset("billing", "orders", 2))

	s.must("broker add broker-b --like broker-a")
	require.Equal(t, [3]int32{2, 2, 6}, shape(s.Simulator.Broker("broker-b").Master()))
}

func updateOrders(read, write int) *remoting.Command {
	return harness.Request(remoting.UpdateTopic, "topic", "orders", "defaultTopic", "TBW102",
		"readQueueNums", read, "writeQueueNums", write, "perm", 6, "topicFilterType", "SINGLE_TAG", "order", false)
}

func TestACancelledAdditionWithdrawsWhatHasNotArrived(t *testing.T) {
	s, second := startPair(t, simulator.BrokerConfig{})
	second.Stop()
	id := s.must("broker add broker-b --like broker-a --detach").ID
	require.Contains(t, s.run(fmt.Sprint("job cancel ", id)).OK(), "cancelled")
	second.Start()
	s.AwaitPoll()
	s.awaitInSync()
	require.Empty(t, second.Topics())
	require.Empty(t, second.Groups())
	require.NotContains(t, s.run("topic list").OK(), "broker-b")
}
