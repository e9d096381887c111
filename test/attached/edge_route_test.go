package attached_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/simulator"
)

func TestTheLastRealRouteOutlivesTheNameServers(t *testing.T) {
	t.Parallel()
	s := scene.New(t, scene.Config{Topics: map[string]int32{"orders": 2, "unasked": 3}})
	nameServer := s.Simulator.NameServers()[0]
	swept := nameServer.Intercept(simulator.Rule{
		Code: remoting.GetRoute, Action: simulator.HoldReply, Match: func(c simulator.Call) bool { return c.Topic() == "unasked" }, Skip: len(s.Nodes) - 1,
	})
	s.Start()
	s.Await("the nodes to read a route that no client has asked for", func() bool {
		select {
		case <-swept.Caught():
			return true
		default:
			return false
		}
	})
	swept.Release()
	for _, n := range s.Nodes {
		require.EqualValues(t, 6, routeFrom(t, n, "orders").Queues[0].Perm)
	}
	nameServer.WipeWritePerm(scene.DefaultBroker)
	nameServer.SetOrderConfig("orders", "broker-a:1")
	last := routeFrom(t, s.Nodes[0], "orders")
	require.EqualValues(t, 4, last.Queues[0].Perm)

	nameServer.Stop()
	s.Nodes[2].Kill()
	s.Start()
	for _, n := range s.Nodes {
		route := routeFrom(t, n, "orders")
		require.Equal(t, last.Queues, route.Queues, n.ID)
		require.Equal(t, "broker-a:1", route.OrderConfig, n.ID)
		require.EqualValues(t, 3, routeFrom(t, n, "unasked").Queues[0].ReadQueues, n.ID)
		require.Equal(t, remoting.SystemBusy, n.Dial().Call(harness.Request(remoting.GetRoute, "topic", "unknown")).Code)
	}

	s.Nodes[0].Kill()
	scene.AwaitValue(t, 2, func() int { return len(routeFrom(t, s.Nodes[1], "orders").Brokers[0].Addresses) }, "routes still follow the nodes")
	require.Equal(t, last.Queues, routeFrom(t, s.Nodes[1], "orders").Queues)
}
