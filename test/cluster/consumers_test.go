package cluster_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

func TestEveryNodeListsEachMemberOnceUntilItLeaves(t *testing.T) {
	c, group := sharedCluster(t), unique("billing")
	a := newFakeConsumer("a", group, "orders")
	var views []*harness.Client
	for _, node := range c.Nodes {
		views = append(views, a.join(node))
	}
	everyNodeLists := func(ids ...string) {
		t.Helper()
		for _, view := range views {
			awaitValue(t, ids, func() []string { return listedMembers(t, view, group) })
		}
	}
	polite, abrupt := newFakeConsumer("b", group, "orders").join(c.Nodes[1]), newFakeConsumer("c", group, "orders").join(c.Nodes[2])
	everyNodeLists("a", "b", "c")
	polite.Succeed(harness.Request(remoting.UnregisterClient, "clientID", "b", "consumerGroup", group))
	everyNodeLists("a", "c")
	abrupt.Conn.Close()
	everyNodeLists("a")

	for _, view := range views {
		view.Succeed(harness.Request(remoting.UnregisterClient, "clientID", "a", "consumerGroup", group))
	}
	everyNodeLists()
	require.Equal(t, remoting.ConsumerNotOnline, views[0].Call(harness.Request(remoting.GetConsumerConnections, "consumerGroup", group)).Code)
}

func TestMembersAreToldOfChangesOnOtherNodesAndThenSeeThem(t *testing.T) {
	c, group := sharedCluster(t), unique("billing")
	watcher := newFakeConsumer("a", group, "orders")
	view, seen := watcher.join(c.Nodes[0]), 0
	awaitNotice := func(ids ...string) {
		t.Helper()
		awaitValue(t, seen+1, func() int { return len(watcher.got(remoting.NotifyConsumersChanged)) })
		seen++
		require.Equal(t, ids, listedMembers(t, view, group))
	}
	awaitNotice("a")
	other := newFakeConsumer("b", group, "orders")
	connection := other.join(c.Nodes[1])
	awaitNotice("a", "b")
	connection.Succeed(newFakeConsumer("b", group, "orders", "refunds").heartbeat())
	awaitNotice("a", "b")
	connection.Conn.Close()
	awaitNotice("a")

	notice := watcher.got(remoting.NotifyConsumersChanged)[0]
	require.True(t, notice.Oneway)
	require.Equal(t, group, notice.Fields.Get("consumerGroup"))
}

func TestAHeartbeatCreatesTheGroupAndItsRetryTopic(t *testing.T) {
	c, fresh, configured := sharedCluster(t), unique("billing"), unique("audit")
	tool := c.Nodes[2].Dial()
	tool.Succeed(bodyRequest(remoting.UpdateGroup, `{"groupName":%q,"retryQueueNums":3}`, configured))
	for group, queues := range map[string]int{fresh: 1, configured: 3} {
		retries := "%RETRY%" + group
		require.Equal(t, remoting.TopicNotExist, tool.Call(routeRequest(retries)).Code)
		newFakeConsumer("a", group, "orders", retries).join(c.Nodes[0])
		awaitValue(t, remoting.Success, func() remoting.Code { return tool.Call(routeRequest(retries)).Code })
		require.Equal(t, queues, routeOf(t, tool, retries).Queues[0].Read)
		require.Contains(t, listedTopics(t, tool), retries)
		require.Contains(t, listedGroups(t, tool), group)
	}
}

func TestToolsFindAClonedGroupThroughItsRetryTopic(t *testing.T) {
	s := newCloneScene(t)
	s.tool.Succeed(cloneRequest(s.source, s.target, "", true))
	routeOf(t, s.Nodes[1].Dial(), "%RETRY%"+s.target)
}

func TestConnectionsOnAllNodesAreListedInWordsThatJavaKnows(t *testing.T) {
	c, group := sharedCluster(t), unique("billing")
	newFakeConsumer("a", group, "orders").join(c.Nodes[0])
	odd := bodyRequest(remoting.Heartbeat, `{"clientID":"0dd","novel":[1],"consumerDataSet":[{"groupName":%q,"consumeType":"DREAMILY",`+
		`"messageModel":"CLUSTERING","consumeFromWhere":"YONDER","subscriptionDataSet":[{"topic":"refunds","subString":"*"}]}]}`, group)
	odd.Language = "ZIG"
	c.Nodes[1].Dial().Succeed(odd)

	type connection struct {
		ClientID string `json:"clientId"`
		Language string `json:"language"`
	}
	got := bodyOf[struct {
		Connections   []connection              `json:"connectionSet"`
		ConsumeType   string                    `json:"consumeType"`
		FromWhere     string                    `json:"consumeFromWhere"`
		Subscriptions map[string]map[string]any `json:"subscriptionTable"`
	}](t, c.Nodes[2].Dial().Succeed(harness.Request(remoting.GetConsumerConnections, "consumerGroup", group)))
	require.ElementsMatch(t, []connection{{"0dd", "OTHER"}, {"a", "JAVA"}}, got.Connections)
	require.Equal(t, "CONSUME_PASSIVELY", got.ConsumeType)
	require.Equal(t, "CONSUME_FROM_LAST_OFFSET", got.FromWhere)
	require.Len(t, got.Subscriptions, 2)
}

func TestAMemberOutlivesItsNodeAndLeavesNormallyOnceItIsBack(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	stranded, tool := newFakeConsumer("a", "billing", "orders"), c.Nodes[1].Dial()
	tool.CreateTopic("orders", 1)
	stranded.join(c.Nodes[0])
	for _, node := range c.Nodes[1:] {
		require.Equal(t, []string{"a"}, listedMembers(t, node.Dial(), "billing"))
	}
	c.Nodes[0].Kill()
	awaitValue(t, 2, func() int { return len(routedAddresses(t, tool, "orders")) })
	c.Start()
	for _, node := range c.Nodes {
		require.Equal(t, []string{"a"}, listedMembers(t, node.Dial(), "billing"), "on %s", node.ID)
	}

	connection := stranded.join(c.Nodes[0])
	for _, node := range c.Nodes {
		require.Equal(t, []string{"a"}, listedMembers(t, node.Dial(), "billing"), "on %s", node.ID)
	}
	connection.Conn.Close()
	awaitValue(t, nil, func() []string { return listedMembers(t, tool, "billing") })
}

func TestAMemberIsGoneOnlyOnceItsLastCommitsAreStored(t *testing.T) {
	c := sharedCluster(t)
	group, watcher := unique("billing"), c.Leader().Dial()
	for round := range int64(20) {
		member := newFakeConsumer("leaver", group, "orders").join(c.Followers()[0])
		const commits = 300
		for i := range int64(commits) {
			require.NoError(t, member.Conn.Send(harness.CommitRequest(group, "orders", 0, round*commits+i+1)))
		}
		if round%2 == 0 {
			member.Succeed(harness.Request(remoting.UnregisterClient, "clientID", "leaver", "consumerGroup", group))
		}
		member.Conn.Close()
		awaitValue(t, nil, func() []string { return listedMembers(t, watcher, group) })
		require.Equal(t, (round+1)*commits, watcher.Offset(group, "orders", 0), "the next owner would start too early")
	}
}
