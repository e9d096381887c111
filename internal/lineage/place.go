package lineage

import (
	"slices"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/broker"
)

// maxRedirects allows for lost replies, and lets go a client that insists on its offset.
const maxRedirects = 3

// place is where one connection stands in one queue, and in whose messages.
type place struct {
	// conn is the connection to the broker on which the rest was last verified.
	conn Conn
	next int64
	// unjudged is where the client began, for as long as the state cannot judge that.
	unjudged int64
	// anchors and last describe the queue as the client has it.
	anchors []fsm.Anchor
	last    broker.Message
	// heeded is the log index of the latest truncation that is accounted for, and passed that of
	// the latest which the state was told of.
	heeded, passed uint64

	// fork, unless Unbounded, is where the client's messages stopped being the master's. It had
	// got to stale by then, and may go on committing that.
	fork, stale int64
	redirects   int
	// unrecorded means that the master kept running, and the leader has yet to find the fork.
	unrecorded bool
}

func newPlace(conn Conn, next int64, v view) *place {
	p := &place{conn: conn, next: next, fork: fsm.Unbounded, heeded: v.lastTruncation()}
	if v.verified(conn.Master) {
		p.anchors = v.Anchors
	}
	return p
}

// cutAt is told that the messages above a point are no longer those that the place knows.
func (p *place) cutAt(point int64) {
	p.anchors = slices.DeleteFunc(slices.Clone(p.anchors), func(a fsm.Anchor) bool { return a.Offset > point })
	if p.last.Offset >= point {
		p.last = broker.Message{}
	}
	if p.next > point {
		p.fork, p.stale, p.next, p.redirects = min(p.fork, point), max(p.stale, p.next), point, maxRedirects
	}
}

// heed applies the truncations of a master that kept running. Any other ends its connections,
// after which the place is verified anyway.
func (p *place) heed(v view) {
	for _, t := range v.Truncations {
		if t.Index > p.heeded {
			if p.heeded = t.Index; t.InPlace {
				p.cutAt(t.Point)
				p.unrecorded = false
			}
		}
	}
}

func (p *place) evidence(queue fsm.Queue, now fsm.Master) Evidence {
	e := Evidence{Queue: queue, Anchors: p.anchors, UpTo: p.next, Before: p.conn.Master, Now: now}
	if p.last.StoreMillis != 0 {
		e.Delivered = []broker.Message{p.last}
	}
	return e
}

// view is what the local state says of one group's queue.
type view struct {
	fsm.Lineage
	master           fsm.Master
	held             bool
	stored           int64
	since, change    uint64
	keepsTruncations bool
}

func viewOf(state *fsm.State, key fsm.QueueKey) view {
	b, _ := state.Broker(key.Broker)
	d, _ := state.Delivery(key.RowKey)
	v := view{
		Lineage: state.Lineage(key.OnBroker()), master: b.Master, held: b.Held != "", stored: state.Offset(key),
		since: b.Since, change: d.Change, keepsTruncations: state.Level() >= fsm.LineageLevel,
	}
	if v.held { // The state may be far older than the consumers.
		v.stored = fsm.NoOffset
	}
	return v
}

// run returns the master whose messages the state's offsets and anchors count.
func (v view) run() fsm.Master {
	if v.Unverified != (fsm.Master{}) {
		return v.Unverified
	}
	return v.master
}

// blank is so for a node that has just started, until there is a leader.
func (v view) blank() bool { return v.master == fsm.Master{} }

func (v view) reign(run fsm.Master) uint64 {
	if run != v.master {
		return 0
	}
	return v.since
}

func (v view) verified(master fsm.Master) bool {
	return v.master == master && v.Unverified == fsm.Master{}
}

func (v view) lastTruncation() uint64 {
	if len(v.Truncations) == 0 {
		return 0
	}
	return v.Truncations[len(v.Truncations)-1].Index
}

// Verified reports whether a queue's stored offsets count a master's messages.
func Verified(state *fsm.State, queue fsm.Queue, master fsm.Master) bool {
	b, _ := state.Broker(queue.Broker)
	return b.Master == master && state.Lineage(queue).Unverified == fsm.Master{}
}
