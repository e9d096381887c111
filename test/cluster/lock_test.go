package cluster_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/test/harness"
)

func lockRequest(code remoting.Code, clientID, group string, queues ...int32) *remoting.Command {
	var set []string
	for _, queue := range queues {
		set = append(set, fmt.Sprintf(`{"brokerName":"broker-a","queueId":%d,"topic":"orders"}`, queue))
	}
	return bodyRequest(code, `{"clientId":%q,"consumerGroup":%q,"mqSet":[%s]}`, clientID, group, strings.Join(set, ","))
}

func grantedQueues(t *testing.T, reply *remoting.Command) (queues []int32) {
	t.Helper()
	require.Equal(t, remoting.Success, reply.Code, reply.Remark)
	for _, queue := range bodyOf[struct {
		Granted []body.MessageQueue `json:"lockOKMQSet"`
	}](t, reply).Granted {
		queues = append(queues, queue.QueueID)
	}
	return queues
}

func TestClientsThatRaceThroughDifferentNodesNeverShareALock(t *testing.T) {
	c, group := sharedCluster(t), unique("billing")
	var racing []pendingCall
	for _, node := range c.Nodes {
		racing = append(racing, startCall(t, node.Dial(), lockRequest(remoting.LockQueues, node.ID, group, 0, 1, 2)))
	}
	var granted []int32
	for _, call := range racing {
		granted = append(granted, grantedQueues(t, call.reply(t))...)
	}
	require.ElementsMatch(t, []int32{0, 1, 2}, granted)
	require.Len(t, grantedQueues(t, c.Nodes[0].Dial().Call(lockRequest(remoting.LockQueues, "x", unique("audit"), 0))), 1, "locks are per group")
}

func TestALockOutlivesTheLeaderAndOnlyItsHolderReleasesIt(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	lock := func(through *harness.Client, clientID string, queues ...int32) []int32 {
		return grantedQueues(t, through.Call(lockRequest(remoting.LockQueues, clientID, "billing", queues...)))
	}
	leader, followers := c.Leader(), c.Followers()
	require.Equal(t, []int32{0, 1}, lock(leader.Dial(), "a", 0, 1))
	leader.Kill()

	a, b := followers[0].Dial(), followers[1].Dial()
	require.Equal(t, []int32{2}, lock(b, "b", 0, 1, 2))
	require.Equal(t, []int32{0, 1}, lock(a, "a", 0, 1, 2), "the holder renews through another node")
	b.Succeed(lockRequest(remoting.UnlockQueues, "b", "billing", 0))
	a.Succeed(lockRequest(remoting.UnlockQueues, "a", "billing", 1))
	require.Equal(t, []int32{1}, lock(b, "b", 0, 1))
}
