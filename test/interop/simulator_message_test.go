//go:build interop

package interop

import (
	"encoding/binary"
	"testing"

	"github.com/gantrymq/gantry/remoting"
)

func (b *twinBroker) playMessages(t *testing.T) {
	const topic, group = "Messages", "readers"
	c := b.dial(t, b.broker)
	c.ask(topicRequest(topic, 3))
	c.survey(topic, 0, 0, 1)
	c.send(topic, 0, "a", "b", "c", "d")
	c.survey(topic, 0, -1, 0, 3, 4, 5)
	c.ask(pullAt(group, topic, 0, 0), pullAt(group, topic, 0, 1, "maxMsgNums", 2), pullAt(group, topic, 3, 0), pullAt(group, "Absent", 0, 0),
		pullAt(group, topic, 0, 0, "subscription", "b || d"), pullAt(group, topic, 0, 0, "subscription", "z"), pullAt(group, topic, 0, 0, "sysFlag", 0),
		request(remoting.ViewMessage, "topic", topic, "offset", "<place b>"), queueRequest(remoting.GetEarliestStoreTime, topic, 0),
		sendRequest(topic, 3), sendRequest("no spaces", 0))
	for _, at := range []string{"<before a>", "<time a>", "<after a>", "<before c>", "<time c>", "<time d>", "<after d>"} {
		c.ask(queueRequest(remoting.SearchOffsetByTimestamp, topic, 0, "timestamp", at))
	}
	lite := pullAt(group, topic, 0, 3)
	lite.Code = remoting.LitePullMessage
	c.ask(lite)

	short := request(remoting.SendMessageV2, "a", "checkout", "b", topic, "c", "TBW102", "d", 4, "e", 1, "f", 0, "g", 77, "h", 5,
		"i", "UNIQ_KEY\x01short\x02", "j", 0, "k", false, "m", false, "topic", topic)
	short.Body = []byte("short")
	c.store("short", short)
	batch := withFields(short, "m", true)
	batch.Code, batch.Body = remoting.SendBatchMessage, batchOf("one", "two")
	c.store("batch", batch)
	c.settle(queueRequest(remoting.GetMaxOffset, topic, 1))
	c.ask(pullAt(group, topic, 1, 0))

	// A send ignores the permission, and a pull does not.
	c.ask(withFields(topicRequest(topic, 3), "perm", 0))
	c.send(topic, 2, "unreadable")
	c.survey(topic, 2, 0)
	c.ask(withFields(topicRequest(topic, 3), "readQueueNums", 1))
	c.survey(topic, 2, 0)

	c.send("CreatedBySend", 3, "first")
	c.ask(request(remoting.GetAllTopicConfig))
}

func batchOf(bodies ...string) (data []byte) {
	const fixedSize = 22
	for _, body := range bodies {
		properties := "UNIQ_KEY\x01" + body + "\x02"
		for _, word := range []int{fixedSize + len(body) + len(properties), 0, 0, 0, len(body)} {
			data = binary.BigEndian.AppendUint32(data, uint32(word))
		}
		data = append(binary.BigEndian.AppendUint16(append(data, body...), uint16(len(properties))), properties...)
	}
	return data
}

func (b *twinBroker) playLongPolls(t *testing.T) {
	const topic, group = "Polled", "pollers"
	c := b.dial(t, b.broker)
	c.ask(topicRequest(topic, 1), groupRequest(group))
	c.send(topic, 0, "early")
	woken := c.begin(pullAt(group, topic, 0, 1, "sysFlag", 7, "commitOffset", 1, "suspendTimeoutMillis", 60000))
	c.settle(queryRequest(group, topic, 0)) // The commit does not wait.
	c.ask(commitRequest(group, topic, 0, 0))
	c.send(topic, 0, "late")
	woken()
	c.ask(queryRequest(group, topic, 0), pullAt(group, topic, 0, 2, "sysFlag", 6, "suspendTimeoutMillis", 100))
}

func sendBackOf(group, message string, more ...any) *remoting.Command {
	return withFields(request(remoting.SendMessageBack, "group", group, "offset", "<place "+message+">", "delayLevel", 0, "originTopic", "Any", "unitMode", false), more...)
}

func (b *twinBroker) playSendBacks(t *testing.T) {
	const topic, group = "Failing", "failers"
	c := b.dial(t, b.broker)
	c.ask(topicRequest(topic, 1))
	c.send(topic, 0, "poison")
	c.ask(sendBackOf(group, "poison"), sendBackOf(group, "poison", "offset", 1<<40))
	c.settle(pullAt(group, "%RETRY%"+group, 0, 0))
	c.ask(sendBackOf(group, "poison", "maxReconsumeTimes", 0), sendBackOf(group, "poison", "delayLevel", -1))
	c.settle(pullAt(group, "%DLQ%"+group, 0, 0))
	c.ask(request(remoting.GetAllTopicConfig), request(remoting.GetAllGroupConfig))
}

func (b *twinBroker) playKeyQueries(t *testing.T) {
	const topic = "Keyed"
	c := b.dial(t, b.broker)
	c.ask(topicRequest(topic, 1))
	for _, name := range []string{"k0", "k1", "k2"} {
		c.store(name, withFields(namedMessage(topic, 0, name), "properties", "UNIQ_KEY\x01"+name+"\x02KEYS\x01shared own-"+name))
	}
	query := func(key string, more ...any) *remoting.Command {
		return withFields(request(remoting.QueryMessage, "topic", topic, "key", key, "maxNum", 32, "beginTimestamp", 0, "endTimestamp", int64(1)<<62), more...)
	}
	c.settle(query("own-k2"))
	c.ask(query("shared"), query("shared", "maxNum", 2), query("k1"), query("k1", "_UNIQUE_KEY_QUERY", true), query("own"),
		query("shared", "topic", "Absent"), query("shared", "endTimestamp", 1))
}

func (b *twinBroker) playRetrySends(t *testing.T) {
	const group = "resent_Any"
	c := b.dial(t, b.broker)
	for count, name := range []string{"below the limit", "at the limit", "over the limit"} {
		c.store(name, withFields(namedMessage("%RETRY%"+group, 0, name), "reconsumeTimes", count, "maxReconsumeTimes", 1))
	}
	c.ask(request(remoting.GetAllGroupConfig), lockRequest(remoting.LockQueues, "holder", group, "Any", 0))
	c.store("locked", namedMessage("%RETRY%"+group, 0, "locked"))
	c.settle(queueRequest(remoting.GetMaxOffset, "%RETRY%"+group, 0))
	c.settle(queueRequest(remoting.GetMaxOffset, "%DLQ%"+group, 0))
}
