package metrics

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/checkpoint"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/cluster/peer"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach"
	"github.com/gantrymq/gantry/internal/serve"
	"github.com/gantrymq/gantry/internal/serve/standalone"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

const (
	patience = 30 * time.Second
	poll     = 20 * time.Millisecond
)

// fakeBroker answers what a poll asks of a master, and what it asks of a name server.
type fakeBroker struct {
	name, address string

	mu         sync.Mutex
	down       bool
	bootMillis int
	listed     map[string]body.Broker
	ends       map[string][]int64
	groups     map[string]fsm.GroupConfig
	offsets    map[string]map[int32]int64
}

func listen(tb testing.TB) net.Listener {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	return listener
}

func startBroker(tb testing.TB, name string, ends map[string][]int64) *fakeBroker {
	tb.Helper()
	listener := listen(tb)
	b := &fakeBroker{
		name: name, address: listener.Addr().String(), bootMillis: 1, ends: ends,
		groups: map[string]fsm.GroupConfig{}, offsets: map[string]map[int32]int64{},
	}
	server := remoting.NewServer(listener, remoting.ServerOptions{Options: remoting.Options{NewSession: func(conn *remoting.Conn) remoting.Session {
		session := brokerSession{fakeBroker: b, conn: conn}
		b.change(func() { session.run = b.bootMillis })
		return session
	}}})
	tb.Cleanup(func() { server.Close() })
	return b
}

func (b *fakeBroker) change(edit func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	edit()
}

func (b *fakeBroker) commit(group, topic string, offsets ...int64) {
	b.change(func() {
		b.groups[group], b.offsets[topic+"@"+group] = fsm.NewGroupConfig(group), map[int32]int64{}
		for queue, offset := range offsets {
			b.offsets[topic+"@"+group][int32(queue)] = offset
		}
	})
}

func (b *fakeBroker) restart(edit func()) {
	b.change(func() {
		b.bootMillis++
		edit()
	})
}

// brokerSession is a connection to one run of the broker, and ends with it.
type brokerSession struct {
	*fakeBroker
	conn *remoting.Conn
	run  int
}

func (brokerSession) Closed() {}

func (b brokerSession) Serve(r *remoting.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.run != b.bootMillis {
		r.Drop()
		go b.conn.Close()
		return
	}
	if b.down {
		r.Reply(&remoting.Command{Code: remoting.SystemError})
		return
	}
	switch r.Code {
	case remoting.GetBrokerConfig:
		r.Reply(&remoting.Command{Body: []byte("fileReservedTime=72\n")})
		return
	case remoting.GetMaxOffset:
		queue, _ := strconv.Atoi(r.Fields.Get("queueId"))
		r.Reply(&remoting.Command{Fields: remoting.Fields{{Key: "offset", Value: fmt.Sprint(b.ends[r.Fields.Get("topic")][queue])}}})
		return
	default:
	}
	data, err := fastjson.Marshal(b.answer(&r.Command))
	if err != nil {
		panic(err)
	}
	r.Reply(&remoting.Command{Body: data})
}

func (b *fakeBroker) answer(request *remoting.Command) any {
	switch request.Code {
	case remoting.GetClusterInfo:
		return body.ClusterInfo{Brokers: b.listed}
	case remoting.GetBrokerRuntimeInfo:
		return body.Table{Table: map[string]string{"bootTimestamp": strconv.Itoa(b.bootMillis), "brokerVersionDesc": "V4_9_7"}}
	case remoting.GetAllConsumerOffset:
		return body.OffsetTable{Offsets: b.offsets}
	case remoting.GetAllGroupConfig:
		return body.GroupTable[fsm.GroupConfig]{Groups: b.groups}
	case remoting.GetAllTopicConfig:
		table := body.TopicTable[fsm.TopicConfig]{Topics: map[string]fsm.TopicConfig{}}
		for topic, ends := range b.ends {
			table.Topics[topic] = fsm.NewTopicConfig(topic, int32(len(ends)))
		}
		return table
	case remoting.GetTopicStats:
		topic, stats := request.Fields.Get("topic"), body.TopicStats{Queues: map[body.MessageQueue]body.QueueRange{}}
		for queue, end := range b.ends[topic] {
			stats.Queues[body.MessageQueue{Topic: topic, BrokerName: b.name, QueueID: int32(queue)}] = body.QueueRange{Max: end, UpdatedMillis: 1}
		}
		return stats
	case remoting.GetConsumeTimeSpan:
		var spans body.TimeSpans
		for queue := range b.ends[request.Fields.Get("topic")] {
			spans.Queues = append(spans.Queues, body.TimeSpan{Queue: body.MessageQueue{QueueID: int32(queue)}, DelayMillis: 60000})
		}
		return spans
	default:
		return struct{}{}
	}
}

