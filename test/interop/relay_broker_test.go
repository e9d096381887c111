//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// consumers starts one group for each library.
func (f feed) consumers(t *testing.T, nameServer, role string) (started []*application) {
	t.Helper()
	for _, library := range relayLibraries() {
		started = append(started, f.consume(t, library, nameServer, role+"-"+library.name))
	}
	return started
}

// awaitAllConsumed waits until each consumer, a group by itself, has received and committed the numbers below end.
func (f feed) awaitAllConsumed(t *testing.T, end int, consumers []*application) {
	t.Helper()
	for _, a := range consumers {
		awaitReceived(t, span(0, end), a)
		f.awaitCommitted(t, end, a)
	}
}

func (f feed) awaitAllReplicated(t *testing.T, end int, consumers []*application) {
	t.Helper()
	for _, a := range consumers {
		f.awaitOwner(t, a.group, "gantry")
		await(t, "Gantry has the offsets of "+a.group, func() bool { return f.inGantry(a.group) == end })
	}
}

func stopAll(t *testing.T, applications []*application) {
	t.Helper()
	for _, a := range applications {
		a.stop(t)
	}
}

// awaitOffsetFlush returns just after the broker has written its offsets to disk.
func (b *realBroker) awaitOffsetFlush(t *testing.T) {
	t.Helper()
	since := time.Now()
	await(t, b.Name+" flushes its offsets", func() bool {
		info, err := os.Stat(filepath.Join(b.Store(), "config", "consumerOffset.json"))
		return err == nil && info.ModTime().After(since)
	})
}

func (d *deployment) crashesBroker(t *testing.T) {
	const flushed, committed, end = 20, 120, 124
	broker, f, spread := d.broker(brokerName), d.newFeed(t, "crash", brokerName), d.newFeed(t, "spread")
	relayAddr := d.relayFor(t, brokerName)
	var producers []*application
	for _, library := range relayLibraries() {
		p := startProducer(t, library, d.gantry, spread.topic)
		require.Subset(t, p.send(t, "normal", 0, 8), spread.brokers)
		producers = append(producers, p)
	}
	// Nothing but Gantry can put back the offsets of the idle group, which gets no new member.
	idle := f.consume(t, golang, d.gantry, "idle")
	relayed := append(f.consumers(t, d.gantry, "relayed"), idle)
	before := slices.Concat(f.consumers(t, d.nameServer, "direct"), relayed)
	f.put(t, 0, flushed)
	f.awaitAllConsumed(t, flushed, before)
	f.awaitAllReplicated(t, flushed, relayed)

	broker.awaitOffsetFlush(t)
	flush := time.Now()
	f.put(t, flushed, committed)
	f.awaitAllConsumed(t, committed, before)
	broker.Kill()
	t.Logf("killed %s after its last flush, with %d offsets committed since", time.Since(flush).Round(time.Millisecond), committed-flushed)
	stopAll(t, before)

	t.Run("clients get errors that they retry", func(t *testing.T) {
		const serviceNotAvailable = 14
		require.EqualValues(t, serviceNotAvailable, callOnce(t, relayAddr, sendRequest(f.topic, 0)).Code)
		require.Equal(t, remoting.SystemError, callOnce(t, relayAddr, request(remoting.PullMessage,
			"consumerGroup", idle.group, "topic", f.topic, "queueId", 0, "queueOffset", committed/queuesPerBroker,
			"maxMsgNums", 1, "sysFlag", 0, "commitOffset", 0, "suspendTimeoutMillis", 0, "subVersion", 0)).Code)
		for _, p := range producers {
			require.Equal(t, slices.Repeat([]string{otherBrokerName}, 16), p.send(t, "normal", 8, 24), p.instance)
		}
	})

	broker.start(t)
	d.awaitRoute(t, f.topic, brokerName)
	relayed = f.consumers(t, d.gantry, "relayed")
	after := slices.Concat(relayed, f.consumers(t, d.nameServer, "direct"))
	fresh := f.put(t, committed, end)
	for _, a := range after {
		awaitReceived(t, fresh, a)
		f.awaitCommitted(t, end, a)
		rewound := len(slices.Compact(received(t, a))) - len(fresh)
		t.Logf("%s was rewound by %d offsets", a.group, rewound)
		if slices.Contains(relayed, a) {
			assert.Zero(t, rewound, a.group)
		}
	}
	await(t, "the broker's own table is restored", func() bool { return f.onBrokers(t, idle.group) == committed })
}

