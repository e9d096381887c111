//go:build interop

package interop

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/simulator"
)

// commitLogFileSize is the unit in which the real broker's messages expire.
const commitLogFileSize = 1 << 20

func playStrictBroker(t *testing.T, r release) { //nolint:thelper // It is the test.
	var hours []string
	for hour := range 24 {
		hours = append(hours, fmt.Sprintf("%02d", hour))
	}
	b := startTwinBroker(t, r, simulator.BrokerConfig{NoAutoCreateTopic: true, NoAutoCreateGroup: true, NoTimerWheel: true, NoServerSideReset: true, NoReservedTime: true},
		"autoCreateTopicEnable=false", "autoCreateSubscriptionGroup=false", "timerWheelEnable=false", "useServerSideResetOffset=false",
		fmt.Sprint("mappedFileSizeCommitLog=", commitLogFileSize), "maxMessageSize=900000", "fileReservedTime=0", "cleanResourceInterval=1000",
		"deleteWhen="+strings.Join(hours, ";"), "flushConsumerOffsetInterval=3600000")
	t.Run("status", b.playStatus)
	t.Run("refusals", b.playRefusals)
	t.Run("resets", b.playResets)
	t.Run("deletes", b.playDeletes)
	t.Run("expiry and restarts", b.playExpiry)
}

func (b *twinBroker) playRefusals(t *testing.T) {
	const topic, group = "Guarded", "stranger"
	c := b.dial(t, b.broker)
	c.ask(sendRequest(topic, 0), topicRequest(topic, 1))
	c.send(topic, 0, "guarded")
	c.ask(heartbeatOf("client", group, topic), request(remoting.GetConsumerList, "consumerGroup", group), pullAt(group, topic, 0, 0),
		commitRequest(group, topic, 0, 1), queryRequest(group, topic, 0), sendBackOf(group, "guarded"), sendRequest("%RETRY%"+group, 0), popOf(group, topic),
		request(remoting.GetGroupConfig, "group", group),
		request(remoting.GetAllTopicConfig), request(remoting.GetAllGroupConfig), request(remoting.GetAllConsumerOffset))
}

// playExpiry lets queue 0 expire wholly and queue 1 in part, and then restarts and cleans the broker.
func (b *twinBroker) playExpiry(t *testing.T) {
	const topic, group = "Expiring", "sleepers"
	c := b.dial(t, b.broker)
	c.ask(topicRequest(topic, 3), groupRequest(group))
	c.send(topic, 0, "x0", "x1", "x2")
	c.send(topic, 1, "y0", "y1")
	for _, queue := range []int{2, 1} { // The second does not fit in the first file.
		large := namedMessage(topic, queue, fmt.Sprint("large", queue))
		large.Body = bytes.Repeat([]byte("z"), commitLogFileSize*2/3)
		c.store(fmt.Sprint("large", queue), large)
	}
	b.simulated.Expire(topic, 0, 3)
	b.simulated.Expire(topic, 1, 2)
	b.simulated.Expire(topic, 2, 1)
	c.settleWithin(2*clientPatience, request(remoting.GetTopicStats, "topic", topic)) // A broker first cleans a minute after its start.
	survey := func(t *testing.T) {
		t.Helper()
		c := b.dial(t, b.broker)
		c.survey(topic, 0, 0, 2, 3, 4)
		c.survey(topic, 1, 0, 2, 3)
		c.ask(queryRequest(group, topic, 0), queryRequest(group, topic, 1), request(remoting.GetConsumeStats, "consumerGroup", group))
	}
	// By now the broker has made its first flush, and it makes no other.
	commit := func() {
		b.dial(t, b.broker).ask(commitRequest(group, topic, 0, 3), commitRequest(group, topic, 1, 1))
	}
	commit()
	t.Run("expired", survey)
	t.Run("crash", b.playCrash)
	t.Run("crashed", survey)

	commit()
	b.actual.Stop()
	b.actual.start(t)
	b.simulated.Stop()
	b.simulated.Start()
	t.Run("restarted", survey)

	c = b.dial(t, b.broker)
	c.ask(request(cleanExpiredQueuesCode))
	t.Run("cleaned", survey)
	c.send(topic, 0, "reborn")
	t.Run("reused", survey)
}

// playCrash kills a broker whose commit log has the messages of a topic that was deleted, and
// of one that was then created again and used in part.
func (b *twinBroker) playCrash(t *testing.T) {
	const gone, again = "Gone", "Again"
	c := b.dial(t, b.broker)
	c.ask(topicRequest(gone, 1), topicRequest(again, 2), groupRequest("latecomers"))
	c.send(gone, 0, "gone0", "gone1")
	c.send(again, 0, "replaced0", "replaced1")
	c.send(again, 1, "revived0")
	c.ask(request(remoting.DeleteTopicInBroker, "topic", gone), request(remoting.DeleteTopicInBroker, "topic", again), topicRequest(again, 2))
	c.send(again, 0, "again0")
	b.actual.kill(t)
	b.simulated.Crash()
	b.dial(t, b.nameServer).ask(request(remoting.GetClusterInfo), routeRequest(again))
	b.actual.start(t)
	b.simulated.Start()
	c = b.dial(t, b.broker)
	c.ask(request(remoting.GetAllTopicConfig), request(remoting.GetAllGroupConfig))
	c.survey(gone, 0, 0)
	c.survey(again, 0, 0, 1)
	c.survey(again, 1, 0)
}
