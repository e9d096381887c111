//go:build bench

package bench

import (
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/bench/internal/load"
	"github.com/gantrymq/gantry/test/harness"
)

const (
	statusGroup, statusTopic = "bench-status-group", "bench-status-topic"

	statusMembers   = 1000
	silentMembers   = 100
	queuesPerMember = 4
	answerDelay     = time.Millisecond
	// heartbeatInterval is that of real clients.
	heartbeatInterval = 30 * time.Second
)

func BenchmarkConsumerStatus(b *testing.B) {
	r := newRow(b, "Consumer status, 1,000 members that each answer after 1 ms")
	ours, theirs, withSilent := r.series("Gantry", "ms"), r.series("broker", "ms"), r.series("Gantry, 100 silent", "s")

	broker := startBroker(b)
	broker.createGroup(statusGroup)
	onBroker := joinGroup(b, broker.Addr)
	warm(func(d time.Duration) { onBroker.askStatus(broker.Addr, d) })

	gantry := harness.StartCluster(b, 3)
	onGantry := joinGroup(b, gantry.Nodes[0].Addr, gantry.Nodes[1].Addr, gantry.Nodes[2].Addr)
	for round := range *rounds {
		ours.add(millis(onGantry.askStatus(gantry.Nodes[round%3].Addr, *roundTime).P50))
		theirs.add(millis(onBroker.askStatus(broker.Addr, *roundTime).P50))
	}
	r.atLeast("times faster than the broker", theirs.median()/ours.median(), 20)

	// The broker would wait 5 s for each silent member in turn.
	for _, m := range onGantry.members[:silentMembers] {
		m.silent.Store(true)
	}
	var longest time.Duration
	for round := range *rounds {
		took := onGantry.askStatus(gantry.Nodes[round%3].Addr, 0).Max
		withSilent.add(took.Seconds())
		longest = max(longest, took)
	}
	r.atMost("longest with 100 silent, in s", longest.Seconds(), 3)
}

// member is a consumer that only reports its offsets.
type member struct {
	id      string
	offsets body.QueueOffsets
	client  *harness.Client
	silent  atomic.Bool
}

type memberGroup struct {
	b        *testing.B
	members  []*member
	lastBeat time.Time
}

// joinGroup connects each member to one of the servers.
func joinGroup(b *testing.B, servers ...string) *memberGroup {
	b.Helper()
	g := &memberGroup{b: b}
	for i := range statusMembers {
		m := &member{id: "10.0.0.1@member-" + strconv.Itoa(i), offsets: body.QueueOffsets{}}
		for queue := i * queuesPerMember; queue < (i+1)*queuesPerMember; queue++ {
			m.offsets[body.MessageQueue{BrokerName: brokerName, Topic: statusTopic, QueueID: int32(queue)}] = int64(1_000_000 + queue)
		}
		answer := &remoting.Command{Body: marshal(b, body.ConsumerStatus{Queues: m.offsets})}
		m.client = harness.Dial(b, servers[i%len(servers)], func(request *remoting.Request) {
			if request.Code != remoting.GetClientConsumerStatus || m.silent.Load() {
				request.Drop()
				return
			}
			time.AfterFunc(answerDelay, func() { request.Reply(answer) })
		})
		g.members = append(g.members, m)
	}
	return g
}

func (g *memberGroup) beatIfDue() {
	if time.Since(g.lastBeat) < heartbeatInterval {
		return
	}
	g.lastBeat = time.Now()
	consumers := []body.Consumer{{
		Group:         statusGroup,
		ConsumeMode:   body.ConsumeMode{ConsumeType: "CONSUME_PASSIVELY", MessageModel: "CLUSTERING", FromWhere: "CONSUME_FROM_LAST_OFFSET"},
		Subscriptions: []body.Subscription{{Topic: statusTopic, Expression: "*", ExpressionType: "TAG", Version: 1}},
	}}
	for _, m := range g.members {
		m.client.Succeed(&remoting.Command{Code: remoting.Heartbeat, Body: marshal(g.b, body.Heartbeat{ClientID: m.id, Consumers: consumers})})
	}
}

// askStatus makes one call after another, and requires every offset of every member that answers.
func (g *memberGroup) askStatus(address string, duration time.Duration) load.Result {
	g.b.Helper()
	g.beatIfDue()
	script := &askingStatus{}
	result := driveScripts(g.b, address, []load.Script{script}, 1, duration)
	want := map[string]body.QueueOffsets{}
	for _, m := range g.members {
		if !m.silent.Load() {
			want[m.id] = m.offsets
		}
	}
	for _, reply := range script.replies {
		var status body.ConsumerStatus
		require.NoError(g.b, fastjson.Unmarshal(reply.Body, &status))
		require.Equal(g.b, want, status.Clients)
		for _, m := range g.members {
			if m.silent.Load() {
				require.Contains(g.b, reply.Remark, fmt.Sprintf("%q", m.id), "a silent member must be named")
			}
		}
	}
	return result
}

// askingStatus keeps the replies, so that reading them is not timed.
type askingStatus struct{ replies []*remoting.Command }

func (*askingStatus) Request(int) *remoting.Command {
	return harness.Request(remoting.GetConsumerStatus, "group", statusGroup, "topic", statusTopic)
}

func (a *askingStatus) Check(_ int, reply *remoting.Command) error {
	a.replies = append(a.replies, reply)
	return load.Succeeded(reply)
}
