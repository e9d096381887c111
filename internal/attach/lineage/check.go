// Package lineage verifies that offsets still count the messages that they once did.
//
// A failover that loses a queue's tail, or a topic that is created again, gives old offsets to
// new messages. [Check] finds where one queue's history forks. The leader runs it for the
// stored offsets, and a [Guard] for the positions of one relayed connection. [Relayed] is what
// a node has seen that the leader may not have.
package lineage

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/remoting/body"
)

// Reader is the present master.
type Reader interface {
	Message(ctx context.Context, topic string, queue int32, offset int64) (rocketmq.Message, error)
}

// Evidence is what is known of a queue as an earlier master, or an earlier time, had it.
type Evidence struct {
	Queue fsm.Queue
	// Anchors are the polled ones, rising. Delivered are the last messages that consumers got.
	Anchors   []fsm.Anchor
	Delivered []rocketmq.Message
	// Got and Deleted are those of fsm.Lineage.
	Got     fsm.Anchor
	Deleted []fsm.Anchor
	// Interim are the last messages that consumers got from a master in between, which was never
	// registered. They prove nothing of the offsets, but show how far a loss reaches.
	Interim []rocketmq.Message
	// Unanchored means that the queue had messages which no anchor covers, from any earlier master.
	Unanchored bool
	// UpTo is the highest offset that was in use then.
	UpTo        int64
	Before, Now fsm.Master
	// Reelected means that Now, though it is Before, has been a slave in between.
	Reelected bool
	// Exact asks for the point even if it is above all of these.
	Exact bool
}

// Finding says that offsets up to Point are good, and those from there to Reach are not.
type Finding struct {
	Point, Reach int64
	// StoreMillis, unless 0, makes Point an anchor.
	StoreMillis int64
}

// Truncated reports whether any offset is not.
func (f Finding) Truncated() bool { return f.Point < f.Reach }

// anchor is an fsm.Anchor that may have its message's host.
type anchor struct {
	fsm.Anchor
	host netip.AddrPort
}

func anchorAfter(m rocketmq.Message) anchor {
	return anchor{Anchor: fsm.Anchor{Offset: m.Offset + 1, StoreMillis: m.StoreMillis}, host: m.StoreHost}
}

type check struct {
	Evidence
	reader Reader
	queue  body.QueueRange
	// proved is the highest offset known to be good.
	proved int64
	// witness is the highest good message that was seen.
	witness fsm.Anchor
	// matchedMillis is the time of the highest anchor that the master has, or 0.
	matchedMillis int64
	// lost is the lowest anchor that the master lacks, or zero.
	lost anchor
}

// Check finds how far a queue, which now has the range r, is the one of the evidence. It
// compares no two machines' clocks, and errs on the low side. It fails with a refusal if it
// needs a message that the broker will not show.
func Check(ctx context.Context, reader Reader, r body.QueueRange, e Evidence) (Finding, error) {
	c := check{Evidence: e, reader: reader, queue: r, proved: r.Min}
	reach := e.UpTo
	for _, a := range e.Anchors {
		reach = max(reach, a.Offset)
	}
	for _, m := range e.Delivered {
		reach = max(reach, m.Offset+1)
	}
	err := c.compareAnchors(ctx)
	if err == nil {
		err = c.compareGot(ctx)
	}
	reach = max(reach, c.lost.Offset)
	top := reach
	if e.Exact {
		top = max(reach, r.Max)
	}
	if err == nil {
		err = c.search(ctx, min(top, r.Max))
	}
	if rocketmq.Refused(err) && c.sameRun() {
		// Its consumers can wait, but only a queue that was created again is in question.
		if err = nil; c.lost.Offset == 0 {
			c.proved = r.Max
		}
	}
	found := Finding{Point: min(c.proved, top), Reach: reach}
	if c.witness.Offset == found.Point {
		found.StoreMillis = c.witness.StoreMillis
	}
	if err == nil {
		found.Reach, err = c.reachOfInterim(ctx, reach)
	}
	return found, err
}

