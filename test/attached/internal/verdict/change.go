package verdict

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/history"
)

// Changes requires that an acknowledged change is whole on the master, or is shown as pending
// or as drift, and that drift exits with 0 only if it is whole.
func Changes(h history.History) (found []Violation) {
	for _, check := range h.Checks {
		for _, gap := range (audit{h, check}).gaps() {
			if when := history.Clock(check.From); check.ExitCode == 0 {
				found = append(found, violation(FalseSuccess, "drift exited with 0 at %s, but %s", when, gap.detail))
			} else if !shows(check.Drift, gap.Subject) {
				found = append(found, violation(Hidden, "drift did not show at %s that %s", when, gap.detail))
			}
		}
	}
	return found
}

// gap is a part of a change that a master lacks.
type gap struct {
	api.Subject
	detail string
}

func shows(drift api.Drift, subject api.Subject) bool {
	// Offsets cannot be there while their topic is not.
	covers := func(s api.Subject) bool {
		return s.Broker == subject.Broker && s.Topic == subject.Topic && (s.Group == subject.Group || s.Group == "")
	}
	return slices.ContainsFunc(drift.Pending, func(d api.Delivery) bool { return covers(d.Subject) }) ||
		slices.ContainsFunc(drift.Differences, func(d api.Difference) bool { return d.Role != api.RoleSlave && covers(d.Subject) }) ||
		slices.ContainsFunc(slices.Concat(drift.Held, drift.Unreachable), func(n api.BrokerNote) bool { return n.Broker == "" || n.Broker == subject.Broker })
}

// audit compares one check with the changes before it.
type audit struct {
	history.History
	check history.Check
}

// gaps returns what was missing both before and after the check, of each record's last change.
func (a audit) gaps() (gaps []gap) {
	add := func(c history.Change, subject api.Subject, lacks func(history.Masters) string) {
		steady := !slices.ContainsFunc(a.MasterChanges, func(m history.MasterChange) bool {
			return m.Broker == subject.Broker && a.check.Overlaps(history.Span{From: m.At, To: m.At})
		})
		if what := lacks(a.check.After); steady && what != "" && lacks(a.check.Before) != "" {
			gaps = append(gaps, gap{subject, fmt.Sprintf("after change %d %s", c.ID, what)})
		}
	}
	for i, c := range a.Changes {
		if !c.Acknowledged || c.To.After(a.check.From) {
			continue
		}
		later := slices.DeleteFunc(slices.Clone(a.Changes[i+1:]), func(c history.Change) bool { return c.From.After(a.check.To) })
		for _, topic := range slices.Concat(c.Created, c.Deleted) {
			last := !slices.ContainsFunc(later, func(c history.Change) bool { return slices.Contains(slices.Concat(c.Created, c.Deleted), topic) })
			add(c, api.Subject{Broker: topic.Broker, Topic: topic.Name}, func(m history.Masters) string { return a.topicGap(c, topic, last, m) })
		}
		for _, move := range c.Moves {
			overridden := slices.ContainsFunc(later, func(c history.Change) bool {
				return slices.ContainsFunc(c.Moves, func(m history.Move) bool { return m.Position == move.Position })
			})
			if !overridden && move.New != client.None && !a.taken(c, move) && !a.withdraws(c, move) {
				subject := api.Subject{Broker: move.Queue.BrokerName, Topic: move.Queue.Topic, Group: move.Group}
				add(c, subject, func(m history.Masters) string { return a.offsetGap(c, move, m) })
			}
		}
	}
	return gaps
}

func (a audit) topicGap(c history.Change, topic history.Topic, last bool, masters history.Masters) string {
	oldest, exists := masters.Topics[topic]
	switch deleted := slices.Contains(c.Deleted, topic); {
	case deleted && exists && last:
		return fmt.Sprintf("%s still has %s", topic.Broker, topic.Name)
	case deleted && oldest != 0 && a.Sent[oldest].Before(c.From) && !a.deleteWithdrawn(c, topic):
		return fmt.Sprintf("%s still has the deleted message #%d in %s", topic.Broker, oldest, topic.Name)
	case !deleted && !exists && last:
		return fmt.Sprintf("%s lacks %s", topic.Broker, topic.Name)
	default:
		return ""
	}
}