// promotesSlave truncates each queue from 10 messages to 5, and then lets it grow to 15.
func (d *deployment) promotesSlave(t *testing.T) {
	const copied, committed = 20, 40
	f := d.newFeed(t, "cut", otherBrokerName)
	slave := d.addSlave(t, otherBrokerName)
	running, stopped := f.consumers(t, d.gantry, "running"), f.consumers(t, d.gantry, "stopped")
	all := slices.Concat(running, stopped)
	f.put(t, 0, copied)
	for queue := range queuesPerBroker {
		await(t, "the slave has the first messages", func() bool {
			return number(callOnce(t, slave.Addr, request(remoting.GetMaxOffset, "topic", f.topic, "queueId", queue)),
				"offset") == copied/queuesPerBroker
		})
	}
	slave.kill(t)
	f.put(t, copied, committed)
	f.awaitAllConsumed(t, committed, all)
	f.awaitAllReplicated(t, committed, all)
	stopAll(t, stopped)
	// The slave has heard of neither this topic nor this group.
	d.cluster.Ctl("topic", "create", "late", "--queues", "4").OK()
	d.awaitRoute(t, "late", d.names()...)
	late := startConsumer(t, golang, d.gantry, "late", "late")
	// Gantry restores by itself only the topics on which its groups have offsets.
	lateFeed := feed{"late", []string{otherBrokerName}, d}
	lateFeed.put(t, 0, queuesPerBroker)
	lateFeed.awaitAllConsumed(t, queuesPerBroker, []*application{late})
	lateFeed.awaitAllReplicated(t, queuesPerBroker, []*application{late})
	late.stop(t)
	stoppedAt := time.Now()
	await(t, "Gantry has had a whole poll of the new group's config", func() bool {
		var list api.Brokers
		d.cluster.Leader().Get("/v1/drift", nil) // It has the leader poll.
		d.cluster.Leader().Get("/v1/brokers", &list)
		return len(list.Brokers) == 2 && list.Brokers[1].LastPoll.After(stoppedAt)
	})

	d.broker(otherBrokerName).kill(t)
	slave.promote(t)
	fresh := f.put(t, 100, 140)
	d.awaitRoute(t, f.topic, otherBrokerName)
	for _, a := range slices.Concat(running, f.consumers(t, d.gantry, "stopped")) {
		awaitReceived(t, fresh, a)
		require.NotEmpty(t, d.clamps("group="+a.group), "the history has no clamp of %s", a.group)
	}
	await(t, "the new master has the topic and the group", func() bool {
		var topics struct{ TopicConfigTable map[string]object }
		var groups struct{ SubscriptionGroupTable map[string]object }
		require.NoError(t, fastjson.Unmarshal(succeed(t, slave.Addr, request(remoting.GetAllTopicConfig)).Body, &topics))
		require.NoError(t, fastjson.Unmarshal(succeed(t, slave.Addr, request(remoting.GetAllGroupConfig)).Body, &groups))
		return topics.TopicConfigTable["late"] != nil && groups.SubscriptionGroupTable[late.group] != nil
	})
}

// recreatesTopic goes behind Gantry's back, and refills the topic beyond the old offsets.
func (d *deployment) recreatesTopic(t *testing.T) { //nolint:thelper // It is the test.
	const committed = 20
	f := d.newFeed(t, "recreated", brokerName)
	running, stopped := f.consumers(t, d.gantry, "running"), f.consumers(t, d.gantry, "stopped")
	all := slices.Concat(running, stopped)
	f.put(t, 0, committed)
	f.awaitAllConsumed(t, committed, all)
	f.awaitAllReplicated(t, committed, all)
	stopAll(t, stopped)

	succeed(t, d.broker(brokerName).Addr, request(remoting.DeleteTopicInBroker, "topic", f.topic))
	d.create(t, f.topic, queuesPerBroker, f.brokers)
	fresh := f.put(t, 100, 140) // Past the old ends, and most often before Gantry's next poll.
	await(t, "the truncation is recorded", func() bool { return len(d.clamps("topic="+f.topic)) > 0 })
	for _, a := range slices.Concat(running, f.consumers(t, d.gantry, "stopped")) {
		awaitReceived(t, fresh, a)
	}
}
