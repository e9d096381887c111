package metrics

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
)

// startShop has billing lag by 30 and 5 on orders, and audit by 2 on refunds, which only a has.
func startShop(t *testing.T) (n testNode, a, b *fakeBroker) {
	t.Helper()
	t.Parallel()
	a = startBroker(t, "a", map[string][]int64{"orders": {100, 50}, "refunds": {9}, "%RETRY%billing": {4}, "%DLQ%billing": {3}})
	b = startBroker(t, "b", map[string][]int64{"orders": {20}})
	a.commit("billing", "orders", 80, 40)
	b.commit("billing", "orders", 15)
	a.commit("billing", "%RETRY%billing", 1)
	a.commit("billing", "%DLQ%billing", 2)
	a.commit("audit", "refunds", 7)
	return startNode(t, poll, a, b), a, b
}

func TestAnOfflineGroupsLagIsSummedOverQueuesAndBrokers(t *testing.T) {
	n, a, _ := startShop(t)
	require.Subset(t, n.await(lagOf("billing", "orders"), 35), map[string]float64{
		`gantry_group_members{group="billing"}`:                                              0,
		`rocketmq_consumer_offset{broker="a",cluster="main",group="billing",topic="orders"}`: 120,
		`rocketmq_producer_offset{broker="a",cluster="main",topic="orders"}`:                 150,
		`rocketmq_group_retrydiff{group="billing",topic="%RETRY%billing"}`:                   3,
		`rocketmq_group_dlqdiff{group="billing",topic="%DLQ%billing"}`:                       1,
		`rocketmq_topic_retry_offset{broker="a",cluster="main",topic="%RETRY%billing"}`:      4,
		`rocketmq_topic_dlq_offset{broker="a",cluster="main",group="billing"}`:               3,
	})
	a.commit("audit", "refunds", 12) // Beyond the last end seen.
	n.await(lagOf("audit", "refunds"), 0)
}

// requireTotalLag checks what `group list` and `group describe` say of billing.
func (n testNode) requireTotalLag(want *int64) {
	n.tb.Helper()
	list, err := n.service.Load().Groups(n.tb.Context(), "name")
	require.NoError(n.tb, err)
	require.Equal(n.tb, "billing", list.Groups[1].Name)
	require.Equal(n.tb, want, list.Groups[1].Lag)
	group, err := n.service.Load().DescribeGroup(n.tb.Context(), "billing")
	require.NoError(n.tb, err)
	require.Equal(n.tb, want, group.Lag)
	require.Len(n.tb, group.Progress, 5, "each queue is still shown as it was last read")
}

func TestLagIsAbsentWhileAnyOfItsBrokersIsDownOrHeld(t *testing.T) {
	n, _, b := startShop(t)
	b.change(func() { b.down = true })
	values := n.await(onBroker("gantry_broker_up", "b"), 0)
	require.NotContains(t, values, lagOf("billing", "orders"))
	require.NotContains(t, values, `rocketmq_producer_offset{broker="b",cluster="main",topic="orders"}`)
	require.Contains(t, values, `rocketmq_consumer_offset{broker="b",cluster="main",group="billing",topic="orders"}`)
	require.Contains(t, values, onBroker("gantry_broker_last_look_timestamp_seconds", "b"))
	require.Contains(t, values, lagOf("audit", "refunds"))
	n.requireTotalLag(nil)

	b.change(func() { b.down = false })
	n.await(lagOf("billing", "orders"), 35)
	n.requireTotalLag(new(int64(35 + 3 + 1)))

	require.Eventually(t, func() bool { // As after a recovery.
		known, _ := n.node.Local().View().Broker("b")
		_, err := n.node.Propose(t.Context(), fsm.RegisterMaster{Broker: "b", Revision: known.Revision, Cluster: "main", Master: known.Master, ClusterID: "another cluster"})
		return err == nil
	}, patience, poll)
	require.NotContains(t, n.await(onBroker("gantry_broker_held", "b"), 1), lagOf("billing", "orders"))
	n.await(`rocketmq_producer_offset{broker="b",cluster="main",topic="orders"}`, 20)
	n.requireTotalLag(nil)
}

