//go:build interop

package interop

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// traffic is a relayed producer and a relayed group for each library, on one topic.
type traffic struct {
	feed
	consumers []*application
	// streams has one for each library, and last a direct one, so that a consumer's pause is its own.
	streams []*stream
}

func (d *deployment) startTraffic(t *testing.T) *traffic {
	t.Helper()
	const apart = 1_000_000
	f := d.newFeed(t, "traffic")
	tr := &traffic{feed: f, consumers: f.consumers(t, d.gantry, "app")}
	for _, a := range tr.consumers {
		awaitOwners(t, f.queues(), a)
	}
	for i, library := range relayLibraries() {
		p := startProducer(t, library, d.gantry, f.topic)
		tr.streams = append(tr.streams, startStream(t, (i+1)*apart, func(n int) error {
			_, err := p.try("send", "normal", strconv.Itoa(n), strconv.Itoa(n+1))
			return err
		}))
	}
	direct := map[string]*remoting.Conn{}
	for _, name := range f.brokers {
		direct[name] = dial(t, d.broker(name).Addr, nil)
	}
	tr.streams = append(tr.streams, startStream(t, 0, func(n int) error {
		broker, send := f.placeOf(n)
		reply, err := direct[broker].Call(t.Context(), send)
		if err == nil && reply.Code != remoting.Success {
			err = errors.New(reply.Remark)
		}
		return err
	}))
	return tr
}

// awaitFlow waits until every stream has sent count more, and every group has all that was acknowledged by then.
func (tr *traffic) awaitFlow(t *testing.T, count int) {
	t.Helper()
	var want []int
	for _, s := range tr.streams {
		want = append(want, len(s.acknowledged())+count)
	}
	var sent []int
	for i, s := range tr.streams {
		await(t, "the producers go on", func() bool { return len(s.acknowledged()) >= want[i] })
		sent = append(sent, s.acknowledged()...)
	}
	for _, a := range tr.consumers {
		awaitReceived(t, sent, a)
	}
}

// survive logs how long a fault held up each library's sends and deliveries, and returns how many sends of each failed.
func (tr *traffic) survive(t *testing.T, what string, count int, fault func()) (failures []int) {
	t.Helper()
	var earlier [][]receipt
	for i, a := range tr.consumers {
		tr.streams[i].takeTrouble()
		earlier = append(earlier, a.receipts(t))
	}
	fault()
	tr.awaitFlow(t, count)
	for i, a := range tr.consumers {
		seen, longest, repeats := map[int]bool{}, time.Duration(0), 0
		for j, r := range a.receipts(t) {
			switch {
			case j < len(earlier[i]):
			case seen[r.number]:
				repeats++
			default:
				longest = max(longest, r.delay)
			}
			seen[r.number] = true
		}
		pause, failed := tr.streams[i].takeTrouble()
		failures = append(failures, failed)
		t.Logf("%s, HAProxy %t, %s: %d sends failed, sends paused %.1f s, deliveries %.1f s, %d repeated",
			what, tr.d.balanced, a.group, failed, pause.Seconds(), longest.Seconds(), repeats)
	}
	return failures
}

// relayingNode returns the node through which the traffic goes.
func (tr *traffic) relayingNode(t *testing.T) (relayingNode *harness.Node) {
	t.Helper()
	await(t, "one node carries the traffic", func() bool {
		carries := func(n *harness.Node) bool {
			host, _, _ := strings.Cut(n.Addr, ":")
			return strings.HasPrefix(tr.d.relayFor(t, brokerName), host+":")
		}
		if tr.d.balanced {
			members := tr.d.describe(tr.consumers[0].group).Members
			carries = func(n *harness.Node) bool { return len(members) == 1 && slices.Contains(members[0].Nodes, n.ID) }
		}
		i := slices.IndexFunc(tr.d.cluster.Nodes, func(n *harness.Node) bool { return n.Running() && carries(n) })
		if i >= 0 {
			relayingNode = tr.d.cluster.Nodes[i]
		}
		return i >= 0
	})
	return relayingNode
}

// losesNodes kills the node that carries the traffic, and then the quorum.
func (d *deployment) losesNodes(t *testing.T) {
	tr := d.startTraffic(t)
	tr.awaitFlow(t, 8)

	tr.survive(t, "relaying node killed", 16, tr.relayingNode(t).Kill)
	for _, a := range tr.consumers {
		tr.awaitListed(t, a)
	}

	last := tr.relayingNode(t)
	// 60 messages outlast the shortened timers for routes, heartbeats and rebalances, and 350 the default ones.
	count := 60
	if *defaultTimers {
		count = 350
	}
	tr.survive(t, "quorum lost", count, func() {
		for _, n := range d.cluster.Nodes {
			if n != last {
				n.Kill()
			}
		}
		await(t, "the last node knows that it is alone", func() bool { return last.Get("/readyz", nil) == http.StatusServiceUnavailable })
	})
	// A new connection, too, must find the last node.
	newcomer := startProducer(t, golang, d.gantry, tr.topic)
	await(t, "a new producer can send", func() bool {
		_, err := newcomer.try("send", "normal", "0", "1")
		return err == nil
	})

	d.cluster.Start()
	d.awaitRelays(t)
	for _, s := range tr.streams {
		s.stop()
	}
	tr.awaitFlow(t, 0)
	for _, a := range tr.consumers {
		await(t, "Gantry has caught up with "+a.group, func() bool {
			a.must(t, "commit")
			return tr.inGantry(a.group) == tr.length(t)
		})
		require.Equal(t, tr.length(t), tr.onBrokers(t, a.group))
	}
}

// length counts the messages on the brokers, among which are sends that were repeated.
func (f feed) length(t *testing.T) (sum int) {
	t.Helper()
	for _, name := range f.brokers {
		for queue := range queuesPerBroker {
			sum += int(number(succeed(t, f.d.broker(name).Addr, request(remoting.GetMaxOffset, "topic", f.topic, "queueId", queue)), "offset"))
		}
	}
	return sum
}
