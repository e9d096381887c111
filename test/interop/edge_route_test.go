//go:build interop

package interop

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

const updateNameServerConfig remoting.Code = 318

func routeOf(t *testing.T, addr, topic string) (route body.Route) {
	t.Helper()
	require.NoError(t, fastjson.Unmarshal(succeed(t, addr, request(remoting.GetRoute, "topic", topic)).Body, &route))
	return route
}

func (d *deployment) servesTheLastRealRoute(t *testing.T) {
	const order = "broker-a:2;broker-b:1"
	f := d.newFeed(t, "retiring", brokerA, brokerB)
	succeed(t, d.nameServer, request(remoting.PutKVConfig, "namespace", "ORDER_TOPIC_CONFIG", "key", f.topic, "value", order))
	ordering := request(updateNameServerConfig)
	ordering.Body = []byte("orderMessageEnable=true")
	succeed(t, d.nameServer, ordering)
	var want body.Route
	await(t, "one node has seen the write permission go", func() bool { // The broker may register again meanwhile.
		succeed(t, d.nameServer, request(remoting.WipeWritePerm, "brokerName", brokerA))
		want = routeOf(t, d.cluster.Nodes[0].Addr, f.topic)
		return slices.Contains(want.Queues, body.Queues{Broker: brokerA, Perm: 4, ReadQueues: queuesPerBroker, WriteQueues: queuesPerBroker})
	})
	require.Equal(t, order, want.OrderConfig)

	d.registry.Kill()
	for _, n := range d.cluster.Nodes {
		got := routeOf(t, n.Addr, f.topic)
		require.ElementsMatch(t, want.Queues, got.Queues, n.ID)
		require.Equal(t, order, got.OrderConfig, n.ID)
	}
	succeed(t, routeOf(t, d.cluster.Nodes[2].Addr, f.topic).Brokers[0].Addresses[0], sendRequest(f.topic, 0))
}
