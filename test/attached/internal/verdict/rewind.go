package verdict

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/history"
)

// Rewinds requires that a relayed group goes back behind a committed offset only on an
// operator's word, or after a truncation, and then no further than the truncation point.
// A broadcasting consumer commits to itself, with every message.
func Rewinds(h history.History) (found []Violation) {
	survives := map[client.Message]bool{}
	for _, m := range h.Final {
		survives[m] = !deleted(h, m)
	}
	for _, g := range h.Groups {
		if !g.Relayed {
			continue
		}
		readers := map[history.Queue]*reader{}
		for _, e := range g.Events {
			if readers[e.Queue] == nil {
				readers[e.Queue] = &reader{
					History: h, Position: history.Position{Group: g.Name, Queue: e.Queue},
					broadcasting: g.Broadcasting, survives: survives, got: map[int64]client.Event{},
				}
			}
			found = append(found, readers[e.Queue].follow(e)...)
		}
	}
	return found
}

// reader is a group on one queue, up to some event.
type reader struct {
	history.History
	history.Position
	broadcasting bool
	survives     map[client.Message]bool

	// got has the latest message at each offset.
	got map[int64]client.Event
	// commits are lowered by each jump.
	commits, jumps []client.Event
}

func (r *reader) follow(e client.Event) (found []Violation) {
	switch {
	case e.Kind == client.Got:
		r.got[e.Offset] = e
		if r.broadcasting {
			e.Offset++
			r.commits = append(r.commits, e)
		}
	case isJump(e):
		broken := slices.DeleteFunc(slices.Clone(r.commits), func(c client.Event) bool { return c.Offset <= e.Offset })
		if len(broken) > 0 && !r.ordered(e) && !r.truncated(e) && !r.inDoubt(e) && !r.unreplicated(e, broken) {
			last := broken[len(broken)-1]
			found = append(found, violation(Rewound, "%s committed %d at %s, and at %s %v", r.Group, last.Offset, history.Clock(last.At), history.Clock(e.At), e))
		}
		for i := range r.commits {
			r.commits[i].Offset = min(r.commits[i].Offset, e.Offset)
		}
		r.jumps = append(r.jumps, e)
	case len(r.jumps) == 0 || e.Asked.After(r.jumps[len(r.jumps)-1].At):
		r.commits = append(r.commits, e)
	}
	return found
}

// ordered reports whether an operator sent the group there, with a change that it has yet to take.
func (r *reader) ordered(jump client.Event) bool {
	for c, move := range movesOf(r.History, r.Position) {
		taken := c.Acknowledged && slices.ContainsFunc(r.jumps, func(e client.Event) bool { return e.Offset == move.New && e.Asked.After(c.To) })
		if c.From.Before(jump.At) && (move.New == client.None || move.New == jump.Offset && !taken) {
			return true
		}
	}
	return false
}

// truncated reports whether a jump stays at or beyond a truncation point. Once the group has
// read the new history there and the master has changed again, that point excuses no more.
func (r *reader) truncated(jump client.Event) bool {
	got, everGot := r.got[jump.Offset]
	if everGot && (!r.survives[got.Message] || r.getsAnother(jump, got)) {
		return true
	}
	within := history.Span{To: jump.At}
	if changes := masterChangesBefore(r.History, r.Queue, jump.At); everGot && len(changes) > 0 && !r.keepsOldOffset() {
		first := len(changes) - 1
		for first > 0 && !polled(r.History, history.Span{From: changes[first-1].At, To: changes[first].At}) {
			first--
		}
		within.From = changes[first].At
	}
	return truncatedBelow(r.History, r.Queue, jump.Offset+1, within)
}

// getsAnother reports whether the group next finds a different message where it had one.
func (r *reader) getsAnother(jump, had client.Event) bool {
	events := groupNamed(r.History, r.Group).Events
	i := slices.IndexFunc(events, func(e client.Event) bool { return e.Kind == client.Got && e.Queue == r.Queue && e.At.After(jump.At) })
	return i >= 0 && events[i].Offset == had.Offset && events[i].Number != had.Number
}

// keepsOldOffset reports whether a broadcasting consumer has yet to get as far as it had in the
// lost history. It never lowers the offset in its file.
func (r *reader) keepsOldOffset() bool {
	return r.broadcasting && r.gotLost(time.Time{})
}

// gotLost reports whether the group's latest message at some offset came after a time, and was lost.
func (r *reader) gotLost(since time.Time) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(r.got)), func(e client.Event) bool { return !r.survives[e.Message] && e.At.After(since) })
}

func (r *reader) inDoubt(jump client.Event) bool {
	return unprovable(r.History, r.Queue, history.Span{From: r.got[jump.Offset].At, To: jump.At}) || r.clockSetBack(jump) || r.unwitnessed(jump)
}

// unwitnessed reports whether a broadcasting consumer goes back no further than the last poll before
// a change of master, about which a node could not be asked. Its offset may then be from either history.
func (r *reader) unwitnessed(jump client.Event) bool {
	got, everGot := r.got[jump.Offset]
	return r.broadcasting && everGot && slices.ContainsFunc(masterChangesBefore(r.History, r.Queue, jump.At), func(m history.MasterChange) bool {
		unanchored := history.Span{From: r.Sent[got.Number], To: m.At}
		if m.At.Before(unanchored.From) {
			return nodeAway(r.History, history.Span{From: m.At, To: jump.At})
		}
		return !polled(r.History, unanchored) && nodeAway(r.History, history.Span{From: unanchored.From, To: jump.At})
	})
}

// clockSetBack reports whether the broker's clock went back between the last poll before the message
// and a truncation, or the loss of a node's memory of it. Store times then no longer show its age.
func (r *reader) clockSetBack(jump client.Event) bool {
	got, everGot := r.got[jump.Offset]
	return everGot && slices.ContainsFunc(r.ClockSetbacks, func(f history.BrokerFault) bool {
		// What a replaced master still took may be lost long after the change of master.
		lost := truncatedBelow(r.History, r.Queue, math.MaxInt64, history.Span{From: f.From, To: jump.At}) || r.gotLost(f.From)
		sent := r.Sent[got.Number]
		unpolled := sent.Before(f.To) || !polled(r.History, history.Span{From: f.To, To: sent})
		return f.Broker == r.Queue.BrokerName && unpolled && (lost || nodeAway(r.History, history.Span{From: got.At, To: jump.At}))
	})
}

// unreplicated reports whether only the broker could vouch for the commits, and failed:
// no quorum took them, or none was there to confirm them.
func (r *reader) unreplicated(jump client.Event, commits []client.Event) bool {
	since := history.Span{From: commits[0].Asked, To: jump.At}
	failed := slices.ContainsFunc(r.BrokerFaults, func(f history.BrokerFault) bool { return f.Broker == r.Queue.BrokerName && f.Overlaps(since) })
	return !r.broadcasting && failed && (r.withoutQuorum(jump) || !slices.ContainsFunc(commits, func(c client.Event) bool { return !r.withoutQuorum(c) }))
}

func (r *reader) withoutQuorum(e client.Event) bool {
	return slices.ContainsFunc(r.Outages, func(o history.Outage) bool {
		return slices.Contains(o.Relays, e.From) && o.Overlaps(history.Span{From: e.Asked, To: e.At})
	})
}
