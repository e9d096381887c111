package cluster_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

func TestStatusIsForwardedByANodeThatHoldsNoChannel(t *testing.T) {
	c, group := sharedCluster(t), unique("billing")
	a, b := newFakeConsumer("a", group, "orders").holding(0, 40), newFakeConsumer("b", group, "orders").holding(1, math.MaxInt64)
	a.join(c.Nodes[0])
	b.join(c.Nodes[1])
	reply := c.Nodes[2].Dial().Succeed(statusRequest(group, "orders", ""))
	require.Equal(t, map[string]queueOffsets{
		"a": {wireQueue("orders", 0): 40}, "b": {wireQueue("orders", 1): math.MaxInt64},
	}, statusTable(t, reply))
	require.Empty(t, reply.Remark)
	asked := a.got(remoting.GetClientConsumerStatus)
	require.Len(t, asked, 1)
	require.Equal(t, []string{group, "orders"}, []string{asked[0].Fields.Get("group"), asked[0].Fields.Get("topic")})
}

func TestStatusAsksAClientOnceHoweverManyConnectionsItHas(t *testing.T) {
	c, group := sharedCluster(t), unique("billing")
	member := newFakeConsumer("a", group, "orders").holding(0, 40)
	for _, node := range []int{0, 1, 1} {
		member.join(c.Nodes[node])
	}
	for i, node := range c.Nodes {
		require.Len(t, statusTable(t, node.Dial().Succeed(statusRequest(group, "orders", ""))), 1)
		require.Len(t, member.got(remoting.GetClientConsumerStatus), i+1)
	}
}

func TestStatusOfOneClientIDAsksNoOther(t *testing.T) {
	c, group := sharedCluster(t), unique("billing")
	other, tool := newFakeConsumer("ab", group, "orders").holding(1, 7), c.Nodes[2].Dial()
	newFakeConsumer("a", group, "orders").holding(0, 40).join(c.Nodes[0])
	other.join(c.Nodes[0])
	require.Equal(t, map[string]queueOffsets{"a": {wireQueue("orders", 0): 40}}, statusTable(t, tool.Succeed(statusRequest(group, "orders", "a"))))
	require.Empty(t, statusTable(t, tool.Succeed(statusRequest(group, "orders", "nobody"))))
	require.Empty(t, other.got(remoting.GetClientConsumerStatus))
}

func TestStatusOfAGroupWithoutMembersIsTheBrokersError(t *testing.T) {
	tool, offline := sharedCluster(t).Nodes[0].Dial(), unique("billing")
	tool.Succeed(bodyRequest(remoting.UpdateGroup, `{"groupName":%q}`, offline))
	for _, group := range []string{offline, unique("unknown")} {
		reply := tool.Call(statusRequest(group, "orders", ""))
		require.Equal(t, remoting.SystemError, reply.Code)
		require.Equal(t, "No Any Consumer online in the consumer group: ["+group+"]", reply.Remark)
	}
}

func TestAnOldClientFailsStatusOnlyWhenItIsAsked(t *testing.T) {
	c, group := sharedCluster(t), unique("billing")
	const v307Snapshot = 28
	old, oldest, tool := newFakeConsumer("old", group, "orders"), newFakeConsumer("first", group, "orders").holding(0, 1), c.Nodes[2].Dial()
	old.version, oldest.version = v307Snapshot-1, v307Snapshot
	old.join(c.Nodes[0])
	oldest.join(c.Nodes[1])
	for _, clientID := range []string{"", "old"} {
		requireRefusal(t, tool.Call(statusRequest(group, "orders", clientID)), remoting.SystemError, "the client does not support this feature")
	}
	require.Len(t, statusTable(t, tool.Succeed(statusRequest(group, "orders", "first"))), 1)
}

