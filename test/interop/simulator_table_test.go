//go:build interop

package interop

import (
	"net/netip"
	"testing"

	"github.com/gantrymq/gantry/remoting"
)

// Requests that Gantry never makes.
const (
	wipeWritePermCode      remoting.Code = 205
	cleanExpiredQueuesCode remoting.Code = 306
	addWritePermCode       remoting.Code = 327
	updateStaticTopicCode  remoting.Code = 513
	unassignedCode         remoting.Code = 9876
)

func (b *twinBroker) playStatus(t *testing.T) {
	c := b.dial(t, b.broker)
	c.settle(request(remoting.GetBrokerRuntimeInfo)) // 4.9 fails it until it has taken its first statistics.
	c.ask(request(remoting.GetBrokerConfig), request(remoting.GetAllTopicConfig),
		request(remoting.GetAllGroupConfig), request(remoting.GetAllConsumerOffset), request(remoting.GetAllRequestModes),
		request(remoting.GetSystemTopicsFromBroker), request(unassignedCode),
		request(remoting.GetBrokerStatsData, "statsName", "GROUP_CK_NUMS", "statsKey", "T@g"))

	actual := netip.MustParseAddrPort(b.actual.Addr)
	vip := b.dial(t, twinServer{netip.AddrPortFrom(actual.Addr(), actual.Port()-2).String(), b.simulated.VIPAddr()})
	vip.ask(topicRequest("OverVIP", 1), request(remoting.GetBrokerConfig))
	vip.send("OverVIP", 0, "vip")
	vip.ask(pullAt("TOOLS_CONSUMER", "OverVIP", 0, 0))
}

func (b *twinBroker) playTopics(t *testing.T) {
	c := b.dial(t, b.broker)
	for _, write := range []*remoting.Command{
		topicRequest("Plain", 2),
		topicRequest("Plain", 2),
		withFields(topicRequest("Plain", 2), "readQueueNums", 5, "perm", 4, "order", true, "topicSysFlag", 1, "topicFilterType", "MULTI_TAG"),
		withFields(topicRequest("Typed", 1), "attributes", "+message.type=FIFO,+queue.type=SimpleCQ"),
		topicRequest("Typed", 3),
		withFields(topicRequest("Typed", 3), "attributes", "+queue.type=SimpleCQ"),
		withFields(topicRequest("Typed", 3), "attributes", "-message.type"),
		withFields(topicRequest("Typed", 3), "attributes", "-message.type"),
		withFields(topicRequest("Typed", 3), "attributes", "message.type=FIFO"),
		topicRequest("no spaces", 1), topicRequest("TBW102", 1), topicRequest(brokerName, 1), topicRequest("rmq_sys_x", 1),
		withBody(request(remoting.UpdateTopicList), object{"topicConfigList": []object{{"topicName": "Listed", "readQueueNums": 2, "writeQueueNums": 2}}}),
		sendRequest("Missing", 9),
		withFields(sendRequest("NoModel", 0), "defaultTopic", "Plain"),
		request(remoting.DeleteTopicInBroker, "topic", "Typed"),
		request(remoting.DeleteTopicInBroker, "topic", "Typed"),
		request(remoting.DeleteTopicInBroker, "topic", "TBW102"),
	} {
		c.change(remoting.GetAllTopicConfig, write)
	}
	c.ask(request(remoting.GetTopicConfig, "topic", "Plain"), request(remoting.GetTopicConfig, "topic", "Typed"),
		request(remoting.GetTopicStats, "topic", "Plain"), request(remoting.GetTopicStats, "topic", "Typed"))
}

func (b *twinBroker) playGroups(t *testing.T) {
	c := b.dial(t, b.broker)
	c.ask(topicRequest("ForGroups", 1))
	for _, write := range []*remoting.Command{
		groupRequest("plain"),
		withBody(request(remoting.UpdateGroup), object{
			"groupName": "tuned", "consumeEnable": false, "retryQueueNums": 3, "retryMaxTimes": 2, "consumeMessageOrderly": true, "consumeTimeoutMinute": 3,
		}),
		pullAt("tuned", "ForGroups", 0, 0),
		groupRequest("no spaces"),
		withBody(request(remoting.UpdateGroupList), object{"groupConfigList": []object{{"groupName": "listed"}}}),
		// Some of these create the group that they name.
		request(remoting.GetGroupConfig, "group", "by-reading"),
		pullAt("by-pulling", "Absent", 0, 0),
		commitRequest("by-committing", "ForGroups", 0, 1),
		queryRequest("by-querying", "ForGroups", 0),
		request(remoting.UnregisterClient, "clientID", "c", "consumerGroup", "by-leaving"),
		request(remoting.DeleteGroup, "groupName", "tuned"),
		request(remoting.DeleteGroup, "groupName", "tuned"),
	} {
		c.change(remoting.GetAllGroupConfig, write)
	}
}