// testNode is a cluster of one in this process.
type testNode struct {
	*Metrics
	tb        testing.TB
	transport *peer.Transport
	budget    *remoting.Budget
}

func newNode(tb testing.TB) testNode {
	tb.Helper()
	log, listener := hclog.NewNullLogger(), listen(tb)
	dir, err := cluster.OpenDataDir(tb.TempDir(), "n1", log)
	require.NoError(tb, err)
	self, transport := cluster.Member{ID: "n1", Address: listener.Addr().String()}, peer.Listen("n1", listener, nil, log)
	node := cluster.New(cluster.Config{Self: self, Peers: []cluster.Member{self}, DataDir: dir, Transport: transport, ClientAddress: "127.0.0.1:1"})
	tb.Cleanup(func() {
		node.Close()
		transport.Close()
		dir.Close()
	})
	budget := remoting.NewBudget(1 << 20)
	return testNode{Metrics: New(node, budget, "test", serve.Labels()), tb: tb, transport: transport, budget: budget}
}

// startNode returns a node that reports, and is attached if there are brokers.
func startNode(tb testing.TB, interval time.Duration, brokers ...*fakeBroker) testNode {
	tb.Helper()
	n := newNode(tb)
	checkpoints, err := checkpoint.Open(checkpoint.Config{Dir: tb.TempDir(), MaxAge: checkpoint.DefaultMaxAge, MaxBytes: checkpoint.DefaultMaxBytes})
	require.NoError(tb, err)
	require.NoError(tb, n.node.Start(tb.Context()))
	log := hclog.NewNullLogger()
	registry := channels.Start(channels.Config{Cluster: n.node, Transport: n.transport, Logger: log, Notifies: func(string) bool { return true }})
	tb.Cleanup(registry.Close)
	cfg := admin.Config{
		Node: n.node, Transport: n.transport, Channels: registry, Brokers: standalone.Brokers{}, Logger: log,
		Checkpoints: checkpoints, CheckpointInterval: time.Hour,
	}
	if len(brokers) > 0 {
		names, listed := startBroker(tb, "", nil), map[string]body.Broker{}
		for _, b := range brokers {
			listed[b.name] = body.Broker{Name: b.name, Cluster: "main", Addresses: map[int64]string{0: b.address}}
		}
		names.change(func() { names.listed = listed })
		reconciler := attach.Start(attach.Config{Node: n.node, Transport: n.transport, Channels: registry, Logger: log, NameServers: []string{names.address}, Interval: interval})
		tb.Cleanup(reconciler.Close)
		cfg.Brokers = attach.Brokers{Reconciler: reconciler}
	}
	service := admin.Start(cfg)
	tb.Cleanup(service.Close)
	n.Attach(service)
	for _, b := range brokers { // Not by scraping, which would slow the first poll of a benchmark's tables.
		require.Eventually(tb, func() bool {
			known, met := n.node.Local().View().Broker(b.name)
			return met && !known.Unchecked
		}, 4*patience, poll)
	}
	n.await("gantry_reporting", 1)
	for _, b := range brokers {
		n.await(onBroker("gantry_broker_up", b.name), 1)
	}
	return n
}

func onBroker(name, broker string) string {
	return fmt.Sprintf(`%s{broker=%q,cluster="main"}`, name, broker)
}

func lagOf(group, topic string) string {
	return fmt.Sprintf(`rocketmq_group_diff{group=%q,topic=%q}`, group, topic)
}

func (n testNode) text(visible func(group, topic string) bool) string {
	w := httptest.NewRecorder()
	n.Serve(w, httptest.NewRequest(http.MethodGet, "/metrics", nil), visible)
	assert.Equal(n.tb, http.StatusOK, w.Code, w.Body)
	return w.Body.String()
}

// scrape returns the values by name and labels, as the text format spells those.
func (n testNode) scrape() map[string]float64 {
	values := map[string]float64{}
	for line := range strings.Lines(n.text(nil)) {
		if i := strings.LastIndexByte(line, ' '); line[0] != '#' {
			values[line[:i]], _ = strconv.ParseFloat(strings.TrimSpace(line[i:]), 64)
		}
	}
	return values
}

// await returns the first scrape in which a series has a value.
func (n testNode) await(series string, want float64) (values map[string]float64) {
	n.tb.Helper()
	require.EventuallyWithT(n.tb, func(c *assert.CollectT) {
		values = n.scrape()
		got, present := values[series]
		assert.True(c, present && got == want, "%s is %v (present: %v), not %v", series, got, present, want)
	}, patience, poll)
	return values
}

func (n testNode) propose(command fsm.Command) {
	n.tb.Helper()
	_, err := n.node.Propose(n.tb.Context(), command)
	require.NoError(n.tb, err)
}
