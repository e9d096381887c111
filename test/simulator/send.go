package simulator

import (
	"cmp"
	"math/rand/v2"
	"strings"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
)

// Send stores messages without a producer. It returns nil unless the replica runs, is not
// frozen, believes that it is the master, and has that queue.
func (r *Replica) Send(topic string, queue int32, bodies ...string) []Message {
	defer r.cluster.lock()()
	if !r.awake() || !r.leads || queue < 0 || queue >= r.topics.configs[topic].Queues() {
		return nil
	}
	var messages []Message
	for _, body := range bodies {
		messages = append(messages, Message{Topic: topic, Queue: queue, Body: body, BornMillis: r.nowMillis(), BornHost: r.Addr()})
	}
	r.put(messages)
	return messages
}

// put stores messages, and fills in where and when.
func (r *Replica) put(messages []Message) {
	now := r.nowMillis()
	for i, m := range messages {
		m.StoreMillis, m.StoreHost = now, r.Addr()
		r.store.put(&m)
		messages[i] = m
	}
	r.wakePulls()
	r.broker.replicate()
}

// sendFields are the fields of a send, in the order of their one-letter names.
var sendFields = []string{
	"producerGroup", "topic", "defaultTopic", "defaultTopicQueueNums", "queueId", "sysFlag", "bornTimestamp", "flag",
	"properties", "reconsumeTimes", "unitMode", "maxReconsumeTimes", "batch",
}

// spelledOut returns a send in the form of code 10.
func (c Call) spelledOut() Call {
	if c.Code == remoting.SendMessage {
		return c
	}
	long := c
	long.Code, long.Fields = remoting.SendMessage, nil
	for i, name := range sendFields {
		long.Fields = append(long.Fields, field(name, c.Fields.Get(string(rune('a'+i)))))
	}
	return long
}

// send ignores a topic's write permission, as brokers do. Only routes keep producers away.
func (r *Replica) send(x *exchange) *remoting.Command {
	if !r.leads && r.version == V5 {
		return rejected()
	}
	call := x.spelledOut()
	key := call.queue()
	if refused := r.checkName("topic", key.topic); refused != nil {
		return refused
	}
	topic, found := r.topicForSend(call)
	if !found {
		return refusal(remoting.TopicNotExist, "topic[%s] not exist, apply first please!", key.topic)
	}
	base, refused := r.logicalBase(&exchange{Call: call})
	switch {
	case refused != nil:
		return refused
	case key.id >= topic.Queues():
		return refusal(r.invalid(), "request queueId[%d] is illegal", key.id)
	case !r.leads:
		return refusal(remoting.ServiceNotAvailable, "service not available now")
	case key.id < 0:
		key.id = rand.Int32N(max(1, topic.WriteQueues))
	}
	sent := Message{
		Topic: key.topic, Queue: key.id, Body: string(x.Body), Properties: call.Fields.Get("properties"),
		BornMillis: call.number("bornTimestamp"), BornHost: x.conn.RemoteAddr().String(),
		Flag: int32(call.number("flag")), SysFlag: int32(call.number("sysFlag")), ReconsumeTimes: int32(call.number("reconsumeTimes")),
	}
	if refused := r.screenRetry(call, &sent); refused != nil {
		return refused
	}
	messages := r.unpack(sent, call.flag("batch"))
	if messages == nil {
		return refusal(messageIllegal, "the message is illegal")
	}
	r.put(messages)
	var ids []string
	for _, m := range messages {
		ids = append(ids, m.ID())
	}
	reply := success(field("msgId", strings.Join(ids, ",")), field("queueId", key.id), field("queueOffset", base+messages[0].Offset),
		field("MSG_REGION", region), field("TRACE_ON", true))
	if id := sent.Property("UNIQ_KEY"); id != "" && r.version == V5 {
		reply.Fields = append(reply.Fields, field("transactionId", id))
	}
	return reply
}

