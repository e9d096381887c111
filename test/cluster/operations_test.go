package cluster_test

import (
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/test/harness"
)

// startNewcomer starts an empty node that names a running cluster's peers.
func startNewcomer(c *harness.Cluster, id, peers string) *harness.Node {
	node := c.NewNode(id)
	node.Peers = peers + "," + id + "=" + node.PeerAddr
	node.Start()
	node.AwaitLog("may not vote until it is added")
	return node
}

func wipe(t *testing.T, node *harness.Node) {
	t.Helper()
	node.Kill()
	require.NoError(t, os.RemoveAll(node.DataDir))
}

func TestAMemberIsAddedFromASnapshotAndTheLeaderRemovedUnderLoad(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, "--snapshot-entries", "16")
	via := c.Followers()[0]
	load := startSteadyLoad(t, via)
	c.Leader().AwaitLog("compacting logs")

	requireExit(t, via.Ctl("member", "add", "n4", harness.FreeAddress(t)), 1, "start it first")
	requireExit(t, via.Ctl("member", "add", via.ID, via.PeerAddr), 1, "is a member already")
	requireExit(t, via.Ctl("member", "remove", "n9"), 1, `"n9" is not a member`)
	n4 := startNewcomer(c, "n4", via.Peers)
	var added api.Membership
	via.Ctl("member", "add", "n4", n4.PeerAddr, "-o", "json").Decode(&added)
	require.Equal(t, api.Membership{ID: "n4", State: api.MemberVoter}, added)
	n4.AwaitReady()
	require.Contains(t, n4.Log(), "Installed remote snapshot")

	require.Equal(t, "n4 is the leader.\n", via.Ctl("cluster", "move-leader", "n4").OK())
	via.Ctl("member", "remove", "n4").OK()
	require.Zero(t, n4.ExitCode())
	require.Contains(t, n4.Log(), "no longer a member")
	load.finish(c)
	awaitHealthy(t, via, "n1", "n2", "n3")
	require.NotContains(t, agreedRoute(t, c, newTopic(via.Dial(), 1)), n4.Addr)
}

func TestAWipedNodeWaitsUntilItIsReplacedUnderLoad(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	via, lost := c.Followers()[0], c.Leader()
	load := startSteadyLoad(t, via)
	requireExit(t, via.Ctl("member", "replace", lost.ID), 1, "nothing to replace")

	wipe(t, lost)
	lost.Start()
	lost.AwaitLog("gantryctl member replace " + lost.ID)
	require.Equal(t, http.StatusServiceUnavailable, lost.Get("/readyz", nil))
	via.Ctl("member", "replace", lost.ID).OK()
	load.finish(c)
	awaitHealthy(t, via, "n1", "n2", "n3")
}

func TestADeadNodeIsReplacedAtAnotherAddressUnderLoad(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	via, dead := c.Nodes[0], c.Nodes[2]
	load := startSteadyLoad(t, via)
	dead.Kill()
	fresh := c.NewNode("n3")
	fresh.DataDir, fresh.Peers = t.TempDir(), "n1="+via.PeerAddr+",n3="+fresh.PeerAddr
	fresh.Start()
	fresh.AwaitLog("may not vote until it is added")
	via.Ctl("member", "replace", "n3", "--peer-address", fresh.PeerAddr).OK()

	dead.Start()
	require.Zero(t, dead.ExitCode(), "the node that was replaced must not run on")
	load.finish(c)
	awaitHealthy(t, via, "n1", "n2", "n3")
}

