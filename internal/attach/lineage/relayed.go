package lineage

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
)

// maxRelayed bounds each of Relayed's tables. What does not fit costs repeats after a failover.
const maxRelayed = 1 << 20

// Delivery is the furthest that a node's consumers have read a queue under one master.
type Delivery struct {
	Queue fsm.Queue        `json:"queue"`
	Last  rocketmq.Message `json:"last"`
	// Proof has the offset after Last, or a later one if a filter passed over what followed.
	Proof
}

// Stands reports whether no truncation that is on record has taken the messages since.
func (d Delivery) Stands(b fsm.Broker, l fsm.Lineage) bool {
	after := d.After
	if d.Early && d.Run == b.Master && d.Since == b.Preceding { // That master's own came before them.
		after = max(after, b.Since)
	}
	return !slices.ContainsFunc(l.Truncations, func(t fsm.Truncation) bool { return t.Index > after && t.Point < d.Offset })
}

// Commit is the last offset that a node passed to a master for a group, having verified it.
type Commit struct {
	Key fsm.QueueKey `json:"key"`
	Proof
	// Change is that of the latest delivery to the row which the node knew of.
	Change uint64 `json:"change,omitempty"`
}

// Report is what a node has relayed to a broker name.
type Report struct {
	Deliveries []Delivery `json:"deliveries,omitempty"`
	Commits    []Commit   `json:"commits,omitempty"`
	// Span is how far back the node remembers.
	Span time.Duration `json:"span"`
}

type queueRun struct {
	fsm.Queue
	run fsm.Master
}

// Relayed is one node's memory of its consumers' progress. It outlasts their connections and a
// lost quorum, so the leader can ask for it when it next registers a master.
type Relayed struct {
	started time.Time

	mu         sync.Mutex
	deliveries map[queueRun]*Delivery
	commits    map[fsm.QueueKey]*Commit
}

// NewRelayed returns an empty one.
func NewRelayed() *Relayed {
	return &Relayed{started: time.Now(), deliveries: map[queueRun]*Delivery{}, commits: map[fsm.QueueKey]*Commit{}}
}

func (r *Relayed) noteDelivery(d Delivery) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch old := r.deliveries[queueRun{d.Queue, d.Run}]; {
	case old == nil && len(r.deliveries) < maxRelayed:
		d.Queue.Topic = strings.Clone(d.Queue.Topic)
		r.deliveries[queueRun{d.Queue, d.Run}] = new(d)
	// A message stored later at a lower offset belongs to a topic that was created again.
	case old != nil && (d.Offset >= old.Offset || d.After > old.After || d.Last.StoreMillis > old.Last.StoreMillis):
		old.Last, old.Proof = d.Last, d.Proof
	}
}

func (r *Relayed) noteCommit(c Commit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if old := r.commits[c.Key]; old != nil {
		c.Key = old.Key
		*old = c
	} else if len(r.commits) < maxRelayed {
		c.Key = c.Key.Clone()
		r.commits[c.Key] = new(c)
	}
}

func (r *Relayed) delivery(queue fsm.Queue, run fsm.Master) (d Delivery, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := r.deliveries[queueRun{queue, run}]; n != nil {
		return *n, true
	}
	return d, false
}

// Commit returns the last for a queue, or a zero one.
func (r *Relayed) Commit(key fsm.QueueKey) (c Commit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := r.commits[key]; n != nil {
		return *n
	}
	return c
}

// Report leaves out the commits that the state has.
func (r *Relayed) Report(state *fsm.State, name string) (report Report) {
	report.Span = time.Since(r.started)
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, n := range r.deliveries {
		if key.Broker == name {
			report.Deliveries = append(report.Deliveries, *n)
		}
	}
	for key, n := range r.commits {
		if key.Broker == name && state.Offset(key) != n.Offset {
			report.Commits = append(report.Commits, *n)
		}
	}
	return report
}

// Prune forgets what concerns a topic that is gone, or a master that has been replaced.
func (r *Relayed) Prune(state *fsm.State) {
	obsolete := func(queue fsm.Queue, run fsm.Master, since uint64) bool {
		b, _ := state.Broker(queue.Broker)
		_, exists := state.Topic(queue.Broker, queue.Topic)
		return !exists || run != b.Master && since < b.Since && !b.Unchecked && state.Lineage(queue).Unverified != run
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.deliveries, func(key queueRun, n *Delivery) bool { return obsolete(key.Queue, key.run, n.Since) })
	maps.DeleteFunc(r.commits, func(key fsm.QueueKey, n *Commit) bool { return obsolete(key.OnBroker(), n.Run, n.Since) })
}
