//go:build interop

package interop

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// quiet outlasts the route refresh of the tests' producers.
const quiet = "--quiet-for 5s"

// addsAndRetiresBrokerNames follows docs/topics.md and docs/scaling.md.
func addsAndRetiresBrokerNames(t *testing.T) {
	t.Helper()
	tests := map[string]func(*testing.T){}
	for _, r := range newestInCI() {
		tests[string(r)] = func(t *testing.T) {
			t.Helper()
			// With no share of memory, a broker takes no message for recent, so a group without an offset starts at the end.
			settings := slices.Concat(patientBroker, []string{"accessMessageInMemoryMaxRatio=0", "messageDelayLevel=1s 1s 1s 20s" + strings.Repeat(" 1s", 14)})
			d := startFarmWith(t, r, settings, brokerA, brokerB).layOut(t).start(t)
			library := map[release]*driver{v4: java4, v5: java5}[r]
			together(t, map[string]func(*testing.T){
				"settings and their undo": d.keepsEverySetting,
				"grow and shrink":         func(t *testing.T) { t.Helper(); d.growsAndShrinks(t, library) },
			})
			t.Run("two names become three, and one is retired", func(t *testing.T) { t.Helper(); d.scalesOut(t, library) })
		}
	}
	together(t, tests)
}

func (b *realBroker) tables(t *testing.T) (topics body.TopicTable[fsm.TopicConfig], groups body.GroupTable[fsm.GroupConfig]) {
	t.Helper()
	require.NoError(t, fastjson.Unmarshal(succeed(t, b.Addr, request(remoting.GetAllTopicConfig)).Body, &topics))
	require.NoError(t, fastjson.Unmarshal(succeed(t, b.Addr, request(remoting.GetAllGroupConfig)).Body, &groups))
	return topics, groups
}

func (d *deployment) keepsEverySetting(t *testing.T) {
	t.Helper()
	topic := d.change(t, "topic create tuned --queues 2")
	group := d.change(t, "group create tuner --retry-queue-nums 2")
	ordered := d.change(t, "topic update tuned --perm 4 --order --filter-type MULTI_TAG --sys-flag 1 --attribute reserve.time=5")
	tuned := d.change(t, "group update tuner --retry-max-times 3 --consume-enable=false --consume-from-min-enable=false --consume-broadcast-enable=false "+
		"--broker-id 1 --which-broker-when-consume-slowly 2 --notify-consumer-ids-changed-enable=false --consume-message-orderly --group-sys-flag 4 "+
		"--consume-timeout-minute 5 --attribute priority.factor=7 --retry-backoff 1s,1h,2 --subscription tuned=a --sql-subscription other=a>1 --subscription more=b")
	d.change(t, "offset set tuner tuned 0")
	clone := d.change(t, "offset clone tuner retuner --offsets-only")
	d.awaitPolls(t, 2)

	wantTopic := fsm.TopicConfig{Name: "tuned", ReadQueues: 2, WriteQueues: 2, Perm: 4, Order: true, FilterType: "MULTI_TAG", SysFlag: 1, Attributes: fsm.Attributes{"reserve.time": "5"}}
	var wantGroup fsm.GroupConfig
	require.NoError(t, fastjson.Unmarshal(tuned.Configs[0].New, &wantGroup))
	if d.release == v4 {
		wantTopic.Attributes, wantTopic.Order, wantGroup = nil, false, wantGroup.As4()
		require.Contains(t, strings.Join(tuned.Warnings, ""), "runs 4.x")
		require.Contains(t, strings.Join(ordered.Warnings, ""), "updateOrderConf")
	} else {
		require.Contains(t, d.gantryctl(t, "history --group tuner --kind observed").OK(), "No recorded change")
	}
	for _, name := range d.names() {
		topics, groups := d.broker(name).tables(t)
		require.JSONEq(t, asJSON(wantTopic), asJSON(topics.Topics["tuned"]))
		got := groups.Groups["tuner"]
		require.ElementsMatch(t, wantGroup.Subscriptions, got.Subscriptions)
		got.Subscriptions = wantGroup.Subscriptions
		require.JSONEq(t, asJSON(wantGroup), asJSON(got))
		require.Contains(t, groups.Groups, "retuner")
	}

	for _, change := range []api.Change{clone, group, topic} {
		d.change(t, "undo %d", change.ID)
	}
	d.awaitPolls(t, 4)
	for _, name := range d.names() {
		topics, groups := d.broker(name).tables(t)
		require.NotContains(t, topics.Topics, "tuned")
		require.NotContains(t, asJSON(groups), "tuner")
	}
	require.NotContains(t, d.gantryctl(t, "group list").OK()+d.gantryctl(t, "topic list").OK(), "tune")
}

// stoppedGroup has read the first numbers, one in each queue. It has no consumer online.
func (f feed) stoppedGroup(t *testing.T, library *driver, group string) (count int) {
	t.Helper()
	count = len(f.queues())
	a := f.consume(t, library, f.d.nameServer, group)
	awaitOwners(t, f.queues(), a)
	awaitReceived(t, f.put(t, 0, count), a)
	f.awaitCommitted(t, count, a)
	a.stop(t)
	return count
}