// deleteWithdrawn reports whether an undo came before a delete had gone to any server.
func (a audit) deleteWithdrawn(c history.Change, topic history.Topic) bool {
	return slices.ContainsFunc(a.Changes, func(undo history.Change) bool {
		sent := slices.ContainsFunc(a.Writes, func(w history.Write) bool {
			return w.Code == remoting.DeleteTopicInBroker && w.Queue.BrokerName == topic.Broker && w.At.After(c.From) && w.At.Before(undo.To)
		})
		return undo.ID > c.ID && undo.Kind == history.Undo && slices.Contains(undo.Created, topic) && !sent
	})
}

func (a audit) offsetGap(c history.Change, move history.Move, masters history.Masters) string {
	offset, stored := masters.Offsets[move.Position]
	switch {
	case !stored:
		return fmt.Sprintf("the master has no offset for %v", move)
	case offset == move.New, offset < move.New && a.clamped(c, move):
		return ""
	default:
		return fmt.Sprintf("the master has %d for %v", offset, move)
	}
}

// clamped reports whether the place to which a change moved a group has been truncated away.
// Gantry may not have known yet of the last change of master before it, nor of those that no poll separates from that.
func (a audit) clamped(c history.Change, move history.Move) bool {
	within := history.Span{From: c.From, To: a.check.To}
	for _, m := range slices.Backward(a.MasterChanges) {
		unseen := within.From.Equal(c.From) || !polled(a.History, history.Span{From: m.At, To: within.From})
		if m.Broker == move.Queue.BrokerName && m.At.Before(c.From) && unseen {
			within.From = m.At
		}
	}
	return truncatedBelow(a.History, move.Queue, move.New, within) || unprovable(a.History, move.Queue, within) || a.clockSetBack(move.Queue, within)
}

// clockSetBack reports whether a queue was truncated within a span, at a point that store times do not show.
func (a audit) clockSetBack(q history.Queue, within history.Span) bool {
	return truncatedBelow(a.History, q, math.MaxInt64, within) && slices.ContainsFunc(a.ClockSetbacks, func(f history.BrokerFault) bool {
		return f.Broker == q.BrokerName && truncatedBelow(a.History, q, math.MaxInt64, history.Span{From: f.From, To: within.To})
	})
}

// withdraws reports whether a move takes back earlier ones that no master has had.
func (a audit) withdraws(c history.Change, move history.Move) bool {
	for earlier, m := range movesOf(a.History, move.Position) {
		written := slices.ContainsFunc(a.Writes, func(w history.Write) bool {
			return w.Accepted && carriesOut(a.History, w, m) && w.At.After(earlier.From) && w.At.Before(c.To)
		})
		if earlier.ID < c.ID && m.Old == move.New && m.New != m.Old && !written {
			return true
		}
	}
	return false
}

// replyTime is for a reply that left the broker before a check ended to reach its consumer.
const replyTime = time.Second

// taken reports whether a move reached a consumer, whose own commits have decided the offset since.
func (a audit) taken(c history.Change, move history.Move) bool {
	g, since := groupNamed(a.History, move.Group), history.Span{From: c.From, To: a.check.To.Add(replyTime)}
	if !slices.ContainsFunc(g.Online, history.Span{From: c.From, To: a.check.To}.Overlaps) {
		return false
	}
	arrived := func(e client.Event) bool {
		if e.Queue != move.Queue || !since.Overlaps(history.Span{From: e.At, To: e.At}) {
			return false
		}
		if move.New < move.Old {
			return e.Offset <= move.New
		}
		return e.Offset >= move.New || a.clamped(c, move)
	}
	// Once a broker has accepted a direct group's reset, the rest is between it and the consumer.
	accepted := func(w history.Write) bool {
		return w.Master && w.Accepted && w.Position == move.Position && w.Offset == move.New && since.Overlaps(history.Span{From: w.At, To: w.At})
	}
	return slices.ContainsFunc(g.Events, arrived) || !g.Relayed && slices.ContainsFunc(a.Writes, accepted)
}
