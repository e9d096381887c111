package cluster_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// configTable is a reply to 21 or 201, which are standard JSON.
type configTable struct {
	Version json.RawMessage            `json:"dataVersion"`
	Topics  map[string]json.RawMessage `json:"topicConfigTable"`
	Groups  map[string]json.RawMessage `json:"subscriptionGroupTable"`
}

func configTableOf(t *testing.T, reply *remoting.Command) (table configTable) {
	t.Helper()
	require.NoError(t, json.Unmarshal(reply.Body, &table))
	return table
}

func listedGroups(t *testing.T, client *harness.Client) map[string]json.RawMessage {
	t.Helper()
	return configTableOf(t, client.Succeed(harness.Request(remoting.GetAllGroupConfig))).Groups
}

func TestATopicIsCreatedListedAndDeletedThroughDifferentNodes(t *testing.T) {
	c, topic, group := sharedCluster(t), unique("orders"), unique("billing")
	first, second, third := c.Nodes[0].Dial(), c.Nodes[1].Dial(), c.Nodes[2].Dial()
	first.Succeed(harness.Request(remoting.UpdateTopic, "topic", topic, "readQueueNums", 4, "writeQueueNums", 2, "perm", 4))
	queues := routeOf(t, second, topic).Queues[0]
	require.Equal(t, []any{"broker-a", 4, 2, 4}, []any{queues.Broker, queues.Read, queues.Write, queues.Perm})
	require.Contains(t, listedTopics(t, third), topic)
	first.Commit(group, topic, 0, 40)

	second.Succeed(harness.Request(remoting.DeleteTopicInBroker, "topic", topic))
	for _, nameServer := range []*harness.Client{first, second, third} {
		require.Equal(t, remoting.TopicNotExist, nameServer.Call(routeRequest(topic)).Code)
		nameServer.Succeed(harness.Request(remoting.DeleteTopicInNameServer, "topic", topic))
	}
	require.NotContains(t, listedTopics(t, third), topic)
	require.Nil(t, storedRow(t, third, group, topic), "a new topic of that name would skip messages")
}

func TestDeletingARouteKeepsTheOffsets(t *testing.T) {
	client, group := sharedCluster(t).Followers()[0].Dial(), unique("billing")
	topic := newTopic(client, 1)
	client.Commit(group, topic, 0, 40)
	client.Succeed(harness.Request(remoting.DeleteTopicInNameServer, "topic", topic))
	require.Equal(t, remoting.TopicNotExist, client.Call(routeRequest(topic)).Code)
	require.EqualValues(t, 40, client.Offset(group, topic, 0))
}

func TestDeletingAGroupKeepsItsOffsetsUnlessEitherFlagIsSet(t *testing.T) {
	c := sharedCluster(t)
	client, other := c.Nodes[0].Dial(), c.Nodes[1].Dial()
	for flag, want := range map[string]int64{"neither": 40, "removeOffset": -1, "cleanOffset": -1} {
		group := unique("billing")
		client.Succeed(bodyRequest(remoting.UpdateGroup, `{"groupName":%q}`, group))
		client.Commit(group, "orders", 0, 40)
		require.Contains(t, listedGroups(t, other), group)
		for range 2 {
			other.Succeed(harness.Request(remoting.DeleteGroup, "groupName", group, flag, true))
		}
		require.NotContains(t, listedGroups(t, client), group)
		require.Equal(t, want, client.Offset(group, "orders", 0), flag)
	}
}

func TestTopicAttributesSurviveUpdatesThatDoNotMentionThem(t *testing.T) {
	c, topic := sharedCluster(t), unique("orders")
	client, other := c.Nodes[0].Dial(), c.Nodes[1].Dial()
	update := func(attributes string) *remoting.Command {
		return harness.Request(remoting.UpdateTopic, "topic", topic, "readQueueNums", 4, "writeQueueNums", 2, "perm", 6,
			"topicFilterType", "MULTI_TAG", "topicSysFlag", 1, "order", true, "attributes", attributes)
	}
	client.Succeed(update("+message.type=FIFO,+queue.type=BatchCQ,+reserve.time=5"))
	client.Succeed(update(""))
	client.Succeed(update("-reserve.time"))
	for _, refused := range []string{"+queue.type=SimpleCQ", "+colour=red", "+message.type=ODD", "-reserve.time", "message.type"} {
		requireRefusal(t, client.Call(update(refused)), remoting.SystemError, "attributes")
	}
	want := fmt.Sprintf(`{"topicName":%q,"readQueueNums":4,"writeQueueNums":2,"perm":6,"topicFilterType":"MULTI_TAG",
		"topicSysFlag":1,"order":true,"attributes":{"message.type":"FIFO","queue.type":"BatchCQ"}}`, topic)
	require.JSONEq(t, want, string(other.Succeed(harness.Request(remoting.GetTopicConfig, "topic", topic)).Body))
	require.JSONEq(t, want, string(configTableOf(t, other.Succeed(harness.Request(remoting.GetAllTopicConfig))).Topics[topic]))
}

