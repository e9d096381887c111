//go:build interop

package interop

import (
	"testing"

	"github.com/gantrymq/gantry/remoting"
)

func (b *twinBroker) playOffsets(t *testing.T) {
	const topic, group = "Offsets", "committers"
	c := b.dial(t, b.broker)
	c.ask(topicRequest(topic, 3), groupRequest(group))
	c.send(topic, 0, "o0", "o1", "o2")
	c.ask(withFields(queryRequest(group, topic, 0), "setZeroIfNotFound", false))
	clone := func(target string, more ...any) *remoting.Command {
		return withFields(request(remoting.CloneGroupOffset, "srcGroup", group, "destGroup", target, "offline", true), more...)
	}
	for _, write := range []*remoting.Command{
		commitRequest(group, topic, 0, 2), commitRequest(group, topic, 0, 1), commitRequest(group, topic, 1, 99), commitRequest(group, topic, 7, 1),
		commitRequest(group, topic, 0, -5), commitRequest(group, "Absent", 0, 1), commitRequest("absent", topic, 0, 1),
		pullAt(group, topic, 0, 2, "sysFlag", 5, "commitOffset", 2), pullAt(group, topic, 0, 9, "sysFlag", 5, "commitOffset", 9),
		pullAt(group, topic, 0, 0, "commitOffset", 1),
		commitRequest("by-reading", topic, 2, 1), clone("by-reading", "topic", topic), clone("nothing"),
	} {
		c.ask(write, request(remoting.GetAllConsumerOffset), queryRequest(group, topic, 0), request(remoting.GetConsumeStats, "consumerGroup", group),
			request(remoting.GetConsumeTimeSpan, "group", group, "topic", topic))
	}
	c.ask(request(remoting.GetTopicConsumers, "topic", topic), request(remoting.GetConsumeStats, "consumerGroup", "absent", "topic", topic))
}

func heartbeatOf(client, group, topic string) *remoting.Command {
	return withBody(request(remoting.Heartbeat), object{"clientID": client, "producerDataSet": []object{{"groupName": group}}, "consumerDataSet": []object{{
		"groupName": group, "consumeType": "CONSUME_PASSIVELY", "messageModel": "CLUSTERING", "consumeFromWhere": "CONSUME_FROM_FIRST_OFFSET",
		"subscriptionDataSet": []object{{"topic": topic, "subString": "*", "subVersion": 5, "expressionType": "TAG"}},
	}}})
}

func (b *twinBroker) playMembers(t *testing.T) {
	const topic, group = "Members", "members"
	c, first, second := b.dial(t, b.broker), b.dial(t, b.broker), b.dial(t, b.broker)
	list := request(remoting.GetConsumerList, "consumerGroup", group)
	toClient := func(code remoting.Code) *remoting.Command {
		return request(code, "consumerGroup", group, "clientId", "first", "jstackEnable", false, "msgId", "<id m>", "AccessKey", "admin", "Signature", "signed")
	}
	reads := []*remoting.Command{
		list, request(remoting.GetConsumerConnections, "consumerGroup", group), request(remoting.GetProducerConnections, "producerGroup", group),
		request(remoting.GetTopicConsumers, "topic", topic), request(remoting.GetSubscription, "group", group, "topic", topic),
		request(remoting.GetConsumerStatus, "group", group, "topic", topic), request(remoting.GetConsumerStatus, "group", group, "topic", topic, "clientAddr", "second"),
		toClient(remoting.GetConsumerRunningInfo), toClient(remoting.ConsumeMessageDirectly),
		pullAt(group, topic, 0, 0, "sysFlag", 0, "subVersion", 5), pullAt(group, topic, 0, 0, "sysFlag", 0, "subVersion", 6), pullAt(group, "Offsets", 0, 0, "sysFlag", 0),
	}
	c.ask(topicRequest(topic, 2))
	c.send(topic, 0, "m")
	c.ask(reads...)
	first.ask(heartbeatOf("first", group, topic))
	second.ask(heartbeatOf("second", group, topic))
	first.pushed(remoting.NotifyConsumersChanged)
	c.ask(append(reads, request(remoting.GetAllTopicConfig), request(remoting.GetAllGroupConfig))...)
	first.pushed(remoting.GetClientConsumerStatus)
	first.pushed(remoting.GetConsumerRunningInfo)
	first.pushed(remoting.ConsumeMessageDirectly)

	c.ask(lockRequest(remoting.LockQueues, "first", group, topic, 0), lockRequest(remoting.LockQueues, "second", group, topic, 0, 1),
		lockRequest(remoting.UnlockQueues, "second", group, topic, 0), lockRequest(remoting.LockQueues, "second", group, topic, 0),
		lockRequest(remoting.UnlockQueues, "first", group, topic, 0), lockRequest(remoting.LockQueues, "second", group, topic, 0))

	leave := request(remoting.UnregisterClient, "clientID", "second", "consumerGroup", group, "producerGroup", group)
	c.ask(leave, list) // A member is its connection, so another cannot remove it.
	second.ask(leave, list)
	first.close()
	await(t, "both brokers have seen the close", func() bool {
		replies := c.exchange(list)
		return replies[onReal].Code != remoting.Success && replies[onSimulator].Code != remoting.Success
	})
	c.ask(reads...)
	c.ask(pullAt(group, topic, 0, 0), request(remoting.GetSubscription, "group", group, "topic", topic))
}

func resetOf(group, topic string, timestamp any, more ...any) *remoting.Command {
	return withFields(request(remoting.ResetOffset, "group", group, "topic", topic, "timestamp", timestamp, "isForce", true), more...)
}

// playResets suits a broker that resets on the server, and one that tells the clients.
func (b *twinBroker) playResets(t *testing.T) {
	const topic, group = "Resets", "rewound"
	c, member := b.dial(t, b.broker), b.dial(t, b.broker)
	c.ask(topicRequest(topic, 2), groupRequest(group))
	c.send(topic, 0, "r0", "r1", "r2")
	offsets := request(remoting.GetAllConsumerOffset)
	c.ask(resetOf(group, "Absent", 0), resetOf("absent", topic, 0), resetOf(group, topic, 0), offsets,
		pullAt(group, topic, 0, 3), pullAt(group, topic, 1, 0), commitRequest(group, topic, 0, 3), commitRequest(group, topic, 1, 0), resetOf(group, topic, 0), offsets)
	member.ask(heartbeatOf("member", group, topic))
	for _, reset := range []*remoting.Command{
		resetOf(group, topic, "<time r1>"), resetOf(group, topic, -1), resetOf(group, topic, -1, "isForce", false),
		resetOf(group, topic, -1, "queueId", 0, "offset", 1), resetOf(group, topic, -1, "queueId", 0, "offset", 4), resetOf(group, topic, -1, "queueId", 0, "offset", 5),
		resetOf(group, topic, "<time r2>", "queueId", 0),
	} {
		c.ask(reset, offsets, commitRequest(group, topic, 0, 3), offsets, queryRequest(group, topic, 0),
			pullAt(group, topic, 0, 3, "sysFlag", 5, "commitOffset", 2), offsets, pullAt(group, topic, 0, 2))
		if b.actual.Setting(t, "useServerSideResetOffset") != "true" {
			member.pushed(remoting.ResetClientOffset)
		}
	}
}
