package lineage

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
)

// A slave proves nothing of the master's history: its messages are no evidence for a later check, and its
// ends move no offset. It must itself be shown to have that history, after each reply.

// ErrUnvouched is for a slave's reply that the client may not have.
var ErrUnvouched = errors.New("the slave cannot be shown to have the master's messages there")

// SlaveReply is a slave's answer to a pull that brings the client further.
type SlaveReply struct {
	// Next is where the client is to pull next, and End the slave's end of the queue.
	Next, End int64
	Records   []byte
	// MasterDown allows messages that no anchor vouches for, if the master stored them.
	MasterDown bool
}

// JudgeWithoutMaster is Judge by what is known already, if that is enough.
func (g *Guard) JudgeWithoutMaster(r Request) (_ Verdict, known bool) {
	v := g.view(r.Key)
	g.mu.Lock()
	defer g.mu.Unlock()
	conn := Conn{Master: v.broker.Master}
	if p := g.places[r.Key]; p != nil {
		conn = p.conn
	}
	if !v.judgesSlaves(conn.Master) {
		return Verdict{}, false
	}
	return g.verdict(r, conn, v)
}

func (v view) judgesSlaves(master fsm.Master) bool {
	return v.keepsTruncations && !v.blank() && !v.held() && !v.deleted && v.verified(master)
}

// Anchored returns how far a slave's messages can be vouched for.
func (g *Guard) Anchored(key fsm.QueueKey) int64 { return g.view(key).Newest().Offset }

// AcceptFromSlave notes a reply, unless it fails.
func (g *Guard) AcceptFromSlave(ctx context.Context, key fsm.QueueKey, verdict Verdict, slave Reader, reply SlaveReply) (err error) {
	last, found := rocketmq.LastMessage(reply.Records)
	if !found { // A filter has passed over them all.
		if last, err = slave.Message(ctx, key.Topic, key.Queue, reply.Next-1); err != nil {
			return err
		}
	}
	v := g.view(key)
	own, placed := g.lastGot(key)
	witnesses, vouched := v.vouchers(reply)
	usable := vouched
	if !vouched && reply.MasterDown && (last.StoreHost.String() == verdict.Conn.Master.Address || last.StoreHost == own.StoreHost) {
		witnesses, usable = v.forerunners(reply.End, own)
	}
	if !usable || !placed || verdict.unproved || !v.judgesSlaves(verdict.Conn.Master) {
		return ErrUnvouched
	}
	for _, a := range witnesses {
		if _, held, err := Held(ctx, slave, key.OnBroker(), []fsm.Anchor{a}); !held {
			return cmp.Or(err, ErrUnvouched)
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	p := g.places[key]
	if p == nil || p.redirects > 0 || p.conn.Master != verdict.Conn.Master {
		return ErrUnvouched
	}
	if p.next, p.last = reply.Next, last; !vouched { // The master is asked for that message before it gets another pull.
		p.conn.Broker = nil
	}
	return nil
}

func (g *Guard) lastGot(key fsm.QueueKey) (_ rocketmq.Message, placed bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if p := g.places[key]; p != nil {
		return p.last, true
	}
	return rocketmq.Message{}, false
}

// vouchers returns the anchors that cover all of a reply, if the slave has them.
func (v view) vouchers(reply SlaveReply) (_ []fsm.Anchor, found bool) {
	i := slices.IndexFunc(v.Anchors, func(a fsm.Anchor) bool { return reply.Next <= a.Offset && a.Offset <= reply.End && a.StoreMillis != 0 })
	switch {
	case i < 0:
		return nil, false
	case i > 0 && len(v.Deleted) > 0: // It may have a deleted topic's messages below its successor's.
		return []fsm.Anchor{v.Anchors[0], v.Anchors[i]}, true
	default:
		return v.Anchors[i : i+1], true
	}
}

// forerunners returns the latest messages that are known of a queue up to an end. They tell a slave
// of this history from one of an earlier only if they lie above the last truncation.
func (v view) forerunners(end int64, own rocketmq.Message) (latest []fsm.Anchor, telling bool) {
	unfit := func(a fsm.Anchor) bool { return a.Offset > end || a.StoreMillis == 0 }
	if latest = slices.DeleteFunc(slices.Clone(v.Anchors), unfit); len(latest) > 1 && len(v.Deleted) == 0 {
		latest = latest[len(latest)-1:]
	}
	latest = slices.Compact(slices.DeleteFunc(append(latest, v.Got, anchorAfter(own).Anchor), unfit))
	if len(v.Truncations)+len(v.Deleted) == 0 {
		return latest, true
	}
	var point int64
	for _, t := range v.Truncations {
		point = max(point, t.Point)
	}
	return latest, slices.ContainsFunc(latest, func(a fsm.Anchor) bool { return a.Offset > point })
}
