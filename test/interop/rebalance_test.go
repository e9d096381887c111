//go:build interop

package interop

import (
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

func TestEachQueueHasOneOwnerWhenMembersReachEveryNode(t *testing.T) {
	t.Parallel()
	g := startTarget(t)
	checkOwnership(t, g, func(*testing.T, int) string { return g.nameServer })
}

func TestEachQueueHasOneOwnerWhenMembersAreOnDifferentNodes(t *testing.T) {
	t.Parallel()
	g := startTarget(t)
	checkOwnership(t, g, func(t *testing.T, member int) string {
		t.Helper()
		node := g.brokers()[member%len(g.brokers())]
		return startTap(t, []string{g.nameServer}, []string{node}).nameServer
	})
}

func TestEachQueueHasOneOwnerBehindABalancer(t *testing.T) {
	t.Parallel()
	balancer := harness.FreeAddress(t)
	g := startGantry(t, "--balancer", balancer)
	var turn atomic.Int64
	relay(t, balancer,
		func() []string { return g.brokers()[turn.Add(1)%3:] },
		func(client, server net.Conn) {
			both(func() { _, _ = io.Copy(server, client) }, func() { _, _ = io.Copy(client, server) })
		})
	require.Contains(t, string(succeed(t, balancer, request(remoting.GetClusterInfo)).Body),
		`"brokerAddrs":{"0":"`+balancer+`"}`)
	checkOwnership(t, g, func(*testing.T, int) string { return balancer })
}

// checkOwnership makes a group of each kind, with a member from every library and header encoding.
func checkOwnership(t *testing.T, g *target, nameServer func(t *testing.T, member int) string) {
	t.Helper()
	all := []int{0, 1, 2, 3, 4, 5, 6, 7}
	g.createTopic(t, orders, len(all))

	for _, k := range []kind{push, litePull, orderly, broadcasting} {
		t.Run(string(k), func(t *testing.T) {
			t.Parallel()
			var members []client
			settled := func(c *assert.CollectT) {
				var owned []int
				for _, m := range members {
					queues := m.queues(c)
					require.NotEmpty(c, queues, "%s has no queue", m.instance)
					if k == broadcasting {
						require.Equal(c, all, queues, "queues of %s", m.instance)
					}
					owned = append(owned, queues...)
				}
				if k != broadcasting {
					slices.Sort(owned)
					require.Equal(c, all, owned)
				}
			}
			for i, library := range allEncodings {
				// Go joins last and leaves first: an orderly Go consumer that
				// loses a queue keeps its lock for the rest of the 60 s lease.
				if library == golang {
					eventually(t, settled)
				}
				members = append(members, startClient(t, library, k, nameServer(t, i), string(k)))
			}
			eventually(t, settled)

			for range 2 {
				members[len(members)-1].stop(t)
				members = members[:len(members)-1]
				eventually(t, settled)
			}
		})
	}
}
