//go:build interop

package interop

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/harness/rocketmq"
)

const (
	clusterName = rocketmq.ClusterName
	brokerName  = "broker-a"
)

var againstRocketMQ = flag.Bool("rocketmq", false,
	"run the tests that a real broker should also pass against RocketMQ 5.5.0, to check the tests themselves")

// target is what tools and clients are pointed at: Gantry or the real servers.
type target struct {
	nameServer, broker string           // for Gantry, both are one follower
	cluster            *harness.Cluster // nil for the real servers
}

// startTarget starts Gantry, unless -rocketmq asks for the real servers.
func startTarget(t *testing.T, flags ...string) *target {
	t.Helper()
	if *againstRocketMQ {
		return startRocketMQ(t, v5)
	}
	return startGantry(t, flags...)
}

func startGantry(t *testing.T, flags ...string) *target {
	t.Helper()
	warmUp(t)
	cluster := harness.StartCluster(t, 3, flags...)
	if !slices.Contains(flags, "--balancer") {
		await(t, "every node is in the route", func() bool {
			info := string(succeed(t, cluster.Leader().Addr, request(remoting.GetClusterInfo)).Body)
			return !slices.ContainsFunc(cluster.Nodes, func(n *harness.Node) bool { return !strings.Contains(info, n.Addr) })
		})
	}
	follower := cluster.Followers()[0].Addr
	return &target{nameServer: follower, broker: follower, cluster: cluster}
}

// brokers returns every address that serves broker requests, starting with g.broker.
func (g *target) brokers() []string {
	addrs := []string{g.broker}
	if g.cluster != nil {
		for _, n := range g.cluster.Nodes {
			if n.Addr != g.broker {
				addrs = append(addrs, n.Addr)
			}
		}
	}
	return addrs
}

// otherBroker returns an address other than g.broker, where there is one.
func (g *target) otherBroker(i int) string {
	others := g.brokers()[1:]
	if len(others) == 0 {
		return g.broker
	}
	return others[i%len(others)]
}

// createTopic returns once the topic has a route, without which a Go consumer does not start.
func (g *target) createTopic(t *testing.T, topic string, queues int) {
	t.Helper()
	succeed(t, g.broker, topicRequest(topic, queues))
	await(t, topic+" has a route", func() bool {
		return callOnce(t, g.nameServer, request(remoting.GetRoute, "topic", topic)).Code == remoting.Success
	})
}

// createGroup creates a group that has consumed topic up to the given offsets, by queue.
func (g *target) createGroup(t *testing.T, group, topic string, offsets ...int64) {
	t.Helper()
	succeed(t, g.broker, groupRequest(group))
	g.createTopic(t, "%RETRY%"+group, 1)
	for queue, offset := range offsets {
		succeed(t, g.broker, commitRequest(group, topic, queue, offset))
	}
}

// offsets returns a group's stored offsets by queue. It reads the whole table
// (43), because a query (14) would tell the server that a reset has been seen.
func (g *target) offsets(t *testing.T, group, topic string) map[int]int64 {
	t.Helper()
	var dump struct{ OffsetTable map[string]map[int]int64 }
	require.NoError(t, fastjson.Unmarshal(succeed(t, g.broker, request(remoting.GetAllConsumerOffset)).Body, &dump))
	return dump.OffsetTable[topic+"@"+group]
}

// members returns the client ids that g.broker lists for a group.
func (g *target) members(t *testing.T, group string) []string {
	t.Helper()
	var list struct{ ConsumerIDList []string }
	if reply := callOnce(t, g.broker, request(remoting.GetConsumerList, "consumerGroup", group)); reply.Code == remoting.Success {
		require.NoError(t, fastjson.Unmarshal(reply.Body, &list))
	}
	return list.ConsumerIDList
}