func TestAGroupDeletedOnItsBrokerVanishesThoughItsOffsetsStay(t *testing.T) {
	n, a, _ := startShop(t)
	require.Contains(t, n.text(nil), `"audit"`)
	a.change(func() { delete(a.groups, "audit") })
	require.Eventually(t, func() bool { return !strings.Contains(n.text(nil), `"audit"`) }, patience, poll)
	n.await(lagOf("billing", "orders"), 35)
}

func TestPendingChangesAndLossesAreCounted(t *testing.T) {
	n, _, b := startShop(t)
	n.propose(fsm.PutTopics{Broker: "b", Topics: []fsm.TopicConfig{fsm.NewTopicConfig("returns", 1)}})
	require.Subset(t, n.await(onBroker("gantry_broker_pending_changes", "b"), 1), map[string]float64{
		onBroker("gantry_broker_pending_changes", "a"): 0, onBroker("gantry_broker_unconfirmed_changes", "b"): 0,
	})

	b.commit("billing", "orders", 20)
	n.await(lagOf("billing", "orders"), 30)
	b.restart(func() { b.offsets["orders@billing"][0] = 15 })
	n.await(onBroker("gantry_broker_losses", "b"), 1)
	b.commit("billing", "orders", 20)
	n.await(onBroker("gantry_broker_losses", "b"), 0)
}

func TestAScraperSeesOnlyTheNamesThatItMay(t *testing.T) {
	n, _, _ := startShop(t)
	text := n.text(func(group, topic string) bool { return group != "billing" && !strings.HasSuffix(topic, "billing") })
	require.NotContains(t, text, "billing")
	require.Contains(t, text, lagOf("audit", "refunds"))

	text = n.text(func(_, topic string) bool { return topic != "orders" })
	require.NotContains(t, text, "orders")
	require.Contains(t, text, `gantry_group_members{group="billing"}`)
}

// cpuTime says more than the clock does on a busy machine.
func cpuTime(b *testing.B) time.Duration {
	b.Helper()
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkScrape has 5,000 groups that each consume two topics of 8 queues.
func BenchmarkScrape(b *testing.B) {
	const groups, topics = 5000, 500
	eachRow := func(visit func(group, topic string)) {
		for i := range 2 * groups {
			visit(fmt.Sprint("group-", i/2), fmt.Sprint("topic-", i%topics))
		}
	}
	measure := func(b *testing.B, n testNode) {
		b.Helper()
		var text string
		before := cpuTime(b)
		for b.Loop() {
			text = n.text(nil)
		}
		b.ReportMetric(float64((cpuTime(b)-before).Milliseconds())/float64(b.N), "cpu-ms/op")
		b.ReportMetric(float64(strings.Count(text, "\n")-strings.Count(text, "\n#")), "series")
		b.ReportMetric(float64(len(text))/1e6, "MB")
	}
	b.Run("standalone", func(b *testing.B) {
		n := startNode(b, 0)
		eachRow(func(group, topic string) {
			for queue := range int32(8) {
				key := fsm.QueueKey{RowKey: fsm.RowKey{Group: group, Broker: "broker-a", Topic: topic}, Queue: queue}
				n.node.Commit(fsm.Commit{QueueKey: key, Offset: 1}, func(error) {})
			}
		})
		n.node.Flush(b.Context())
		require.Equal(b, 2*groups, strings.Count(n.text(nil), "\nrocketmq_consumer_offset{"))
		measure(b, n)
	})
	for _, count := range []int{1, 4} {
		b.Run(fmt.Sprint("brokers=", count), func(b *testing.B) {
			var brokers []*fakeBroker
			for i := range count {
				ends := map[string][]int64{}
				broker := startBroker(b, fmt.Sprint("b", i), ends)
				eachRow(func(group, topic string) {
					broker.change(func() { ends[topic] = []int64{9, 9, 9, 9, 9, 9, 9, 9} })
					broker.commit(group, topic, 1, 2, 3, 4, 5, 6, 7, 8)
				})
				brokers = append(brokers, broker)
			}
			n := startNode(b, time.Minute, brokers...) // The next poll comes after the measurement.
			n.await(lagOf("group-0", "topic-0"), float64(36*count))
			measure(b, n)
		})
	}
}