func TestStatusNamesSilentAndFailingClientsAndWaitsForThemTogether(t *testing.T) {
	c, group := sharedCluster(t), unique("billing")
	var missed []*fakeConsumer
	for i := range 21 {
		missed = append(missed, newFakeConsumer(fmt.Sprintf("missed-%02d", i), group, "orders"))
	}
	missed[0].answer = &remoting.Command{Code: remoting.SystemError, Remark: "out of order"}
	missed[1].answer = bodyRequest(remoting.Success, `{"messageQueueTable":`)
	for i, member := range missed {
		member.join(c.Nodes[i%3])
	}
	// It sorts last, and shares another node with silent clients.
	newFakeConsumer("prompt", group, "orders").holding(0, 40).join(c.Nodes[1])

	tool, start := c.Nodes[0].Dial(), time.Now()
	reply := tool.Succeed(statusRequest(group, "orders", ""))
	took := time.Since(start)
	require.Equal(t, map[string]queueOffsets{"prompt": {wireQueue("orders", 0): 40}}, statusTable(t, reply))
	for _, member := range missed {
		require.Contains(t, reply.Remark, member.id)
		require.Len(t, member.got(remoting.GetClientConsumerStatus), 1, member.id)
	}
	require.Contains(t, reply.Remark, "out of order")
	require.NotContains(t, reply.Remark, "prompt")

	// A busy machine may make any one try late, but a longer timeout makes them all.
	for tries := 1; took >= 3*time.Second; tries++ {
		require.Less(t, tries, 10, "the last took %s", took)
		start = time.Now()
		tool.Succeed(statusRequest(group, "orders", ""))
		took = time.Since(start)
	}
}

func TestStatusNamesAnUnreachableNodeAndReturnsTheRest(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	leader, followers := c.Leader(), c.Followers()
	lost, tool := followers[0], followers[1].Dial()
	newFakeConsumer("stranded", "billing", "orders").holding(0, 1).join(lost)
	twice := newFakeConsumer("twice", "billing", "orders").holding(1, 2)
	twice.join(lost)
	twice.join(leader)
	tool.CreateTopic("orders", 2)
	tool.Commit("billing", "orders", 0, 1)
	require.Len(t, listedMembers(t, tool, "billing"), 2)

	for _, fault := range []func(){lost.Freeze, lost.Kill} {
		fault()
		reply := tool.Succeed(statusRequest("billing", "orders", ""))
		require.Equal(t, map[string]queueOffsets{"twice": {wireQueue("orders", 1): 2}}, statusTable(t, reply), reply.Remark)
		require.Contains(t, reply.Remark, "unreachable nodes: "+lost.ID)
		require.Contains(t, reply.Remark, "stranded")
	}
	require.Contains(t, tool.Succeed(cloneRequest("billing", "audit", "", false)).Remark, "unreachable nodes: "+lost.ID)
	requireRefusal(t, tool.Call(statusRequest("audit", "orders", "")), remoting.SystemError, "unreachable nodes: "+lost.ID)

	status := leader.Ctl("group", "status", "billing")
	require.Equal(t, 5, status.Code)
	require.Contains(t, status.Stdout, "twice")
	require.Contains(t, status.Stderr, "client stranded")
	require.Contains(t, status.Stderr, "node "+lost.ID+" is unreachable")
	health := leader.Ctl("cluster", "status")
	require.Equal(t, 5, health.Code)
	require.Regexp(t, lost.ID+` +unreachable`, health.Stdout)
}

func TestRunningInfoIsForwardedAndComesBackUnchanged(t *testing.T) {
	c, group := sharedCluster(t), unique("billing")
	member, tool := newFakeConsumer("a", group, "orders"), c.Nodes[2].Dial()
	member.answer = bodyRequest(remoting.Success, `{"mqTable":{{"queueId":0}:{}}, "novel":1}`)
	member.join(c.Nodes[0])
	ask := func(id string) *remoting.Command {
		return harness.Request(remoting.GetConsumerRunningInfo, "consumerGroup", group, "clientId", id, "jstackEnable", false)
	}
	require.Equal(t, member.answer.Body, tool.Succeed(ask("a")).Body)
	requireRefusal(t, tool.Call(ask("b")), remoting.SystemError, "not online")
}
