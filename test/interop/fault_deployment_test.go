//go:build interop

package interop

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// networksTaken counts the loopback networks given out, from 127.1.1.0/24 on.
var networksTaken atomic.Int32

// layOut returns three managing nodes beside the farm, with plain routes, and does not start them.
func (f *farm) layOut(t *testing.T, flags ...string) *deployment {
	t.Helper()
	// The JVMs can starve a node for longer than the default election timeout.
	flags = slices.Concat(f.attachFlags(), []string{"--manage", "--relay-ports", "9900-9915", "--election-timeout", "1s"}, flags)
	d := &deployment{farm: f, cluster: harness.NewCluster(t, 3, flags...)}
	network := networksTaken.Add(1)
	for i, n := range d.cluster.Nodes {
		n.Addr = fmt.Sprintf("127.1.%d.%d:9876", network, i+1)
	}
	d.gantry = d.cluster.NameServers()
	return d
}

// start returns once every node relays every broker name.
func (d *deployment) start(t *testing.T) *deployment {
	t.Helper()
	d.cluster.Start()
	d.awaitSeen(t, d.cluster)
	d.awaitRelays(t)
	return d
}

// gantryctl reports to t, which the cluster's own Ctl does not in a subtest.
func (d *deployment) gantryctl(t *testing.T, command string) harness.Output {
	t.Helper()
	return (&site{gantry: d.cluster}).ctl(t, command)
}

// fetch asks the leader until it answers.
func fetch[T any](t *testing.T, d *deployment, path string) (reply T) {
	t.Helper()
	awaitEqual(t, "GET "+path, http.StatusOK, func() int {
		reply = *new(T)
		return d.cluster.Leader().Get(path, &reply)
	})
	return reply
}

// awaitPolls returns once Gantry has read each present master so many times from start to finish.
func (d *deployment) awaitPolls(t *testing.T, count int) {
	t.Helper()
	for range count + 1 {
		since := time.Now()
		for name, master := range d.masters {
			await(t, "Gantry has read "+master.Addr+" again", func() bool {
				return slices.ContainsFunc(fetch[api.Brokers](t, d, "/v1/brokers").Brokers, func(b api.Broker) bool {
					return b.Name == name && b.Master == master.Addr && b.LastPoll.After(since)
				})
			})
		}
	}
}

// awaitNoDrift waits until `gantryctl drift` exits with 0.
func (d *deployment) awaitNoDrift(t *testing.T) {
	t.Helper()
	awaitEqual(t, "drift", "", func() string {
		if drift := fetch[api.Drift](t, d, "/v1/drift"); !drift.InSync {
			return asJSON(drift)
		}
		if out := d.gantryctl(t, "drift"); out.Code != 0 {
			return out.Stdout + out.Stderr
		}
		return ""
	})
}

// storedRecord is what tells one message in a queue from another.
type storedRecord struct {
	offset, storeMillis int64
	storeHost           [8]byte
	body                string
}

// stored reads a whole queue from a master or a slave.
func (b *realBroker) stored(t *testing.T, topic string, queue int) (records []storedRecord) {
	t.Helper()
	const carriesSubscription = 4
	for offset := int64(0); ; {
		reply := callOnce(t, b.Addr, request(remoting.PullMessage, "consumerGroup", "TOOLS_CONSUMER", "topic", topic, "queueId", queue,
			"queueOffset", offset, "maxMsgNums", 32, "sysFlag", carriesSubscription, "subscription", "*", "expressionType", "TAG",
			"subVersion", 0, "commitOffset", 0, "suspendTimeoutMillis", 0))
		if reply.Code == remoting.PullNotFound {
			return records
		}
		require.Contains(t, []remoting.Code{remoting.Success, remoting.PullOffsetMoved}, reply.Code, reply.Remark)
		for rest := reply.Body; len(rest) > 0; rest = rest[binary.BigEndian.Uint32(rest):] {
			records = append(records, storedRecord{
				offset: int64(binary.BigEndian.Uint64(rest[20:])), storeMillis: int64(binary.BigEndian.Uint64(rest[56:])),
				storeHost: [8]byte(rest[64:]), body: string(rest[88:][:binary.BigEndian.Uint32(rest[84:])]),
			})
		}
		offset = number(reply, "nextBeginOffset")
	}
}

// held returns the numbers that the present masters hold, sorted.
func (f feed) held(t *testing.T) (numbers []int) {
	t.Helper()
	for _, name := range f.brokers {
		for queue := range queuesPerBroker {
			for _, record := range f.d.broker(name).stored(t, f.topic, queue) {
				n, err := strconv.Atoi(record.body)
				require.NoError(t, err)
				numbers = append(numbers, n)
			}
		}
	}
	slices.Sort(numbers)
	return numbers
}

// awaitHeld waits until the numbers, which a broker acknowledges first, are in their queues.
func (f feed) awaitHeld(t *testing.T, numbers []int) {
	t.Helper()
	await(t, "the messages are in their queues", func() bool {
		held := f.held(t)
		return !slices.ContainsFunc(numbers, func(n int) bool { return !slices.Contains(held, n) })
	})
}

// awaitSettled waits until each consumer, a relayed group by itself, has committed all that the masters hold.
func (f feed) awaitSettled(t *testing.T, consumers ...*application) {
	t.Helper()
	for _, a := range consumers {
		f.awaitCommitted(t, f.length(t), a)
	}
	f.awaitAllReplicated(t, f.length(t), consumers)
}

// park leaves a relayed group without members at the end of the topic, and returns its name.
func (f feed) park(t *testing.T, role string) string {
	t.Helper()
	a := f.consume(t, golang, f.d.gantry, role)
	awaitReceived(t, f.held(t), a)
	f.awaitSettled(t, a)
	a.stop(t)
	// A node that died before the others heard of the departure would leave the member listed for 45 s.
	for _, n := range f.d.cluster.Nodes {
		await(t, n.ID+" lists no member of "+a.group, func() bool {
			var g api.Group
			return n.Get("/v1/groups/"+a.group, &g) == http.StatusOK && len(g.Members) == 0
		})
	}
	return a.group
}

// requireResumesWith gives a parked group a member, which must get the numbers and nothing else.
func (f feed) requireResumesWith(t *testing.T, group string, numbers []int) {
	t.Helper()
	a := startConsumer(t, golang, f.d.gantry, f.topic, group)
	awaitReceived(t, numbers, a)
	f.awaitSettled(t, a)
	require.Equal(t, numbers, slices.Compact(received(t, a)), group)
	a.stop(t)
}
