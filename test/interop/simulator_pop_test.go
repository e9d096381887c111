//go:build interop

package interop

import (
	"fmt"
	"testing"

	"github.com/gantrymq/gantry/remoting"
)

// popOf asks as a proxy does, but waits for nothing.
func popOf(group, topic string, more ...any) *remoting.Command {
	return withFields(request(remoting.PopMessage, "consumerGroup", group, "topic", topic, "queueId", -1, "maxMsgNums", 32,
		"invisibleTime", 600_000, "pollTime", 0, "bornTime", 0, "initMode", 1, "expType", "TAG", "exp", "*", "order", false), more...)
}

// pop compares a pop. The function that it returns acknowledges one of its messages in queue 0.
func (c *twinConn) pop(req *remoting.Command) (ack func(offset int)) {
	c.t.Helper()
	replies := c.exchange(req)
	c.compare(req, replies)
	for i, reply := range replies {
		var start int
		_, _ = fmt.Sscanf(reply.Fields.Get("startOffsetInfo"), "0 0 %d", &start) // The comparison reports a wrong one.
		c.glossaries[i].define("receipt", "last", fmt.Sprintf("%d %s %s %s 0 %s 0", start,
			reply.Fields.Get("popTime"), reply.Fields.Get("invisibleTime"), reply.Fields.Get("reviveQid"), brokerName))
	}
	return func(offset int) {
		c.t.Helper()
		c.ask(queueRequest(remoting.AckMessage, req.Fields.Get("topic"), 0, "consumerGroup", req.Fields.Get("consumerGroup"), "offset", offset, "extraInfo", "<receipt last>"))
	}
}

func (b *twinBroker) playPops(t *testing.T) {
	const topic, group, retries = "Popped", "poppers", "%RETRY%poppers_Popped"
	c := b.dial(t, b.broker)
	c.ask(topicRequest(topic, 1))
	c.send(topic, 0, "p0", "p1", "p2")
	c.ask(withBody(request(remoting.UpdateGroup), object{"groupName": "paused", "consumeEnable": false}), popOf("paused", topic))
	if b.release == v4 {
		return // It has refused, as has the simulator.
	}
	c.ask(popOf(group, "Absent"), popOf(group, topic, "maxMsgNums", 33), popOf(group, topic, "queueId", 1))
	offset := withFields(queryRequest(group, topic, 0), "setZeroIfNotFound", false)
	ack := c.pop(popOf(group, topic, "maxMsgNums", 2))
	ack(9)
	c.settle(offset)
	c.ask(request(remoting.GetSubscription, "group", group, "topic", topic), request(remoting.GetSubscription, "group", group, "topic", retries),
		request(remoting.GetConsumerList, "consumerGroup", group), popOf(group, topic), popOf(group, topic))
	c.settle(offset)
	c.ask(resetOf(group, topic, -1, "queueId", 0, "offset", 2), popOf(group, topic), popOf(group, topic))

	const ordered = "in-order"
	inOrder := popOf(ordered, topic, "order", true, "maxMsgNums", 2)
	ack = c.pop(inOrder)
	for _, offset := range []int{1, 0} {
		c.ask(inOrder, queryRequest(ordered, topic, 0))
		ack(offset)
	}
	c.ask(queryRequest(ordered, topic, 0), inOrder, resetOf(ordered, topic, -1, "queueId", 0, "offset", 1), inOrder)

	// This comes last, since the simulator revives a delivery sooner than a broker does.
	c.ask(resetOf(group, topic, -1, "queueId", 0, "offset", 1))
	c.pop(popOf(group, topic, "maxMsgNums", 2, "invisibleTime", 3000))(1)
	await(t, "both brokers have revived the delivery", func() bool {
		replies := c.exchange(queueRequest(remoting.GetMaxOffset, retries, 0))
		return replies[onReal].Fields.Get("offset") != "0" && replies[onSimulator].Fields.Get("offset") != "0"
	})
	c.ask(request(remoting.GetTopicConfig, "topic", retries), withFields(queryRequest(group, retries, 0), "setZeroIfNotFound", false), pullAt("TOOLS_CONSUMER", retries, 0, 0))
	c.ask(popOf(group, topic, "queueId", 0))
}
