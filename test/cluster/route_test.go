package cluster_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// agreedRoute waits until the running nodes all route a topic to exactly themselves,
// in one order.
func agreedRoute(t *testing.T, c *harness.Cluster, topic string) (route []string) {
	t.Helper()
	var running []string
	var clients []*harness.Client
	for _, node := range c.Nodes {
		if node.Running() {
			running, clients = append(running, node.Addr), append(clients, node.Dial())
		}
	}
	slices.Sort(running)
	awaitValue(t, running, func() []string {
		route = routedAddresses(t, clients[0], topic)
		for _, client := range clients[1:] {
			if !slices.Equal(route, routedAddresses(t, client, topic)) {
				return nil
			}
		}
		return slices.Sorted(slices.Values(route))
	})
	return route
}

func nodeAtAddress(c *harness.Cluster, address string) *harness.Node {
	return c.Nodes[slices.IndexFunc(c.Nodes, func(n *harness.Node) bool { return n.Addr == address })]
}

func TestClusterInfoNamesTheBrokerThatRoutesDo(t *testing.T) {
	c := sharedCluster(t)
	topic := newTopic(c.Nodes[0].Dial(), 1)
	agreedRoute(t, c, topic)
	for _, node := range c.Nodes {
		client := node.Dial()
		info := bodyOf[struct {
			Brokers  map[string]wireBroker `json:"brokerAddrTable"`
			Clusters map[string][]string   `json:"clusterAddrTable"`
		}](t, client.Succeed(harness.Request(remoting.GetClusterInfo)))
		require.Equal(t, map[string][]string{"DefaultCluster": {"broker-a"}}, info.Clusters)
		require.Equal(t, map[string]wireBroker{"broker-a": routeOf(t, client, topic).Brokers[0]}, info.Brokers)
	}
}

func TestIDZeroMovesOnlyWhenItsNodeDies(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	c.Nodes[0].Dial().CreateTopic("orders", 1)
	first := agreedRoute(t, c, "orders")
	nodeAtAddress(c, first[0]).Kill()
	second := agreedRoute(t, c, "orders")
	c.Start()
	require.Equal(t, second[0], agreedRoute(t, c, "orders")[0], "a node that returns does not take id 0 back")
	nodeAtAddress(c, second[1]).Kill()
	require.Equal(t, second[0], agreedRoute(t, c, "orders")[0])
}

func TestABalancerIsTheOnlyAddressInRoutes(t *testing.T) {
	t.Parallel()
	balancer := harness.FreeAddress(t)
	client := harness.StartCluster(t, 1, "--balancer", balancer).Nodes[0].Dial()
	require.Equal(t, []string{balancer}, routedAddresses(t, client, newTopic(client, 1)))
}