func TestEveryGroupSettingIsKeptWhole(t *testing.T) {
	c, group := sharedCluster(t), unique("billing")
	const settings = `{"groupName":%q,"consumeEnable":false,"consumeFromMinEnable":false,"consumeBroadcastEnable":false,
		"consumeMessageOrderly":true,"retryQueueNums":2,"retryMaxTimes":0,"brokerId":3,"whichBrokerWhenConsumeSlowly":0,
		"notifyConsumerIdsChangedEnable":false,"groupSysFlag":4,"consumeTimeoutMinute":5,
		"groupRetryPolicy":{"type":"EXPONENTIAL","exponentialRetryPolicy":{"initial":0,"max":7,"multiplier":8},"customizedRetryPolicy":{"next":[9,10]}},
		"subscriptionDataSet":[{"topic":"orders","expressionType":"SQL92","expression":"a > 1","version":11}],
		"attributes":{"%spriority.factor":"12"}}`
	c.Nodes[0].Dial().Succeed(bodyRequest(remoting.UpdateGroup, settings, group, "+"))
	newFakeConsumer("a", group, "orders").join(c.Nodes[1])
	tool, want := c.Nodes[2].Dial(), fmt.Sprintf(settings, group, "")
	require.JSONEq(t, want, string(listedGroups(t, tool)[group]))
	require.JSONEq(t, want, string(tool.Succeed(harness.Request(remoting.GetGroupConfig, "group", group)).Body))
}

// pagedListing describes the two tables that the 5.5 tool reads in pages.
type pagedListing struct {
	put, list           remoting.Code
	listKey, nameKey    string
	seqKey, max, totals string
}

func (p pagedListing) add(tool *harness.Client, first, end int) {
	var rows []string
	for i := first; i < end; i++ {
		rows = append(rows, fmt.Sprintf(`{%q:"row-%05d"}`, p.nameKey, i))
	}
	tool.Succeed(bodyRequest(p.put, `{%q:[%s]}`, p.listKey, strings.Join(rows, ",")))
}

// read pages as the tool does, which stops when it is one row short of the total.
func (p pagedListing) read(t *testing.T, tool *harness.Client, afterFirstPage func()) []string {
	t.Helper()
	rows, version := map[string]json.RawMessage{}, ""
	for {
		reply := tool.Succeed(harness.Request(p.list, p.seqKey, len(rows), p.max, 2000, "dataVersion", version))
		page := configTableOf(t, reply)
		require.LessOrEqual(t, len(page.Topics)+len(page.Groups), 2001)
		require.NotZero(t, len(page.Topics)+len(page.Groups))
		maps.Copy(rows, page.Topics)
		maps.Copy(rows, page.Groups)
		total, err := strconv.Atoi(reply.Fields.Get(p.totals))
		require.NoError(t, err)
		previous := version
		version = string(page.Version)
		switch {
		case previous != "" && previous != version:
			clear(rows)
		case len(rows) >= total-1:
			return slices.Sorted(maps.Keys(rows))
		case previous == "":
			afterFirstPage()
		}
	}
}

func TestPagedListingsLoseNoRow(t *testing.T) {
	t.Parallel()
	tool := harness.StartCluster(t, 1).Nodes[0].Dial()
	for _, p := range []pagedListing{
		{remoting.UpdateTopicList, remoting.GetAllTopicConfig, "topicConfigList", "topicName", "topicSeq", "maxTopicNum", "totalTopicNum"},
		{remoting.UpdateGroupList, remoting.GetAllGroupConfig, "groupConfigList", "groupName", "groupSeq", "maxGroupNum", "totalGroupNum"},
	} {
		stored := 0
		for _, size := range []int{2000, 2001, 2002, 4001} {
			p.add(tool, stored, size)
			stored = size
			require.Len(t, p.read(t, tool, func() {}), size)
		}
		require.Len(t, p.read(t, tool, func() { p.add(tool, -1, 0) }), stored+1, "a row that sorts first came between two pages")
	}
}

func TestAReplyTooLargeForAFrameIsAClearError(t *testing.T) {
	t.Parallel()
	tool := harness.StartCluster(t, 1).Nodes[0].Dial()
	for i := range 32 {
		tool.Succeed(bodyRequest(remoting.UpdateGroup, `{"groupName":"g%d","subscriptionDataSet":[{"topic":"orders","expression":"%s"}]}`,
			i, strings.Repeat("x", remoting.MaxFrameSize/32)))
	}
	reply := tool.Call(harness.Request(remoting.GetAllGroupConfig))
	requireRefusal(t, reply, remoting.SystemError, "too large")
	require.Contains(t, reply.Remark, strconv.Itoa(remoting.MaxFrameSize))
	page := tool.Succeed(harness.Request(remoting.GetAllGroupConfig, "groupSeq", 0, "maxGroupNum", 1))
	require.Len(t, configTableOf(t, page).Groups, 1, "the connection still works")
}
