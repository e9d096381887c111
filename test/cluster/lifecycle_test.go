package cluster_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

func TestNodesStartedInAnyOrderFormOneCluster(t *testing.T) {
	t.Parallel()
	for name, order := range map[string][]int{"n1 last": {2, 1, 0}, "n1 second": {1, 0, 2}, "n1 first": {0, 2, 1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.NewCluster(t, 3)
			for i, index := range order {
				node := c.Nodes[index]
				node.Start()
				awaitValue(t, http.StatusOK, func() int { return node.Get("/healthz", nil) })
				if i == 0 {
					require.Equal(t, http.StatusServiceUnavailable, node.Get("/readyz", nil), "one of three is no cluster")
				}
			}
			c.Start()
			c.Nodes[order[2]].Dial().Commit("billing", "orders", 0, 40)
			ids := map[string]bool{}
			for _, node := range c.Nodes {
				require.EqualValues(t, 40, node.Dial().Offset("billing", "orders", 0))
				var status struct{ ID string }
				node.Get("/v1/cluster", &status)
				ids[status.ID] = true
			}
			require.Len(t, ids, 1)
			require.NotContains(t, ids, "")
		})
	}
}

func TestANodeWithNoFlagsIsAWorkingClusterOfOne(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 1)
	node, dir := c.Nodes[0], t.TempDir()
	start := func() *harness.Client {
		cmd := exec.Command(harness.Program("gantry-node"))
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "GANTRY_LISTEN="+node.Addr, "GANTRY_PEER_LISTEN="+node.PeerAddr, "GANTRY_HTTP_LISTEN="+node.HTTPAddr)
		node.Process = harness.StartProcess(t, cmd, filepath.Join(c.Dir, "n1.log"))
		node.AwaitReady()
		return node.Dial()
	}
	client := start()
	require.Equal(t, "n1", node.KnownLeader())
	client.CreateTopic("orders", 1)
	client.Commit("billing", "orders", 0, 40)
	require.Equal(t, []string{node.Addr}, routedAddresses(t, client, "orders"))
	require.Zero(t, node.Stop())
	require.DirExists(t, filepath.Join(dir, "gantry-data"))
	require.EqualValues(t, 40, start().Offset("billing", "orders", 0))
}

func TestSIGTERMHandsLeadershipOverAndExitsCleanly(t *testing.T) {
	t.Parallel()
	// Only n1 would call an election within the test's time, so any later leader was handed the job.
	c := harness.NewCluster(t, 3, "--election-timeout", "5m")
	first := c.Nodes[0]
	first.Flags = nil
	c.Start()
	require.Same(t, first, c.Leader())
	tool := c.Nodes[1].Dial()
	tool.CreateTopic("orders", 1)
	agreedRoute(t, c, "orders")
	held := startCall(t, newFakeConsumer("a", "billing", "orders").join(first), pullRequest(remoting.PullMessage, "billing", "orders", 40, 40, longHold))
	awaitValue(t, 40, func() int64 { return tool.Offset("billing", "orders", 0) })
	require.Equal(t, []string{"a"}, listedMembers(t, tool, "billing"))

	require.Zero(t, first.Stop())
	require.NotContains(t, routedAddresses(t, tool, "orders"), first.Addr)
	requirePullReply(t, held.reply(t), remoting.PullNotFound, 40)
	tool.Commit("billing", "orders", 0, 41)
	require.Equal(t, []string{"a"}, listedMembers(t, tool, "billing"), "its members get their grace period")

	// The last has nobody to hand over to.
	for _, node := range append(c.Followers(), c.Leader()) {
		require.Zero(t, node.Stop(), node.ID)
	}
}

func TestSIGTERMStopsANodeThatIsWaitingForItsPeers(t *testing.T) {
	t.Parallel()
	node := harness.NewCluster(t, 3).Nodes[1]
	node.Start()
	awaitValue(t, http.StatusOK, func() int { return node.Get("/healthz", nil) })
	require.Zero(t, node.Stop())
}