// screenRetry takes all of a retry topic's name after the prefix for a group, even in a POP
// retry topic. It diverts a message that is out of attempts to that group's dead letters.
func (r *Replica) screenRetry(call Call, m *Message) *remoting.Command {
	name, retry := strings.CutPrefix(m.Topic, fsm.RetryTopic(""))
	if !retry {
		return nil
	}
	group, found := r.findGroup(name)
	if !found {
		return refusal(remoting.GroupNotExist, "subscription group not exist, %s", name)
	}
	count, limit := int64(m.ReconsumeTimes), call.numberOr("maxReconsumeTimes", int64(group.RetryMaxTimes))
	if byVersion(r.version, count >= limit, count > limit || r.holdsLock(name)) {
		m.Topic, m.Queue = r.deadLetterTopic(name), 0
	}
	return nil
}

func (r *Replica) deadLetterTopic(group string) string {
	return r.ensureTopic(fsm.NewTopicConfig("%DLQ%"+group, 1)).Name
}

const region = "DefaultRegion"

// unpack returns the messages of a send, with the properties that a broker adds.
func (r *Replica) unpack(sent Message, batch bool) []Message {
	sent.setProperty("CLUSTER", ClusterName)
	if r.version == V5 {
		sent.setProperty("MSG_REGION", region)
		sent.setProperty("TRACE_ON", "true")
	} else {
		sent.setProperty("WAIT", "")
	}
	if !batch {
		return []Message{sent}
	}
	messages := splitBatch(sent)
	for i, m := range messages {
		if r.version == V4 {
			messages[i].Properties = strings.TrimSuffix(m.Properties, afterValue) + afterValue + sent.Properties
		}
	}
	return messages
}

// topicForSend creates a missing topic after the one that the producer names as its model.
func (r *Replica) topicForSend(call Call) (fsm.TopicConfig, bool) {
	name := call.Topic()
	if topic, found := r.topics.configs[name]; found {
		return topic, true
	}
	if model := r.topics.configs[call.Fields.Get("defaultTopic")]; model.Perm&permInherit != 0 {
		topic := fsm.NewTopicConfig(name, max(0, min(int32(call.number("defaultTopicQueueNums")), model.WriteQueues)))
		topic.Perm = model.Perm &^ permInherit
		return r.ensureTopic(topic), true
	}
	if strings.HasPrefix(name, fsm.RetryTopic("")) {
		return r.ensureTopic(fsm.NewTopicConfig(name, 1)), true
	}
	return fsm.TopicConfig{}, false
}

func (r *Replica) sendBack(x *exchange) *remoting.Command {
	if !r.leads && r.version == V5 {
		return rejected()
	}
	group, found := r.findGroup(x.Group())
	if !found {
		return refusal(remoting.GroupNotExist, "subscription group not exist, %s", x.Group())
	} else if group.RetryQueues <= 0 {
		return success()
	}
	topic := r.ensureTopic(group.RetryTopicConfig())
	original := r.store.find(x.number("offset"))
	switch {
	case topic.Perm&permWrite == 0:
		return refusal(remoting.NoPermission, "the topic[%s] sending message is forbidden", topic.Name)
	case original == nil:
		return refusal(remoting.SystemError, "look message by offset failed, %d", x.number("offset"))
	case !r.leads:
		return refusal(remoting.SystemError, "SERVICE_NOT_AVAILABLE")
	}
	m := *original
	m.Topic, m.Queue = topic.Name, rand.Int32N(group.RetryQueues)
	if int64(m.ReconsumeTimes) >= x.numberOr("maxReconsumeTimes", int64(group.RetryMaxTimes)) || x.number("delayLevel") < 0 {
		m.Topic, m.Queue = r.deadLetterTopic(group.Name), 0
	}
	m.ReconsumeTimes++
	m.setProperty("RETRY_TOPIC", cmp.Or(m.Property("RETRY_TOPIC"), original.Topic))
	m.setProperty("ORIGIN_MESSAGE_ID", cmp.Or(m.Property("ORIGIN_MESSAGE_ID"), original.ID()))
	if m.closes = nil; m.Topic == topic.Name && r.cfg.RetryDelay > 0 {
		r.postpone(r.cfg.RetryDelay, &deferral{retry: m})
	} else {
		r.put([]Message{m})
	}
	return success()
}
