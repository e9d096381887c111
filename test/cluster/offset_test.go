package cluster_test

import (
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

func TestAnAcknowledgedCommitIsReadAtOnceThroughEveryNode(t *testing.T) {
	c, group := sharedCluster(t), unique("billing")
	clients := []*harness.Client{c.Nodes[0].Dial(), c.Nodes[1].Dial(), c.Nodes[2].Dial()}
	topic := newTopic(clients[0], 1)
	for offset := range int64(30) {
		clients[offset%3].Commit(group, topic, 0, offset)
		for _, reader := range clients {
			require.Equal(t, offset, reader.Offset(group, topic, 0))
		}
	}
}

func TestOffsetsKeepAll64BitsUnderBothHeaders(t *testing.T) {
	client := sharedCluster(t).Followers()[0].Dial()
	topic, want := newTopic(client, 3), offsetRow{0: 1<<53 + 1, 1: math.MaxInt64, 2: 0}
	for _, encoding := range []remoting.Encoding{remoting.JSON, remoting.Binary} {
		group := unique("billing")
		for queue, offset := range want {
			commit, query := harness.CommitRequest(group, topic, int(queue), offset), harness.QueryRequest(group, topic, int(queue))
			commit.Encoding, query.Encoding = encoding, encoding
			client.Succeed(commit)
			reply := client.Succeed(query)
			require.Equal(t, encoding, reply.Encoding)
			require.Equal(t, strconv.FormatInt(offset, 10), reply.Fields.Get("offset"))
		}
		require.Equal(t, want, storedRow(t, client, group, topic))
	}
}

func TestMinusOneIsNotStoredButZeroAndLowerOffsetsAre(t *testing.T) {
	client, group := sharedCluster(t).Followers()[0].Dial(), unique("billing")
	topic := newTopic(client, 1)
	client.Commit(group, topic, 0, -1)
	require.Equal(t, remoting.QueryNotFound, client.Call(harness.QueryRequest(group, topic, 0)).Code)
	require.Nil(t, storedRow(t, client, group, topic))

	client.Commit(group, topic, 0, 40)
	client.Commit(group, topic, 0, -1)
	require.EqualValues(t, 40, client.Offset(group, topic, 0))
	client.Commit(group, topic, 0, 0)
	require.Zero(t, client.Offset(group, topic, 0))
}

func TestAQuerySeesTheOneWayCommitsSentBeforeIt(t *testing.T) {
	c := sharedCluster(t)
	topic := newTopic(c.Nodes[0].Dial(), 1)
	for _, node := range c.Nodes {
		client, group := node.Dial(), unique("billing")
		for round := range int64(12) {
			// The last often equals what is stored, yet must not be dropped as unchanged.
			last := round / 2
			for _, offset := range []int64{100, 200, last} {
				require.NoError(t, client.Conn.Send(harness.CommitRequest(group, topic, 0, offset)))
			}
			require.Equal(t, last, client.Offset(group, topic, 0), "through %s", node.ID)
		}
	}
}

func TestTheLogGrowsWithChangesAndNotWithRequests(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	node, row := c.Followers()[0], thousandQueues()
	client := node.Dial()
	client.CreateTopic("orders", len(row))
	entriesFor := func(work func()) int64 {
		before := appliedIndexOf(t, node)
		work()
		return appliedIndexOf(t, node) - before
	}
	require.Less(t, entriesFor(func() { commitRow(t, client, "billing", "orders", row) }), int64(len(row)/4), "commits share entries")

	member := newFakeConsumer("idle", "billing", "orders")
	idle := member.join(node)
	const rounds = 40
	// The slack is for an election or a change of route.
	require.Less(t, entriesFor(func() {
		commitRow(t, idle, "billing", "orders", row)
		for range rounds {
			idle.Succeed(member.heartbeat())
			idle.Call(pullRequest(remoting.PullMessage, "billing", "orders", row[0], row[0], time.Millisecond))
			idle.Commit("billing", "orders", 1, row[1])
		}
	}), int64(rounds/4), "an idle consumer writes nothing")

	awaitValue(t, 1, func() int64 {
		return entriesFor(func() { client.Succeed(cloneRequest("billing", unique("audit"), "", true)) })
	}, "a clone is one entry")
}

func thousandQueues() offsetRow {
	row := offsetRow{}
	for queue := range int32(1000) {
		row[queue] = 5000 + int64(queue)
	}
	return row
}

// appliedIndexOf counts every entry that was acknowledged before the call.
func appliedIndexOf(t *testing.T, node *harness.Node) (index int64) {
	t.Helper()
	node.Dial().Offset("any", "any", 0)
	var status struct {
		Nodes []struct{ AppliedIndex int64 }
	}
	require.NotZero(t, node.Get("/v1/cluster", &status))
	for _, member := range status.Nodes {
		index = max(index, member.AppliedIndex)
	}
	return index
}
