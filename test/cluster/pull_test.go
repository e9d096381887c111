package cluster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// longHold outlasts whatever a test does meanwhile.
const longHold = 25 * time.Second

func TestAnEmptyPullIsHeldAndEndsWithTheOffsetItAskedFor(t *testing.T) {
	client, group := sharedCluster(t).Followers()[0].Dial(), unique("billing")
	topic := newTopic(client, 1)
	const hold = 200 * time.Millisecond
	for _, code := range []remoting.Code{remoting.PullMessage, remoting.LitePullMessage} {
		start := time.Now()
		requirePullReply(t, client.Call(pullRequest(code, group, topic, 77, -1, hold)), remoting.PullNotFound, 77)
		require.GreaterOrEqual(t, time.Since(start), hold, "a client would pull again at once")
		requirePullReply(t, client.Call(pullRequest(code, group, topic, 78, -1, 0)), remoting.PullNotFound, 78)
	}
	require.Nil(t, storedRow(t, client, group, topic), "the commit bit was clear")
}

func TestAPullCommitsWhenItArrivesAndNotWhenItEnds(t *testing.T) {
	c, group := sharedCluster(t), unique("billing")
	client, other := c.Nodes[0].Dial(), c.Nodes[1].Dial()
	topic := newTopic(client, 1)
	stored := func() int64 { return other.Offset(group, topic, 0) }
	held := startCall(t, client, pullRequest(remoting.PullMessage, group, topic, 50, 40, longHold))
	awaitValue(t, 40, stored)

	brief := startCall(t, client, pullRequest(remoting.PullMessage, group, topic, 50, 45, 300*time.Millisecond))
	awaitValue(t, 45, stored)
	client.Commit(group, topic, 0, 50)
	requirePullReply(t, brief.reply(t), remoting.PullNotFound, 50)
	require.EqualValues(t, 50, client.Offset(group, topic, 0))
	require.Empty(t, held, "the first pull delayed nothing, and is still held")
}

func TestAQueueSpansZeroToTheHighestOffsetEverStored(t *testing.T) {
	client, group := sharedCluster(t).Followers()[0].Dial(), unique("billing")
	topic := newTopic(client, 1)
	ask := func(code remoting.Code, fields ...any) string {
		return client.Succeed(harness.Request(code, append(fields, "topic", topic, "queueId", 0)...)).Fields.Get("offset")
	}
	require.Equal(t, "0", ask(remoting.GetMaxOffset))
	client.Commit(group, topic, 0, 90)
	client.Commit(group, topic, 0, 10)
	require.Equal(t, "90", ask(remoting.GetMaxOffset))
	require.Equal(t, "0", ask(remoting.GetMinOffset))
	require.Equal(t, "0", ask(remoting.SearchOffsetByTimestamp, "timestamp", 1))
	require.Equal(t, "90", ask(remoting.SearchOffsetByTimestamp, "timestamp", time.Now().Add(time.Hour).UnixMilli()))
}

func TestARefusedPullCommitsNothing(t *testing.T) {
	client, group := sharedCluster(t).Followers()[0].Dial(), unique("billing")
	topic := unique("orders")
	pull := pullRequest(remoting.PullMessage, group, topic, 5, 5, 0)
	requireRefusal(t, client.Call(pull), remoting.TopicNotExist, topic)
	client.Succeed(harness.Request(remoting.UpdateTopic, "topic", topic, "readQueueNums", 1, "writeQueueNums", 1, "perm", 2))
	requireRefusal(t, client.Call(pull), remoting.NoPermission, topic)
	client.CreateTopic(topic, 1)
	client.Succeed(bodyRequest(remoting.UpdateGroup, `{"groupName":%q,"consumeEnable":false}`, group))
	client.Offset(group, topic, 0) // A pull reads the local state, which this brings up to date.
	requireRefusal(t, client.Call(pull), remoting.NoPermission, group)
	require.Nil(t, storedRow(t, client, group, topic))
}
