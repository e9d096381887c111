package lineage

import (
	"slices"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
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
	// anchors, unanchored and last describe the queue as the client has it.
	anchors    []fsm.Anchor
	unanchored bool
	last       rocketmq.Message
	// heeded is the log index of the latest truncation that is accounted for, and passed that of
	// the latest which the state was told of.
	heeded, passed uint64

	// fork, unless Unbounded, is where the client's messages stopped being the master's. It had
	// got to stale by then, and may go on committing that.
	fork, stale int64
	redirects   int
	// reportedAt is when the state was last told of stale.
	reportedAt time.Time
	// unrecorded means that the master kept running, and the leader has yet to find the fork.
	unrecorded bool
}

func newPlace(conn Conn, next int64, v view) *place {
	p := &place{conn: conn, next: next, fork: fsm.Unbounded, heeded: v.lastTruncation(), unanchored: true}
	if v.verified(conn.Master) {
		p.anchors, p.unanchored = v.Anchors, v.unanchored
	}
	return p
}

// truncatedAt is told that the messages above a point are no longer those that the place knows.
func (p *place) truncatedAt(point int64) {
	p.anchors = slices.DeleteFunc(slices.Clone(p.anchors), func(a fsm.Anchor) bool { return a.Offset > point })
	if p.last.Offset >= point {
		p.last = rocketmq.Message{}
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
				p.truncatedAt(t.Point)
				p.unrecorded = false
			}
		}
	}
}

func (p *place) evidence(v view, now fsm.Master) Evidence {
	e := Evidence{Queue: v.Queue, Anchors: p.anchors, Deleted: v.Deleted, Unanchored: p.unanchored, UpTo: p.next, Before: p.conn.Master, Now: now}
	if p.last.StoreMillis != 0 {
		e.Delivered = []rocketmq.Message{p.last}
	}
	return e
}