func routeRequest(topic string) *remoting.Command { return request(remoting.GetRoute, "topic", topic) }

func (b *twinBroker) playRoutes(t *testing.T) {
	const topic = "Routed"
	c, names := b.dial(t, b.broker), b.dial(t, b.nameServer)
	names.ask(request(remoting.GetClusterInfo), routeRequest(topic), routeRequest("TBW102"))
	c.ask(withFields(topicRequest(topic, 2), "readQueueNums", 3))
	names.settle(routeRequest(topic))

	order := func(code remoting.Code) *remoting.Command {
		return request(code, "namespace", "ORDER_TOPIC_CONFIG", "key", topic, "value", brokerName+":2")
	}
	names.ask(order(remoting.GetKVConfig), order(remoting.GetKVList), order(remoting.PutKVConfig), order(remoting.GetKVConfig), order(remoting.GetKVList),
		routeRequest(topic), order(remoting.DeleteKVConfig), routeRequest(topic))

	c.ask(request(remoting.DeleteTopicInBroker, "topic", topic))
	names.ask(routeRequest(topic), request(remoting.DeleteTopicInNameServer, "topic", topic, "clusterName", "other"), routeRequest(topic),
		request(remoting.DeleteTopicInNameServer, "topic", topic, "clusterName", "DefaultCluster"), routeRequest(topic))

	c.ask(topicRequest(topic, 1))
	names.settle(routeRequest(topic))
	names.ask(request(remoting.GetTopicList), request(wipeWritePermCode, "brokerName", brokerName), routeRequest(topic),
		request(addWritePermCode, "brokerName", brokerName), routeRequest(topic))
}

func (b *twinBroker) playDeletes(t *testing.T) {
	const topic, group = "Deleted", "bereaved"
	c := b.dial(t, b.broker)
	c.ask(topicRequest(topic, 1), groupRequest(group))
	c.send(topic, 0, "old0", "old1")
	c.ask(commitRequest(group, topic, 0, 2), request(remoting.DeleteTopicInBroker, "topic", topic), request(remoting.GetAllConsumerOffset))
	c.survey(topic, 0, 0)
	c.ask(topicRequest(topic, 1))
	c.send(topic, 0, "new0")
	c.survey(topic, 0, 0, 1, 2)
	c.ask(queryRequest(group, topic, 0))
	for _, flag := range []string{"neither", "removeOffset", "cleanOffset"} {
		c.ask(groupRequest(group), commitRequest(group, topic, 0, 1), request(remoting.DeleteGroup, "groupName", group, flag, true), request(remoting.GetAllConsumerOffset))
	}
}

func (b *twinBroker) playStaticTopics(t *testing.T) {
	const topic, group = "Static", "mapped"
	c, create := b.dial(t, b.broker), topicRequest(topic, 1)
	create.Code = updateStaticTopicCode
	c.ask(withBody(create, object{
		"topic": topic, "scope": "__global__", "totalQueues": 1, "bname": brokerName, "epoch": 1, "hostedQueues": map[int][]object{0: {{
			"gen": 0, "queueId": 0, "bname": brokerName, "logicOffset": 1000, "startOffset": 0, "endOffset": -1, "timeOfStart": -1, "timeOfEnd": -1,
		}}},
	}))
	if b.release == v4 {
		return // It has refused, as has the simulator.
	}
	b.dial(t, b.nameServer).settle(routeRequest(topic))
	c.ask(groupRequest(group), request(remoting.GetAllTopicConfig), request(remoting.GetTopicConfig, "topic", topic, "lo", true))
	c.send(topic, 0, "static0", "static1", "static2")
	c.survey(topic, 0, 0, 1000, 1002, 1003, 1009)
	stats := request(remoting.GetConsumeStats, "consumerGroup", group, "topic", topic)
	c.ask(stats, queueRequest(remoting.GetMaxOffset, topic, 0, "lo", false), queueRequest(remoting.GetMaxOffset, topic, 1), pullAt(group, topic, 0, 1, "lo", false),
		queueRequest(remoting.SearchOffsetByTimestamp, topic, 0, "timestamp", "<time static1>"))
	for _, write := range []*remoting.Command{
		commitRequest(group, topic, 0, 1002),
		withFields(commitRequest(group, topic, 0, 1), "lo", false),
		commitRequest(group, topic, 0, 2),
		pullAt(group, topic, 0, 1002, "sysFlag", 5, "commitOffset", 1002),
		resetOf(group, topic, -1, "queueId", 0, "offset", 1001),
		resetOf(group, topic, -1, "queueId", 0, "offset", 1),
		pullAt(group, topic, 0, 1002),
	} {
		c.ask(write, request(remoting.GetAllConsumerOffset), queryRequest(group, topic, 0), withFields(queryRequest(group, topic, 0), "lo", false), stats)
	}
}
