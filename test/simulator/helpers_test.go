package simulator_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/simulator"
)

// These tests cover the faults and the timers. Those in test/interop cover the replies.

const (
	topic = "Orders"
	group = "billing"
)

// start returns a cluster with two name servers, and its broker name with the topic and the group.
func start(t *testing.T, cfg simulator.BrokerConfig) (*simulator.Cluster, *simulator.Broker) {
	t.Helper()
	cfg.Name = "broker-a"
	c := simulator.Start(t, simulator.Config{NameServers: 2, Brokers: []simulator.BrokerConfig{cfg}})
	b := c.Broker(cfg.Name)
	c.CreateTopic(topic, 2)
	b.Master().PutGroup(fsm.NewGroupConfig(group))
	for _, slave := range b.Slaves() {
		slave.SyncMetadata()
	}
	return c, b
}

func commit(offset int64) *remoting.Command { return harness.CommitRequest(group, topic, 0, offset) }

func longPoll(offset int64) *remoting.Command {
	return harness.Request(remoting.PullMessage, "consumerGroup", group, "topic", topic, "queueId", 0, "queueOffset", offset,
		"maxMsgNums", 32, "sysFlag", 6, "subscription", "*", "suspendTimeoutMillis", 600_000)
}

// pending is the reply to a request, or nil once its connection has ended.
type pending chan *remoting.Command

func begin(c *harness.Client, request *remoting.Command) pending {
	p := make(pending, 1)
	c.Conn.Go(request, harness.Patience, func(reply *remoting.Command, _ error) { p <- reply })
	return p
}

// passed returns once the server has taken all that was sent before, and its replies have come.
func passed(c *harness.Client) { c.Succeed(harness.Request(remoting.GetBrokerRuntimeInfo)) }

func awaitClosed(t *testing.T, c *harness.Client) {
	t.Helper()
	ctx, cancel := context.WithTimeout(c.Conn.Context(), harness.Patience)
	defer cancel()
	<-ctx.Done()
	require.Error(t, c.Conn.Context().Err(), "the connection is still open")
}

func bodies(r *simulator.Replica) (bodies []string) {
	for _, m := range r.Messages(topic, 0) {
		bodies = append(bodies, m.Body)
	}
	return bodies
}

func listedMaster(n *simulator.NameServer) string {
	if route, found := n.Route(topic); found {
		return route.Brokers[0].Addresses[0]
	}
	return ""
}
