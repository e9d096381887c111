//go:build bench

package bench

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/bench/internal/load"
	"github.com/gantrymq/gantry/test/harness"
)

// messenger is a producer or a puller.
type messenger interface {
	load.Script
	// slots is how many requests it keeps in flight.
	slots() int
	// messages counts those that it has moved so far.
	messages() int64
}

// way is one path to the broker.
type way struct {
	name, address string
	pids          []int // of the processes in between
}

func BenchmarkRelay(b *testing.B) {
	// Rows print in reverse.
	pulled, sent := newRow(b, "Pulls of 32 messages of 1 KiB, 64 in flight"), newRow(b, "Sends of 1 KiB, 256 in flight")
	broker := startBroker(b)
	broker.createTopic(messageTopic, messageQueues)
	producers, pullers := make([]*producer, 16), make([]*puller, 64)
	for id := range producers {
		producers[id] = newProducer(id)
	}
	for id := range pullers {
		pullers[id] = newPuller(b, id)
		broker.createGroup(pullers[id].group)
	}
	proxy := broker.nameServer.StartProxy(b)
	direct, proxied := way{"direct", broker.Addr, nil}, way{"proxy", proxy.Addr, []int{proxy.Pid()}}
	for _, w := range []way{direct, proxied} {
		warm(
			func(d time.Duration) { move(b, w, producers, d); verifySent(b, broker, producers) },
			func(d time.Duration) { move(b, w, pullers, d) },
		)
	}
	_, relayed := startRelay(b, broker)

	ofDirect, ofProxy := compareWays(sent, broker, producers, direct, relayed, proxied)
	sent.atLeast("Gantry ÷ direct", ofDirect, 0.9)
	sent.atLeast("Gantry ÷ proxy", ofProxy, 2)
	verifySent(b, broker, producers)
	ofDirect, ofProxy = compareWays(pulled, broker, pullers, direct, relayed, proxied)
	pulled.atLeast("Gantry ÷ direct", ofDirect, 0.8)
	pulled.atLeast("Gantry ÷ proxy", ofProxy, 1.5)
}

// startRelay attaches three nodes, and returns the way that their route gives to clients.
func startRelay(b *testing.B, broker realBroker) (*harness.Cluster, way) {
	b.Helper()
	gantry := harness.StartCluster(b, 3, "--attach", broker.nameServer.Addr, "--manage")
	relayed := way{name: "Gantry", address: relayOf(b, gantry)}
	for _, n := range gantry.Nodes {
		relayed.pids = append(relayed.pids, n.Pid())
	}
	return gantry, relayed
}

// relayOf waits until every node is in the route, and returns id 0.
func relayOf(b *testing.B, gantry *harness.Cluster) (address string) {
	b.Helper()
	client := gantry.Leader().Dial()
	require.EventuallyWithT(b, func(c *assert.CollectT) {
		reply, err := client.Conn.Call(b.Context(), harness.Request(remoting.GetRoute, "topic", messageTopic))
		require.NoError(c, err)
		require.NoError(c, load.Succeeded(reply))
		var route body.Route
		require.NoError(c, fastjson.Unmarshal(reply.Body, &route))
		require.Len(c, route.Brokers, 1)
		require.Len(c, route.Brokers[0].Addresses, len(gantry.Nodes))
		address = route.Brokers[0].Addresses[0]
	}, 4*harness.Patience, 10*harness.Poll)
	return address
}

// compareWays reports CPU too: on a small machine, what a relay uses is taken from the broker.
func compareWays[M messenger](r *row, broker realBroker, clients []M, direct, relayed, proxied way) (ofDirect, ofProxy float64) {
	ways := []way{direct, relayed, proxied}
	rates, ownCPU, brokerCPU := map[string]*series{}, map[string]*series{}, map[string]*series{}
	for _, w := range ways {
		rates[w.name] = r.series(w.name, "messages/s")
		brokerCPU[w.name] = r.series(w.name+", the broker's CPU", "µs a request")
		if len(w.pids) > 0 {
			ownCPU[w.name] = r.series(w.name+", its own CPU", "µs a request")
		}
	}
	for range *rounds {
		for _, w := range ways {
			own, theirs := cpuSince(r.b, w.pids...), cpuSince(r.b, broker.Pid())
			result, messages := move(r.b, w, clients, *roundTime)
			rates[w.name].add(float64(messages) / result.Took.Seconds())
			brokerCPU[w.name].add(float64(theirs().Microseconds()) / float64(result.Requests))
			if len(w.pids) > 0 {
				ownCPU[w.name].add(float64(own().Microseconds()) / float64(result.Requests))
			}
		}
	}
	rate := rates[relayed.name].median()
	return rate / rates[direct.name].median(), rate / rates[proxied.name].median()
}

// cpuSince returns a reading of what some processes have used from now on.
func cpuSince(b *testing.B, pids ...int) func() time.Duration {
	b.Helper()
	total := func() (used time.Duration) {
		for _, pid := range pids {
			used += cpuTime(b, pid)
		}
		return used
	}
	start := total()
	return func() time.Duration { return total() - start }
}

// move runs one turn, and counts its messages.
func move[M messenger](b *testing.B, w way, clients []M, duration time.Duration) (_ load.Result, messages int64) {
	b.Helper()
	var scripts []load.Script
	for _, c := range clients {
		scripts = append(scripts, c)
		messages -= c.messages()
	}
	result := driveScripts(b, w.address, scripts, clients[0].slots(), duration)
	for _, c := range clients {
		messages += c.messages()
	}
	return result, messages
}

// verifySent requires each queue to hold as many messages as were acknowledged. The broker
// lists a message in its queue only after it has acknowledged it.
func verifySent(b *testing.B, broker realBroker, producers []*producer) {
	b.Helper()
	client := harness.Dial(b, broker.Addr)
	defer client.Conn.Close()
	for queue := range messageQueues {
		var want int64
		for _, p := range producers {
			want += p.stored[queue]
		}
		require.EventuallyWithT(b, func(c *assert.CollectT) {
			reply, err := client.Conn.Call(b.Context(), harness.Request(remoting.GetMaxOffset, "topic", messageTopic, "queueId", queue))
			require.NoError(c, err)
			require.Equal(c, strconv.FormatInt(want, 10), reply.Fields.Get("offset"), "messages in queue %d", queue)
		}, harness.Patience, harness.Poll)
	}
}