func (c *check) reachOfInterim(ctx context.Context, reach int64) (_ int64, err error) {
	for _, delivered := range c.Interim {
		kept := delivered.Offset < c.queue.Max
		if kept && delivered.Offset >= reach {
			var m *rocketmq.Message
			if m, err = c.read(ctx, delivered.Offset+1); err != nil {
				return reach, err
			}
			kept = m == nil || *m == delivered
		}
		if !kept {
			reach = max(reach, delivered.Offset+1)
		}
	}
	return reach, nil
}

func (c *check) sameRun() bool { return c.Before == c.Now && !c.Reelected }

func (c *check) compareAnchors(ctx context.Context) error {
	if (fsm.Lineage{Anchors: c.Anchors, Deleted: c.Deleted}).Spliced() {
		if err := c.compare(ctx, anchor{Anchor: c.Anchors[0]}); err != nil || c.lost.Offset != 0 {
			return err
		}
	}
	if err := c.dropAnchorsAboveLoss(ctx); err != nil {
		return err
	}
	for _, a := range slices.Backward(c.Anchors) {
		if err := c.compare(ctx, c.withHost(a)); err != nil {
			return err
		}
	}
	// These go upwards, since one that is lost outweighs any above it that came from elsewhere.
	for _, m := range slices.SortedFunc(slices.Values(c.Delivered), func(a, b rocketmq.Message) int { return cmp.Compare(a.Offset, b.Offset) }) {
		a := anchorAfter(m)
		if c.lost.Offset != 0 && a.Offset > c.lost.Offset {
			c.lost.host = cmp.Or(c.lost.host, a.host)
		} else if err := c.compare(ctx, a); err != nil {
			return err
		}
	}
	return nil
}

// dropAnchorsAboveLoss lets a delivered message, which has its host, outweigh a time that matches by chance.
func (c *check) dropAnchorsAboveLoss(ctx context.Context) error {
	if c.Before.Address == c.Now.Address {
		return nil
	}
	for _, m := range c.Delivered {
		above := slices.IndexFunc(c.Anchors, func(a fsm.Anchor) bool { return a.Offset > m.Offset+1 })
		if above < 0 {
			continue
		}
		lost, err := c.mismatch(ctx, anchorAfter(m))
		if err != nil {
			return err
		}
		if lost.Offset != 0 {
			c.Anchors = c.Anchors[:above]
		}
	}
	return nil
}

// compareGot heeds only a mismatch.
func (c *check) compareGot(ctx context.Context) (err error) {
	if c.lost.Offset == 0 {
		c.lost, err = c.mismatch(ctx, anchor{Anchor: c.Got})
	}
	return err
}

// mismatch returns an anchor if the master lacks it, and takes no match as proof. Nothing may be lost yet.
func (c *check) mismatch(ctx context.Context, a anchor) (anchor, error) {
	trial := *c
	err := trial.compare(ctx, a)
	return trial.lost, err
}

// withHost adds what a consumer's copy of the message shows. Two masters that both take sends can
// store at one offset in the same millisecond.
func (c *check) withHost(a fsm.Anchor) anchor {
	for _, m := range c.Delivered {
		if delivered := anchorAfter(m); delivered.Anchor == a {
			return delivered
		}
	}
	return anchor{Anchor: a}
}

func (c *check) compare(ctx context.Context, a anchor) error {
	var same bool
	switch {
	case a.Offset <= c.proved:
		return nil
	case a.Offset > c.queue.Max:
	case a.StoreMillis == 0:
		return nil
	case a.Offset == c.queue.Max && c.queue.UpdatedMillis > 0 && !a.host.IsValid():
		same = a.StoreMillis == c.queue.UpdatedMillis
	default:
		m, err := c.read(ctx, a.Offset)
		if m == nil {
			return err
		}
		same = m.StoreMillis == a.StoreMillis && (!a.host.IsValid() || m.StoreHost == a.host)
	}
	if same {
		c.proved, c.matchedMillis, c.witness = a.Offset, a.StoreMillis, a.Anchor
	} else {
		c.lost = a
	}
	return nil
}

