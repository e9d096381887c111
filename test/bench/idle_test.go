//go:build bench

package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/bench/internal/load"
	"github.com/gantrymq/gantry/test/harness"
)

const (
	idleConsumers   = 10_000
	membersPerGroup = 10
	// settleTime lets a node's periodic work, and the news of members, run its course.
	settleTime = 2 * time.Second
)

// BenchmarkIdleConsumers measures nodes without clients, and what members that only send heartbeats add.
func BenchmarkIdleConsumers(b *testing.B) {
	r := newRow(b, "Memory of the fullest node, with idle consumers")
	idle := r.series("no clients", "MiB")
	measure := func(name string, consumers int, nodesOf func(consumer int) []int) (added float64) {
		b.Run(name, func(b *testing.B) {
			gantry := harness.StartCluster(b, 3)
			time.Sleep(settleTime)
			before := peakMiB(b, gantry)
			joinIdle(b, gantry, consumers, nodesOf)
			added = peakMiB(b, gantry) - before
			idle.add(before)
			b.ReportMetric(added, "MiB-added")
			r.series(name+" add", "MiB").add(added)
		})
		return added
	}
	first := func(int) []int { return []int{0} }
	few := measure("1,000 on one node", idleConsumers/growth, first)
	crowded := measure("10,000 on one node", idleConsumers, first)
	measure("10,000 over three nodes", idleConsumers, func(consumer int) []int { return []int{consumer % 3} })
	// Real clients do this. More would not fit the usual limit on one process's open files.
	measure("6,000 on all three nodes", 6000, func(int) []int { return []int{0, 1, 2} })
	r.atMost("no clients, MiB", idle.median(), 40)
	r.atMost("10,000 on one node add, MiB", crowded, 300)
	if few > 0 {
		r.atMost("10,000, times 1,000", crowded/few, growth)
	}
}

// joinIdle sends two heartbeats on each connection, and checks that a node lists every member.
func joinIdle(b *testing.B, gantry *harness.Cluster, consumers int, nodesOf func(consumer int) []int) {
	b.Helper()
	groupOf := func(consumer int) string { return fmt.Sprintf("idle-service-%04d", consumer/membersPerGroup) }
	var beats []func() error
	for consumer := range consumers {
		beat := heartbeatOf(b, consumer, groupOf(consumer), "order-events", "payment-events")
		for _, node := range nodesOf(consumer) {
			client := gantry.Nodes[node].Dial(func(notice *remoting.Request) { notice.Drop() })
			beats = append(beats, func() error {
				reply, err := client.Conn.Call(b.Context(), beat)
				if err != nil {
					return err
				}
				return load.Succeeded(reply)
			})
		}
	}
	var beating errgroup.Group
	beating.SetLimit(slotsEach)
	for _, beat := range slices.Concat(beats, beats) {
		beating.Go(beat)
	}
	require.NoError(b, beating.Wait())
	time.Sleep(settleTime)
	tool := gantry.Nodes[2].Dial()
	for consumer := 0; consumer < consumers; consumer += membersPerGroup {
		var list body.ConsumerList
		reply := tool.Succeed(harness.Request(remoting.GetConsumerList, "consumerGroup", groupOf(consumer)))
		require.NoError(b, fastjson.Unmarshal(reply.Body, &list))
		require.Len(b, list.ClientIDs, membersPerGroup)
	}
}

// heartbeatOf returns that of a Java push consumer.
func heartbeatOf(b *testing.B, consumer int, group string, topics ...string) *remoting.Command {
	b.Helper()
	joined := body.Consumer{Group: group, ConsumeMode: body.ConsumeMode{
		ConsumeType: "CONSUME_PASSIVELY", MessageModel: "CLUSTERING", FromWhere: "CONSUME_FROM_LAST_OFFSET",
	}}
	for _, topic := range append(topics, fsm.RetryTopic(group)) {
		joined.Subscriptions = append(joined.Subscriptions, body.Subscription{Topic: topic, ExpressionType: "TAG", Expression: "*", Version: 1})
	}
	return &remoting.Command{Code: remoting.Heartbeat, Body: marshal(b, body.Heartbeat{
		ClientID:  fmt.Sprintf("10.0.%d.%d@4711#1234567890123456", consumer/256, consumer%256),
		Consumers: []body.Consumer{joined}, Producers: []body.Producer{{Group: "CLIENT_INNER_PRODUCER"}},
	})}
}
