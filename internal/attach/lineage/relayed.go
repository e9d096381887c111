package lineage

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
)

// maxRelayed bounds each of Relayed's tables. What does not fit costs repeats after a failover.
const maxRelayed = 1 << 20

// maxTenures bounds the deliveries that are kept for one queue and run.
const maxTenures = 8

// minAbsence is less than a master needs to become a slave and be elected again.
const minAbsence = 100 * time.Millisecond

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

// checked reports whether the leader has found the messages, or recorded their loss.
func (d Delivery) checked(b fsm.Broker, l fsm.Lineage) bool {
	return !d.Stands(b, l) || d.Run == b.Master && slices.ContainsFunc(l.Anchors, func(a fsm.Anchor) bool { return a.Offset > d.Last.Offset })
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

// tenured is a run's last delivery before it may have been a slave for a time. What it delivers
// once it is back says nothing of what it delivered before.
type tenured struct {
	Delivery
	at time.Time
	// tenure rises with each stall of the node, and each change of master that it hears of.
	tenure uint64
	// absence is how long the queue was quiet afterwards, or forever if the tenure rose.
	absence time.Duration
}

// succession is the last master that a node has heard of for a broker name, and how many came before.
type succession struct {
	address string
	changes uint64
}

// Relayed is one node's memory of its consumers' progress. It outlasts their connections and a
// lost quorum, so the leader can ask for it when it next registers a master.
type Relayed struct {
	started time.Time

	mu         sync.Mutex
	deliveries map[queueRun][]tenured
	commits    map[fsm.QueueKey]*Commit
	masters    map[string]succession
}

// NewRelayed returns an empty one.
func NewRelayed() *Relayed {
	return &Relayed{started: time.Now(), deliveries: map[queueRun][]tenured{}, commits: map[fsm.QueueKey]*Commit{}, masters: map[string]succession{}}
}

// NoteMaster is told whenever the node learns where a broker name's master is.
func (r *Relayed) NoteMaster(name, address string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := r.masters[name]; address != "" && address != last.address {
		r.masters[name] = succession{address, last.changes + 1}
	}
}

func (r *Relayed) noteDelivery(d Delivery, stalls uint64, v view) {
	r.mu.Lock()
	defer r.mu.Unlock()
	kept := r.deliveries[queueRun{d.Queue, d.Run}]
	next := tenured{Delivery: d, at: time.Now(), tenure: r.masters[d.Queue.Broker].changes + stalls}
	if len(kept) == 0 {
		if next.Queue.Topic = strings.Clone(d.Queue.Topic); len(r.deliveries) < maxRelayed {
			r.deliveries[queueRun{next.Queue, d.Run}] = []tenured{next}
		}
		return
	}
	old := &kept[len(kept)-1]
	next.Queue, old.absence = old.Queue, next.at.Sub(old.at)
	switch {
	case old.tenure != next.tenure:
		old.absence = math.MaxInt64
	case d.Offset < old.Offset && d.After <= old.After && d.Last.StoreMillis <= old.Last.StoreMillis:
		return // A message stored later at a lower offset would belong to a topic that was created again.
	}
	if old.absence < minAbsence || old.Last == d.Last && old.tenure == next.tenure {
		*old = next
		return
	}
	kept = slices.DeleteFunc(kept, func(d tenured) bool { return d.checked(v.broker, v.Lineage) })
	if len(kept) >= maxTenures {
		least := slices.MinFunc(kept, func(a, b tenured) int { return cmp.Compare(a.absence, b.absence) })
		i := slices.Index(kept, least)
		kept = slices.Delete(kept, i, i+1)
	}
	r.deliveries[queueRun{next.Queue, d.Run}] = append(kept, next)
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

// delivered returns the last messages of a run that still stand.
func (r *Relayed) delivered(queue fsm.Queue, run fsm.Master, v view) (last []rocketmq.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, d := range r.deliveries[queueRun{queue, run}] {
		if d.Stands(v.broker, v.Lineage) {
			last = append(last, d.Last)
		}
	}
	return last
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
	b, _ := state.Broker(name)
	for key, kept := range r.deliveries {
		for i, d := range kept {
			if key.Broker == name && (i == len(kept)-1 || !d.checked(b, state.Lineage(key.Queue))) {
				report.Deliveries = append(report.Deliveries, d.Delivery)
			}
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
	maps.DeleteFunc(r.deliveries, func(key queueRun, kept []tenured) bool { return obsolete(key.Queue, key.run, kept[len(kept)-1].Since) })
	maps.DeleteFunc(r.commits, func(key fsm.QueueKey, n *Commit) bool { return obsolete(key.OnBroker(), n.Run, n.Since) })
}
