// Package traffic keeps clients busy on every node of a cluster, over RocketMQ's
// protocol, and records what they asked and were told.
package traffic

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/gantrymq/gantry/test/cluster/internal/model"
)

// Topic must exist, with model.Queues queues, before traffic starts.
const Topic = "orders"

// Traffic is the clients of one run.
type Traffic struct {
	seed   uint64
	began  time.Time
	shards shards

	mu      sync.Mutex
	nodes   map[string]*node
	clients int
	record  Record
}

// Record is what the clients saw.
type Record struct {
	History []model.Operation
	// WholeStatuses counts the status calls that claimed to have missed nobody.
	WholeStatuses int
	// Surprises are replies that no fault excuses.
	Surprises []error
}

// node is the clients of one node. The Traffic's lock guards the last three fields.
type node struct {
	id, address string
	stop        context.CancelFunc
	clients     sync.WaitGroup

	lastWrite   time.Time // when the latest acknowledged write was sent
	memberSince time.Time // when its consumer joined; zero while that is not connected
	leaving     bool
}

// New returns traffic with no nodes. The seed decides what each client asks.
func New(seed uint64) *Traffic {
	return &Traffic{seed: seed, began: time.Now(), nodes: map[string]*node{}}
}

// Now reads the clock of the history.
func (t *Traffic) Now() time.Duration { return time.Since(t.began) }

// Attach starts clients on a node. They reconnect for as long as it takes.
func (t *Traffic) Attach(id, address string) {
	ctx, stop := context.WithCancel(context.Background())
	n := &node{id: id, address: address, stop: stop}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.nodes[id] = n
	for _, habit := range habits() {
		t.clients++
		c := &client{traffic: t, node: n, habit: habit, id: t.clients, random: rand.New(rand.NewPCG(t.seed, uint64(t.clients)))}
		n.clients.Go(func() { c.run(ctx) })
	}
	n.clients.Go(func() { t.consume(ctx, n) })
	n.clients.Go(func() { t.askForStatus(ctx, n) })
}

// Excuse says that a node is leaving the cluster, and will drop out of status calls.
// Its clients carry on.
func (t *Traffic) Excuse(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.nodes[id].leaving = true
}

// Detach stops a node's clients.
func (t *Traffic) Detach(id string) {
	t.mu.Lock()
	n := t.nodes[id]
	delete(t.nodes, id)
	t.mu.Unlock()
	n.stop()
	n.clients.Wait()
}

// Stop stops all clients.
func (t *Traffic) Stop() {
	t.mu.Lock()
	nodes := t.nodes
	t.nodes = map[string]*node{}
	t.mu.Unlock()
	for _, n := range nodes {
		n.stop()
	}
	for _, n := range nodes {
		n.clients.Wait()
	}
}

// WroteSince reports whether a node has acknowledged a write sent after a moment.
func (t *Traffic) WroteSince(id string, moment time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.nodes[id].lastWrite.After(moment)
}

// Record returns what has been recorded so far.
func (t *Traffic) Record() Record {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.record
}

// Err reports the first surprises.
func (r Record) Err() error { return errors.Join(r.Surprises[:min(len(r.Surprises), 10)]...) }

// Count returns how many operations ended in each way, by kind.
func (r Record) Count() map[model.Outcome]map[model.Kind]int {
	counts := map[model.Outcome]map[model.Kind]int{}
	for _, op := range r.History {
		if counts[op.Reply.Outcome] == nil {
			counts[op.Reply.Outcome] = map[model.Kind]int{}
		}
		counts[op.Reply.Outcome][op.Request.Kind]++
	}
	return counts
}

// liveShards is one a node: few enough that clients of different nodes keep meeting, and
// enough that a shard is not left as soon as the cluster is slow.
func (t *Traffic) liveShards() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return max(1, len(t.nodes))
}

func (t *Traffic) note(n *node, op model.Operation, surprise error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.record.History = append(t.record.History, op)
	if surprise != nil {
		t.record.Surprises = append(t.record.Surprises, surprise)
	}
	if sent := t.began.Add(op.Start); op.Reply.Outcome == model.Done && !op.Request.Kind.Reads() && sent.After(n.lastWrite) {
		n.lastWrite = sent
	}
}