func (d *deployment) awaitJob(t *testing.T, id uint64, phrase string) {
	t.Helper()
	awaitEqual(t, "the job", phrase, func() string {
		if job := asJSON(fetch[api.Job](t, d, fmt.Sprint("/v1/jobs/", id))); !strings.Contains(job, phrase) {
			return job
		}
		return phrase
	})
}

// putAt sends a number straight to a queue, with properties in RocketMQ's encoding.
func (f feed) putAt(t *testing.T, broker string, queue, number int, properties string) {
	t.Helper()
	send := sendRequest(f.topic, queue)
	send.Body = []byte(strconv.Itoa(number))
	send.Fields = append(slices.DeleteFunc(send.Fields, func(f remoting.Field) bool { return f.Key == "properties" }), remoting.Field{Key: "properties", Value: properties})
	succeed(t, f.d.broker(broker).Addr, send)
}

const delayedBy20s = "DELAY\x014\x02"

func (d *deployment) growsAndShrinks(t *testing.T, library *driver) {
	t.Helper()
	f := d.newFeed(t, "elastic", brokerA)
	next := f.stoppedGroup(t, library, "g")
	d.change(t, "topic update elastic --queues 6")
	d.awaitPolls(t, 1)
	for n := next; n < next+10; n++ {
		f.putAt(t, brokerA, 4+n%2, n, "")
	}
	tools{&target{nameServer: d.gantry}, d.release}.try(t, "updateTopic -c "+clusterName+" -t elastic -r 5 -w 5")
	topics, _ := d.broker(brokerA).tables(t)
	require.Equal(t, []int32{6, 5}, []int32{topics.Topics["elastic"].ReadQueues, topics.Topics["elastic"].WriteQueues})

	shrink := d.change(t, "topic update elastic --queues 2 --broker broker-a "+quiet)
	d.awaitJob(t, shrink.ID, "unread messages: elastic-g 10")
	a := f.consume(t, library, d.gantry, "g", "fromLast=true")
	f.putAt(t, brokerA, 5, next+10, delayedBy20s)
	d.awaitJob(t, shrink.ID, "delayed or uncommitted messages: 1")
	d.awaitJob(t, shrink.ID, `"state":"done"`)
	require.Equal(t, span(next, next+11), received(t, a))
	topics, _ = d.broker(brokerA).tables(t)
	require.EqualValues(t, 2, topics.Topics["elastic"].ReadQueues)
	a.stop(t)
	d.change(t, "topic delete elastic")
}

func (d *deployment) scalesOut(t *testing.T, library *driver) {
	t.Helper()
	f := d.newFeed(t, "scaled")
	first := f.stoppedGroup(t, library, "offline")
	online, producer := f.consume(t, library, d.gantry, "online"), startProducer(t, library, d.nameServer, f.topic)
	awaitReceived(t, span(0, first), online)
	traffic := startStream(t, first, func(n int) error {
		_, err := producer.try("send", "normal", strconv.Itoa(n), strconv.Itoa(n+1))
		return err
	})

	third := d.newBroker(brokerC, d.owner.TempDir(), d.broker(brokerA).settings...)
	d.masters[brokerC] = third
	third.start(t)
	d.awaitSeen(t, d.cluster)
	require.Contains(t, d.gantryctl(t, "broker list").Stdout, "broker-c: it has no topics")
	d.gantryctl(t, "broker add broker-c --like broker-a --yes").OK()
	await(t, "each queue of the new name has messages", func() bool {
		return !slices.ContainsFunc(span(0, queuesPerBroker), func(id int) bool { return len(third.stored(t, f.topic, id)) == 0 })
	})

	const delayed = 1 << 20
	drain := d.change(t, "broker drain broker-a --detach "+quiet)
	d.awaitJob(t, drain.ID, "unread messages: scaled-offline")
	leader := d.cluster.Leader()
	leader.Kill()
	leader.Start()
	f.putAt(t, brokerA, 0, delayed, delayedBy20s)
	d.awaitJob(t, drain.ID, "delayed or in flight: 1")
	offline := f.consume(t, library, d.nameServer, "offline", "fromLast=true")
	require.Contains(t, d.gantryctl(t, fmt.Sprint("job show --follow ", drain.ID)).OK(), "Broker broker-a is safe to stop")
	d.broker(brokerA).kill(t)
	delete(d.masters, brokerA)
	await(t, "broker-a can be forgotten", func() bool {
		plan := d.gantryctl(t, "broker forget broker-a --yes")
		require.NotContains(t, plan.Stderr, "unread")
		return plan.Code == 0
	})
	awaitMore(t, online, 20)
	traffic.stop()
	awaitReceived(t, append(traffic.acknowledged(), delayed), online)
	awaitReceived(t, append(traffic.acknowledged(), delayed), offline)
	t.Logf("each group got all of %d messages", len(traffic.acknowledged())+1)
}