func TestWipedNodesNeitherFoundASecondClusterNorElectAStaleLeader(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	survivor := c.Nodes[0]
	survivor.Dial().Commit("billing", "orders", 0, 42)
	survivor.Dial().Offset("billing", "orders", 0)
	survivor.Kill()
	for _, node := range c.Nodes[1:] {
		wipe(t, node)
	}
	for _, node := range c.Nodes[1:] {
		node.Start()
	}
	for _, node := range c.Nodes[1:] {
		awaitValue(t, 3, func() int { return node.Ctl("topic", "list").Code })
		node.AwaitLog("waiting for n1")
	}
	survivor.Start()
	for _, node := range c.Nodes[1:] {
		node.AwaitLog("may not vote until it is added")
	}
	survivor.AwaitLog("has not joined a cluster")
	require.Empty(t, survivor.KnownLeader())

	requireExit(t, harness.Ctl(t, "cluster", "recover", "--data-dir", survivor.DataDir, "--yes"), 1, "another process is using it")
	survivor.Kill()
	requireExit(t, harness.Ctl(t, "cluster", "recover", "--data-dir", survivor.DataDir), 2, "--yes")
	var before, after api.Recovery
	harness.Ctl(t, "cluster", "recover", "--data-dir", survivor.DataDir, "--dry-run", "-o", "json").Decode(&before)
	harness.Ctl(t, "cluster", "recover", "--data-dir", survivor.DataDir, "--yes", "-o", "json").Decode(&after)
	require.NotEqual(t, before.Cluster, after.Cluster)
	require.Equal(t, api.Recovery{Node: "n1", PeerAddress: survivor.PeerAddr, Cluster: after.Cluster, Term: before.Term, Index: before.Index, Applied: true}, after)

	survivor.Start()
	survivor.AwaitReady()
	load := startSteadyLoad(t, survivor)
	for _, node := range c.Nodes[1:] {
		survivor.Ctl("member", "add", node.ID, node.PeerAddr).OK()
		require.EqualValues(t, 42, node.Dial().Offset("billing", "orders", 0))
	}
	load.finish(c)
	awaitHealthy(t, survivor, "n1", "n2", "n3")
}

func TestADrainedNodeLeavesTheRouteServesOnAndThenExits(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	drained, others := c.Leader(), c.Followers()
	via := others[0]
	load, topic := startSteadyLoad(t, via), newTopic(via.Dial(), 1)

	via.Ctl("member", "drain", drained.ID, "--wait", "1h").OK()
	require.NotEqual(t, drained.ID, c.Leader().ID)
	require.ElementsMatch(t, []string{others[0].Addr, others[1].Addr}, routedAddresses(t, via.Dial(), topic))
	require.Equal(t, http.StatusServiceUnavailable, drained.Get("/readyz", nil))
	drained.Dial().Commit("late", topic, 0, 1)
	requireExit(t, via.Ctl("cluster", "move-leader", drained.ID), 1, "cannot lead")
	requireExit(t, via.Ctl("member", "drain", others[1].ID), 1, "would lose the quorum")
	requireExit(t, via.Ctl("member", "remove", others[1].ID), 1, "would lose the quorum")

	via.Ctl("member", "drain", drained.ID, "--wait", "0s").OK()
	require.Zero(t, drained.ExitCode())
	requireExit(t, via.Ctl("member", "remove", others[1].ID), 1, "would lose the quorum")
	require.Equal(t, 5, via.Ctl("cluster", "status").Code)

	drained.Start()
	drained.AwaitReady()
	load.finish(c)
	require.Contains(t, routedAddresses(t, via.Dial(), topic), drained.Addr)
}

func TestALoneNodeMayMoveAndThenGrow(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1)
	n1 := c.Nodes[0]
	requireExit(t, n1.Ctl("member", "remove", "n1"), 1, "only voter")
	require.Zero(t, n1.Stop())
	n1.PeerAddr = harness.FreeAddress(t)
	n1.Peers = "n1=" + n1.PeerAddr
	c.Start()
	load := startSteadyLoad(t, n1)
	n1.Ctl("member", "add", "n2", startNewcomer(c, "n2", n1.Peers).PeerAddr).OK()
	load.finish(c)
	awaitHealthy(t, n1, "n1", "n2")
}
