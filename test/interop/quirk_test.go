//go:build interop

package interop

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// TestQuirksAndUpgrade covers what only a real broker of one release, with certain settings, does.
// The upgrade runs beside that, since all three mostly wait.
func TestQuirksAndUpgrade(t *testing.T) {
	warmUp(t)
	together(t, map[string]func(*testing.T){string(v4): quirksOfVersion4, string(v5): quirksOfVersion5, "upgrade under traffic": upgradesOneNodeAtATime})
}

func quirksOfVersion4(t *testing.T) {
	t.Helper()
	var hours []string
	for hour := range 24 {
		hours = append(hours, fmt.Sprintf("%02d", hour))
	}
	// Every commit log file but the last expires at once.
	expiring := []string{
		"mappedFileSizeCommitLog=" + strconv.Itoa(commitLogFileBytes), "fileReservedTime=0", "cleanResourceInterval=1000",
		"deleteWhen=" + strings.Join(hours, ";"),
	}
	d := startFarmWith(t, v4, slices.Concat(patientBroker, expiring), brokerName).layOut(t).start(t)
	t.Run("recreated topic across a change of leader", d.recreatesTopicUnseen)
	t.Run("expired queue replays nothing", d.expiresQueue)
}

func quirksOfVersion5(t *testing.T) {
	t.Helper()
	f := startFarmWith(t, v5, patientBroker, otherBrokerName)
	f.masters[brokerName] = f.newBroker(brokerName, t.TempDir(), slices.Concat(farmSettings, patientBroker, []string{"timerWheelEnable=false"})...)
	f.masters[brokerName].start(t)
	d := f.layOut(t).start(t)
	t.Run("delete that is answered with an error is sent once", d.deletesOnce)
	t.Run("recreated topic across a change of leader", d.recreatesTopicUnseen)
	t.Run("group that the broker keeps out is not created", d.keepsGroupOut)
	t.Run("static topic is cloned and undone", d.clonesStaticTopic)
}

// deletesOnce meets a broker without a timer wheel, which deletes a topic and then answers code 1.
func (d *deployment) deletesOnce(t *testing.T) {
	t.Helper()
	b := d.broker(brokerName)
	require.Equal(t, remoting.SystemError, callOnce(t, b.Addr, request(remoting.DeleteTopicInBroker, "topic", "quirk")).Code)
	f := d.newFeed(t, "deleted", brokerName)
	f.put(t, 0, 8)
	d.awaitPolls(t, 1)
	d.gantryctl(t, "topic delete deleted --yes").OK()
	await(t, "the topic is gone", func() bool { return b.target().tables(t).topics.Topics[f.topic].Name == "" })

	sent := f.put(t, 100, 120) // The first creates the topic again.
	d.awaitPolls(t, 4)
	require.Contains(t, b.target().tables(t).topics.Topics, f.topic)
	require.Equal(t, sent, f.held(t))
	d.awaitNoDrift(t)
}

// recreatesTopicUnseen refills a topic past a parked group's offsets while no node polls, and changes the leader.
func (d *deployment) recreatesTopicUnseen(t *testing.T) {
	t.Helper()
	f := d.newFeed(t, "unseen", brokerName)
	f.awaitHeld(t, f.put(t, 0, 50))
	group := f.park(t, "parked")

	leader := d.cluster.Leader()
	for _, n := range d.cluster.Nodes {
		n.Freeze()
	}
	b := d.broker(brokerName)
	callOnce(t, b.Addr, request(remoting.DeleteTopicInBroker, "topic", f.topic)) // See deletesOnce.
	succeed(t, b.Addr, topicRequest(f.topic, queuesPerBroker))
	fresh := f.put(t, 100, 160)
	leader.Kill()
	for _, n := range d.cluster.Nodes {
		n.Thaw()
	}
	d.awaitPolls(t, 2)
	d.start(t)

	require.Equal(t, fresh, f.held(t))
	awaitEqual(t, "Gantry's offsets", 0, func() int { return f.inGantry(group) })
	awaitEqual(t, "the broker's offsets", 0, func() int { return f.onBrokers(t, group) })
	d.awaitRoute(t, f.topic, brokerName)
	f.requireResumesWith(t, group, fresh)
	d.awaitNoDrift(t)
}

const commitLogFileBytes = 1 << 20

