//go:build interop

package interop

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// deliversEveryKind sends each kind of message, in its own hundred, to consumers of every kind.
func (d *deployment) deliversEveryKind(t *testing.T, library *driver) { //nolint:thelper // It is the test.
	const poison, question = 3, 700
	f := d.newFeed(t, "kinds-"+library.name)
	// Otherwise a Go consumer would learn of its retry topic only after 30 s.
	d.create(t, "%RETRY%"+f.topic+"-all", 1, f.brokers)
	all := f.consume(t, library, d.gantry, "all", "reply=true", "fail="+strconv.Itoa(poison))
	ordered := f.consume(t, library, d.gantry, "orderly", "orderly=true")
	even := f.consume(t, library, d.gantry, "tag", "tag=even")
	some := f.consume(t, library, d.gantry, "sql", "sql=n BETWEEN 10 AND 104")

	p := startProducer(t, library, d.gantry, f.topic)
	require.Subset(t, p.send(t, "normal", 0, 16), f.brokers)
	p.send(t, "batch", 100, 108)
	p.send(t, "ordered", 200, 240)
	p.send(t, "delayed", 300, 308)
	p.send(t, "rolled-back", 400, 408)
	p.send(t, "committed", 500, 508)
	require.Subset(t, p.send(t, "undecided", 600, 608), f.brokers, "each broker must check back")
	// A reply is lost until the broker has had the requester's heartbeat.
	eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, strconv.Itoa(question), p.must(c, "request", strconv.Itoa(question)))
	})

	want := slices.Concat(span(0, 16), span(100, 108), span(200, 240), span(300, 308), span(500, 508), span(600, 608), []int{question})
	for consumer, wanted := range map[*application]func(int) bool{
		all:     func(int) bool { return true },
		ordered: func(int) bool { return true },
		even:    func(n int) bool { return n%2 == 0 },
		some:    func(n int) bool { return n >= 10 && n <= 104 },
	} {
		share := slices.DeleteFunc(slices.Clone(want), func(n int) bool { return !wanted(n) })
		awaitReceived(t, share, consumer)
		require.Equal(t, share, slices.Compact(received(t, consumer)), consumer.group)
	}
	f.requireOrderly(t, ordered, 200, 240)
	d.awaitDeadLetter(t, all, poison)
	if library != golang { // It has no such call.
		eventually(t, func(c *assert.CollectT) {
			for _, key := range []string{"0", "4", "8", "12"} {
				assert.Equal(c, key, p.must(c, "query", key))
			}
		})
	}
}

// requireOrderly checks each queue's order, and that its lock is the broker's own, which a direct member would meet.
func (f feed) requireOrderly(t *testing.T, consumer *application, first, end int) {
	t.Helper()
	byQueue := map[string][]int{}
	for _, r := range consumer.receipts(t) {
		if r.number >= first && r.number < end && !slices.Contains(byQueue[r.queue], r.number) {
			byQueue[r.queue] = append(byQueue[r.queue], r.number)
		}
	}
	require.Len(t, byQueue, len(f.queues()))
	for queue, numbers := range byQueue {
		require.IsIncreasing(t, numbers, queue)
	}
	for _, name := range f.brokers {
		reply := succeed(t, f.d.broker(name).Addr, withBody(request(remoting.LockQueues), object{
			"clientId": "rival", "consumerGroup": consumer.group,
			"mqSet": []body.MessageQueue{{BrokerName: name, Topic: f.topic}},
		}))
		require.NotContains(t, string(reply.Body), f.topic, "%s gave the lock to another client", name)
	}
}

func (d *deployment) awaitDeadLetter(t *testing.T, consumer *application, poison int) {
	t.Helper()
	await(t, "the message is retried", func() bool {
		return slices.ContainsFunc(consumer.receipts(t), func(r receipt) bool { return r.number == poison && r.retries == 1 })
	})
	topic := "%DLQ%" + consumer.group
	d.awaitRoute(t, topic)
	awaitReceived(t, []int{poison}, startConsumer(t, consumer.library, d.gantry, topic, consumer.group+"-dead"))
}

func (d *deployment) refusesCodes(t *testing.T) { //nolint:thelper // It is the test.
	const (
		updateConfig, updateACL, createUser = 25, 50, 3001
		exchangeHAInfo, replicationStatus   = 906, 905
		staticTopic                         = 513
	)
	f := d.newFeed(t, "refused", brokerName)
	f.put(t, 0, 1)
	broker := d.broker(brokerName)
	config := func() []string {
		return slices.Sorted(strings.Lines(string(succeed(t, broker.Addr, request(remoting.GetBrokerConfig)).Body)))
	}
	before := config()
	for _, addr := range []string{d.relayFor(t, brokerName), d.cluster.Leader().Addr} {
		for _, code := range []remoting.Code{updateConfig, updateACL, createUser, exchangeHAInfo, replicationStatus, staticTopic} {
			req := request(code, "consumerGroup", "refused", "topic", f.topic)
			req.Body = []byte("fileReservedTime=1\n")
			reply := callOnce(t, addr, req)
			require.Contains(t, []remoting.Code{remoting.NotSupported, remoting.NoPermission}, reply.Code,
				"code %d at %s: %s", code, addr, reply.Remark)
		}
	}
	require.Equal(t, before, config())
	require.Empty(t, broker.target().offsets(t, "refused", f.topic))
	require.NotContains(t, string(succeed(t, broker.Addr, request(remoting.GetAllGroupConfig)).Body), `"refused"`)
}
