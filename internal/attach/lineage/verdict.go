package lineage

import (
	"slices"
	"time"

	"github.com/gantrymq/gantry/fsm"
)

// reconnectTime is by when a member that was cut off has come back, or lost its queues.
const reconnectTime = 10 * time.Minute

// reportAgain is how soon a stale offset that the state still lacks is proposed again.
const reportAgain = time.Second

// Verdict is how far a Request may go.
type Verdict struct {
	// Conn is the only one on which the verdict holds.
	Conn Conn
	// Offset is the request's own, or the lower one at which the client's history forked.
	Offset int64
	// Stored is the group's offset if that counts this master's messages, or NoOffset.
	Stored int64
	// Forked means that the client has yet to get back to where it was before a truncation.
	Forked bool
	// Early means that the state knows an earlier master, and not yet this one.
	Early bool
	// unproved means that the broker would not show the messages that could tell.
	unproved bool
}

// floor returns the highest offset that is good for the client wherever it has been.
func (g *Guard) floor(key fsm.QueueKey, run fsm.Master, v view) int64 {
	stored := v.stored
	if !v.verified(run) { // The node's last commit stands in for it.
		stored = g.relayed.Commit(key).Under(run, v.broker, v.Lineage)
	}
	return max(0, stored, g.grants[key].Under(run, v.broker, v.Lineage))
}

// verdict judges by what is known already, if that is enough. The lock is held.
func (g *Guard) verdict(r Request, conn Conn, v view) (_ Verdict, known bool) {
	p := g.places[r.Key]
	if p != nil && p.fork == fsm.Unbounded && r.Offset > p.next { // It has read on through another node.
		delete(g.places, r.Key)
		p = nil
	}
	switch {
	case p != nil && (p.conn != conn || v.deleted && p.fork == fsm.Unbounded), g.host.Starting():
		return Verdict{}, false
	case p != nil:
		p.heed(v)
		return g.judgePlace(r, p, v), true
	case r.Offset <= g.floor(r.Key, conn.Master, v), v.held(), g.searched[r.Key.OnBroker()]:
		return g.judgeNewcomer(r, conn, v, r.Offset), true
	case v.blank():
		verdict := g.judgeNewcomer(r, conn, v, r.Offset)
		if p := g.places[r.Key]; p != nil {
			p.unjudged = r.Offset
		}
		return verdict, true
	case v.verified(conn.Master) && !v.deleted:
		return g.judgeNewcomer(r, conn, v, g.trusted(r, v)), true
	default:
		return Verdict{}, false
	}
}

// trusted is for a client that may have been anywhere during the truncations on record.
func (g *Guard) trusted(r Request, v view) int64 {
	if len(v.Truncations) == 0 || r.Offset == 0 {
		return r.Offset
	}
	if v.stored == fsm.NoOffset {
		return v.Trusted(r.Offset, g.host.Consumer(r.Key.Group))
	}
	// A group's members ask for its offset whenever they take a queue, so they hold no old one for long.
	v.Truncations = slices.DeleteFunc(slices.Clone(v.Truncations), func(t fsm.Truncation) bool {
		return t.Point < v.stored || time.Since(time.UnixMilli(t.UnixMillis)) > reconnectTime
	})
	return v.Trusted(r.Offset, "")
}

// judgeNewcomer starts a place with the first pull. A commit may lag behind the client's position.
func (g *Guard) judgeNewcomer(r Request, conn Conn, v view, trusted int64) Verdict {
	p := newPlace(conn, r.Offset, v)
	if p.truncatedAt(trusted); r.Pull && len(g.places) < maxPlaces {
		g.places[r.Key.Clone()] = p
	}
	return g.judgePlace(r, p, v)
}

func (g *Guard) judgePlace(r Request, p *place, v view) Verdict {
	verdict := Verdict{Conn: p.conn, Offset: r.Offset, Stored: fsm.NoOffset, Early: !v.blank() && v.broker.Master != p.conn.Master}
	if v.verified(p.conn.Master) {
		if trusted := g.trusted(Request{Key: r.Key, Offset: p.unjudged}, v); trusted < p.unjudged {
			p.truncatedAt(trusted)
		}
		verdict.Stored, p.anchors, p.unanchored, p.unjudged = v.stored, v.Anchors, v.unanchored, 0
	}
	floor := g.floor(r.Key, p.conn.Master, v)
	if p.unrecorded { // The stored offset is as stale as the client's.
		floor, verdict.Stored = 0, min(verdict.Stored, p.fork)
	}
	if verdict.Forked = p.fork != fsm.Unbounded; verdict.Forked && r.Pull {
		g.reportStale(r.Key, p, v)
	}
	switch ahead := verdict.Forked && r.Offset > max(p.next, floor); {
	case ahead && !r.Pull:
		verdict.Offset = max(p.fork, floor)
	case ahead && p.redirects > 0:
		verdict.Offset, p.redirects = max(p.next, floor), p.redirects-1
	case r.Pull:
		p.next, p.redirects = r.Offset, 0
		g.notePassed(r.Key, p, v)
	}
	return verdict
}

// reportStale is for a client that keeps its own offset.
func (g *Guard) reportStale(key fsm.QueueKey, p *place, v view) {
	if !v.keepsTruncations || v.stored != fsm.NoOffset || time.Since(p.reportedAt) < reportAgain {
		return
	}
	if stale := (fsm.StaleOffset{Consumer: g.host.Consumer(key.Group), Offset: p.stale}); v.StaleOf(stale.Consumer) < p.stale && p.next < p.stale {
		p.reportedAt = time.Now()
		g.host.Propose(fsm.SendBack{Queue: key.Clone().OnBroker(), StaleOffset: stale, Point: p.fork})
	}
}

// notePassed waits until a client has got beyond its stale offset, which it keeps until then.
func (g *Guard) notePassed(key fsm.QueueKey, p *place, v view) {
	if p.next < p.stale {
		return
	}
	p.fork, p.stale, p.unrecorded = fsm.Unbounded, 0, false
	if p.passed == p.heeded || v.stored != fsm.NoOffset || !v.verified(p.conn.Master) {
		return
	}
	consumer := g.host.Consumer(key.Group)
	stale := v.StaleOf(consumer)
	if p.next < stale {
		return
	}
	p.passed = p.heeded
	if stale > 0 || slices.ContainsFunc(v.Truncations, func(t fsm.Truncation) bool { return p.next <= t.Reach && v.Trusted(t.Reach, consumer) < t.Reach }) {
		g.host.Propose(fsm.PassTruncations{Queue: key.Clone().OnBroker(), Consumer: consumer, Offset: p.next, Index: p.heeded})
	}
}