// expiresQueue lets all of queue 0 expire while the other queues keep some messages.
func (d *deployment) expiresQueue(t *testing.T) {
	t.Helper()
	const cleanExpiredQueues remoting.Code = 306
	b, f := d.broker(brokerName), d.newFeed(t, "expiring", brokerName)
	a := f.consume(t, golang, d.gantry, "parked")
	awaitReceived(t, f.put(t, 0, 40), a)
	filler := sendRequest("filler", 0)
	filler.Body = bytes.Repeat([]byte("x"), commitLogFileBytes*2/3)
	for range 2 {
		succeed(t, b.Addr, filler)
	}
	for _, n := range []int{41, 42, 43} {
		awaitReceived(t, f.put(t, n, n+1), a)
	}
	f.awaitSettled(t, a)
	a.stop(t)
	await(t, "queue 0 has expired", func() bool {
		var stats body.TopicStats
		require.NoError(t, fastjson.Unmarshal(succeed(t, b.Addr, request(remoting.GetTopicStats, "topic", f.topic)).Body, &stats))
		return stats.Queues[body.MessageQueue{Topic: f.topic, BrokerName: brokerName}].UpdatedMillis < 0
	})
	requireOffsets := func(want map[int]int64) {
		d.awaitPolls(t, 2)
		d.awaitNoDrift(t)
		require.Equal(t, want, b.target().offsets(t, a.group, f.topic))
		require.EqualValues(t, want[0]+want[1]+want[2]+want[3], f.inGantry(a.group))
	}
	requireOffsets(map[int]int64{0: 10, 1: 11, 2: 11, 3: 11})

	b.kill(t)
	b.start(t)
	require.EqualValues(t, 10, b.target().end(t, f.topic, 0))
	requireOffsets(map[int]int64{0: 10, 1: 11, 2: 11, 3: 11})

	// This destroys queue 0, whose next message gets offset 0.
	succeed(t, b.Addr, request(cleanExpiredQueues))
	require.Zero(t, b.target().end(t, f.topic, 0))
	d.awaitPolls(t, 2)
	d.awaitRoute(t, f.topic, brokerName)
	fresh := f.put(t, 100, 160)
	f.awaitHeld(t, fresh)
	f.requireResumesWith(t, a.group, fresh)
	d.awaitNoDrift(t)
}

// keepsGroupOut has an application use a group that the broker would not create for it.
func (d *deployment) keepsGroupOut(t *testing.T) {
	t.Helper()
	const stranger = "stranger"
	b, f := d.broker(otherBrokerName), d.newFeed(t, "guarded", otherBrokerName)
	f.awaitHeld(t, f.put(t, 0, 8))
	known := f.park(t, "known")
	b.settings = append(b.settings, "autoCreateSubscriptionGroup=false")
	restart := func() {
		b.kill(t)
		b.start(t)
		d.awaitPolls(t, 2)
		d.awaitRoute(t, f.topic, otherBrokerName)
	}
	restart()

	a := startConsumer(t, java5, d.gantry, f.topic, stranger)
	member := dial(t, d.relayFor(t, otherBrokerName), nil)
	call(t, member, withBody(request(remoting.Heartbeat), object{"clientID": "intruder", "consumerDataSet": []object{{
		"groupName": stranger, "consumeType": "CONSUME_PASSIVELY", "messageModel": "CLUSTERING", "subscriptionDataSet": []object{},
	}}}))
	call(t, member, commitRequest(stranger, f.topic, 0, 1))
	d.awaitPolls(t, 2)
	require.NotContains(t, b.target().tables(t).groups.Groups, stranger)
	restart()

	f.requireResumesWith(t, known, f.put(t, 8, 16))
	require.NotContains(t, b.target().tables(t).groups.Groups, stranger)
	require.Empty(t, received(t, a))
	a.stop(t)
	d.awaitNoDrift(t)
}

// clonesStaticTopic moves a logical queue to another broker, where its offsets differ from the physical ones.
func (d *deployment) clonesStaticTopic(t *testing.T) {
	t.Helper()
	const topic = "static"
	admin, b := tools{d.broker(brokerName).target(), v5}, d.broker(otherBrokerName)
	admin.run(t, "updateStaticTopic -t static -qn 1 -b "+brokerName)
	d.registry.AwaitRoute(t, topic, d.broker(brokerName).Addr)
	succeed(t, d.broker(brokerName).Addr, sendRequest(topic, 0))
	admin.run(t, "remappingStaticTopic -t static -b "+otherBrokerName)
	var first int64
	for i := range int64(20) {
		first = number(succeed(t, b.Addr, sendRequest(topic, 0)), "queueOffset") - i
	}
	require.Positive(t, first, "the logical offset of the first message on the second broker")

	logical := func(group string) int64 { return number(callOnce(t, b.Addr, queryRequest(group, topic, 0)), "offset") }
	for group, offset := range map[string]int64{"source": first + 15, "copy": first + 5} {
		succeed(t, b.Addr, groupRequest(group))
		succeed(t, b.Addr, commitRequest(group, topic, 0, offset))
	}
	d.awaitPolls(t, 1)

	var clone api.Change
	d.gantryctl(t, "offset clone source copy --yes --output json").Decode(&clone)
	awaitEqual(t, "the copy's offset", first+15, func() int64 { return logical("copy") })
	d.awaitNoDrift(t)
	d.gantryctl(t, fmt.Sprintf("undo %d --yes", clone.ID)).OK()
	awaitEqual(t, "the copy's offset after the undo", first+5, func() int64 { return logical("copy") })
	require.Equal(t, first+15, logical("source"))
	d.awaitNoDrift(t)
}
