// Package scene sets up what an attached test plays on: a simulated RocketMQ, real nodes
// attached to it, and clients. Its methods fail the test, so only the test's own goroutine
// may call them, unless their comment says otherwise.
package scene

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/internal/network"
	"github.com/gantrymq/gantry/test/simulator"
)

// DefaultBroker is the broker name of a scene that names none.
const DefaultBroker = "broker-a"

// Config describes a Scene. The zero value is three managing nodes beside one name server
// and DefaultBroker, a 5.5 master with one slave.
type Config struct {
	Simulator simulator.Config
	// Topics are created with so many queues on every master, before the nodes start.
	Topics map[string]int32
	Nodes  int
	// ReadOnly leaves out --manage and --relay-ports.
	ReadOnly bool
	// Flags go to every node, and win over the scene's.
	Flags []string
}

// Scene lasts until the test ends.
type Scene struct {
	Simulator *simulator.Cluster
	Nodes     []*Node
	// Network carries the connections between the nodes.
	Network *network.Network

	tb      testing.TB
	cfg     Config
	cluster *harness.Cluster
	numbers atomic.Int64
	clients atomic.Int64
}

// New starts the simulator, and lays the nodes out without starting them.
func New(tb testing.TB, cfg Config) *Scene {
	tb.Helper()
	if len(cfg.Simulator.Brokers) == 0 {
		cfg.Simulator.Brokers = []simulator.BrokerConfig{{Name: DefaultBroker, Slaves: 1}}
	}
	s := &Scene{Simulator: simulator.Start(tb, cfg.Simulator), Network: network.New(tb), tb: tb, cfg: cfg}
	for topic, queues := range cfg.Topics {
		s.Simulator.CreateTopic(topic, queues)
	}
	for _, b := range s.Simulator.Brokers() {
		for _, slave := range b.Slaves() {
			slave.SyncMetadata()
		}
	}
	s.cluster = harness.NewCluster(tb, cmp.Or(cfg.Nodes, 3))
	for _, n := range s.cluster.Nodes {
		s.Nodes = append(s.Nodes, s.newNode(n))
	}
	return s
}

// Start returns a scene whose nodes are ready.
func Start(tb testing.TB, cfg Config) *Scene {
	tb.Helper()
	s := New(tb, cfg)
	s.Start()
	return s
}

// Start starts every stopped node, and waits until all are ready and relay every broker name.
func (s *Scene) Start() {
	s.tb.Helper()
	s.cluster.Start()
	for _, n := range s.Nodes {
		s.Await(n.ID+" to know and relay every broker name", func() bool {
			var list api.Brokers
			n.Get("/v1/brokers", &list)
			s.noteRelays(list)
			return len(list.Brokers) >= len(s.Simulator.Brokers()) &&
				!slices.ContainsFunc(list.Brokers, func(b api.Broker) bool { return !s.cfg.ReadOnly && len(b.Relays) < len(s.Nodes) })
		})
	}
}

// Broker returns the first broker name.
func (s *Scene) Broker() *simulator.Broker { return s.Simulator.Brokers()[0] }

// Reachable returns the nodes that run, and are neither frozen nor cut off.
func (s *Scene) Reachable() []*Node {
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(n *Node) bool { return !n.Running() || n.frozen || n.cutOff })
}

// Leader waits for a reachable node that a majority confirms as its leader.
func (s *Scene) Leader() (leader *Node) {
	s.tb.Helper()
	s.Await("a leader", func() bool {
		var confirmed api.Leader
		nodes := s.Reachable()
		if len(nodes) == 0 || nodes[0].Get("/v1/cluster/leader", &confirmed) != http.StatusOK {
			return false
		}
		if i := slices.IndexFunc(nodes, func(n *Node) bool { return n.ID == confirmed.ID }); i >= 0 {
			leader = nodes[i]
		}
		return leader != nil
	})
	return leader
}

// Followers returns the reachable nodes other than the leader.
func (s *Scene) Followers() []*Node {
	s.tb.Helper()
	leader := s.Leader()
	return slices.DeleteFunc(s.Reachable(), func(n *Node) bool { return n == leader })
}

// MoveLeader makes a node the leader.
func (s *Scene) MoveLeader(to *Node) {
	s.tb.Helper()
	s.Await(to.ID+" to lead", func() bool {
		return s.Leader() == to || to.Call(s.tb.Context(), http.MethodPost, "/v1/cluster/leader", api.Leader{ID: to.ID}, nil) == nil
	})
}

// Ctl runs gantryctl with every reachable node as an endpoint.
func (s *Scene) Ctl(args ...string) harness.Output {
	s.tb.Helper()
	var urls []string
	for _, n := range s.Reachable() {
		urls = append(urls, n.URL(""))
	}
	return harness.Ctl(s.tb, append([]string{"--endpoints", strings.Join(urls, ",")}, args...)...)
}

// Stored returns the offset that Gantry holds for a group, or -1.
func (s *Scene) Stored(group string, q Queue) int64 {
	s.tb.Helper()
	var described api.Group
	s.Await("a description of "+group, func() bool {
		status := s.Leader().Get("/v1/groups/"+group, &described)
		return status == http.StatusOK || status == http.StatusNotFound
	})
	for _, o := range described.Offsets {
		if o.Queue == (api.Queue{Broker: q.BrokerName, Topic: q.Topic, ID: q.QueueID}) {
			return o.Offset
		}
	}
	return -1
}

// AwaitPoll waits until the leader has made a whole poll of every broker name that began after this call.
func (s *Scene) AwaitPoll() {
	s.tb.Helper()
	for range 2 { // The first poll to end may have begun earlier.
		since := time.Now()
		s.Await("a poll of every broker name", func() bool {
			var list api.Brokers
			return s.Leader().Get("/v1/brokers", &list) == http.StatusOK && len(list.Brokers) > 0 &&
				!slices.ContainsFunc(list.Brokers, func(b api.Broker) bool { return !b.LastPoll.After(since) })
		})
	}
}

// Await polls until something has happened, for harness.Patience at most.
func (s *Scene) Await(what string, happened func() bool) {
	s.tb.Helper()
	s.Retry(what, func() error {
		if !happened() {
			return fmt.Errorf("not within %s", harness.Patience)
		}
		return nil
	})
}

// Retry repeats an attempt until it succeeds, for harness.Patience at most.
func (s *Scene) Retry(what string, attempt func() error) {
	s.tb.Helper()
	err := attempt()
	for end := time.Now().Add(harness.Patience); err != nil && time.Now().Before(end); err = attempt() {
		time.Sleep(harness.Poll)
	}
	require.NoError(s.tb, err, "gave up waiting for %s", what)
}

// AwaitValue polls until get returns want. It may fail the test itself.
func AwaitValue[T any](tb testing.TB, want T, get func() T, msgAndArgs ...any) {
	tb.Helper()
	got := get()
	for end := time.Now().Add(harness.Patience); !assert.ObjectsAreEqual(want, got) && time.Now().Before(end); got = get() {
		time.Sleep(harness.Poll)
	}
	require.Equal(tb, want, got, msgAndArgs...)
}