// read returns the message before an offset, or nil if it is gone. No consumer can miss what
// lies below one that has expired.
func (c *check) read(ctx context.Context, offset int64) (*rocketmq.Message, error) {
	switch m, err := c.reader.Message(ctx, c.Queue.Topic, c.Queue.ID, offset-1); {
	case errors.Is(err, rocketmq.ErrExpired):
		c.proved = offset
		return nil, nil //nolint:nilnil // To be gone is no failure.
	case errors.Is(err, rocketmq.ErrCompacted):
		return nil, nil //nolint:nilnil // As above.
	case err != nil:
		return nil, err
	default:
		return &m, nil
	}
}

// search looks above the anchors that match for the last message that is provably old.
func (c *check) search(ctx context.Context, high int64) error {
	if c.lost.Offset != 0 {
		high = min(high, c.lost.Offset-1)
		// A deleted topic's messages have the same hosts as its successor's, and are older too.
		if kept, err := c.keptDeleted(ctx); kept || err != nil {
			return err
		}
	} else if c.sameRun() {
		c.proved = max(c.proved, high)
	}
	// Most failovers lose nothing, so the top comes first.
	for try := high; c.proved < high; try = c.proved + (high-c.proved+1)/2 {
		m, err := c.read(ctx, try)
		switch {
		case err != nil:
			return err
		case m != nil && c.isOld(*m):
			c.proved, c.witness = try, fsm.Anchor{Offset: try, StoreMillis: m.StoreMillis}
		case c.proved < try:
			high = try - 1
		}
	}
	return nil
}

func (c *check) keptDeleted(ctx context.Context) (bool, error) {
	if c.matchedMillis != 0 {
		return false, nil
	}
	_, kept, err := Held(ctx, c.reader, c.Queue, c.Deleted)
	return kept, err
}

// Held returns the first of the anchors whose message a replica has.
func Held(ctx context.Context, reader Reader, queue fsm.Queue, anchors []fsm.Anchor) (_ fsm.Anchor, found bool, _ error) {
	for _, a := range anchors {
		switch m, err := reader.Message(ctx, queue.Topic, queue.ID, a.Offset-1); {
		case err == nil && m.StoreMillis == a.StoreMillis:
			return a, true, nil
		case err != nil && !errors.Is(err, rocketmq.ErrBeyondEnd) && !errors.Is(err, rocketmq.ErrExpired) && !errors.Is(err, rocketmq.ErrCompacted):
			return a, false, err
		}
	}
	return fsm.Anchor{}, false, nil
}

// isOld reports whether a message was stored before the queue's history forked.
func (c *check) isOld(m rocketmq.Message) bool {
	// An address that is a name gives no host, and so proves nothing.
	before, _ := netip.ParseAddrPort(c.Before.Address)
	now, _ := netip.ParseAddrPort(c.Now.Address)
	sameAddress := c.Before.Address == c.Now.Address
	restarted := sameAddress && c.Before != c.Now
	predatesRun := m.StoreMillis < c.Now.BootMillis
	// Another server may have been the master between two runs of this one.
	fromLastRun := predatesRun && (!before.IsValid() || m.StoreHost == before)
	switch {
	case c.lost.Offset != 0 && c.Before == c.Now: // Only its clock could tell, and that may have been set back.
		return false
	case c.lost.Offset != 0 && sameAddress && m.StoreMillis < c.matchedMillis: // Its clock was set back.
		return false
	case c.lost.StoreMillis != 0 && restarted:
		return fromLastRun && m.StoreMillis <= c.lost.StoreMillis
	case c.lost.StoreMillis != 0: // Whoever stored the lost message had stored this one by then.
		return m.StoreHost == cmp.Or(c.lost.host, before) && m.StoreMillis <= c.lost.StoreMillis
	case c.matchedMillis == 0 && c.Unanchored && now.IsValid():
		return m.StoreHost != now || predatesRun
	case sameAddress:
		return fromLastRun
	default:
		return m.StoreHost == before
	}
}
