// Package verdict judges a history by Gantry's four promises beside brokers. Each verdict is
// a pure function. docs/chaos.md lists what each one excuses, and why.
package verdict

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/history"
)

// Kind is the way in which a promise was broken.
type Kind string

// The kinds of violation, in the order of the verdicts.
const (
	Skipped      Kind = "skipped"
	NotReplayed  Kind = "not replayed"
	Rewound      Kind = "rewound"
	Hidden       Kind = "hidden"
	FalseSuccess Kind = "false success"
	Created      Kind = "created"
	Deleted      Kind = "deleted"
	DirectMoved  Kind = "direct group moved"
	Repeated     Kind = "repeated"
	WrongRunner  Kind = "wrong group running"
	POPRaised    Kind = "POP offset raised"
)

// Violation is one broken promise.
type Violation struct {
	Kind   Kind
	Detail string
}

func (v Violation) String() string { return string(v.Kind) + ": " + v.Detail }

func violation(kind Kind, format string, args ...any) Violation {
	return Violation{Kind: kind, Detail: fmt.Sprintf(format, args...)}
}

// All applies the four verdicts.
func All(h history.History) []Violation {
	return slices.Concat(Delivery(h), Rewinds(h), Changes(h), Restraint(h))
}

// movesOf yields the changes that moved an offset, in the order of the log.
func movesOf(h history.History, p history.Position) iter.Seq2[history.Change, history.Move] {
	return func(yield func(history.Change, history.Move) bool) {
		for _, c := range h.Changes {
			for _, m := range c.Moves {
				if m.Position == p && !yield(c, m) {
					return
				}
			}
		}
	}
}

func groupNamed(h history.History, name string) history.Group {
	if i := slices.IndexFunc(h.Groups, func(g history.Group) bool { return g.Name == name }); i >= 0 {
		return h.Groups[i]
	}
	return history.Group{}
}

// isJump reports whether an event puts the consumer somewhere without giving it a message.
func isJump(e client.Event) bool {
	return e.Kind == client.Resumed || e.Kind == client.Moved || e.Kind == client.Steered
}

// truncatedBelow reports whether a queue was, within a span, truncated to less than an offset.
func truncatedBelow(h history.History, q history.Queue, offset int64, within history.Span) bool {
	return slices.ContainsFunc(h.MasterChanges, func(m history.MasterChange) bool {
		end, truncated := m.Truncations[q]
		return truncated && end < offset && within.Overlaps(history.Span{From: m.At, To: m.At})
	})
}

// polled reports whether Gantry has surely had a poll within a span.
func polled(h history.History, within history.Span) bool {
	return slices.ContainsFunc(h.Checks, func(c history.Check) bool {
		return c.Settled && !c.From.Before(within.From) && !c.From.After(within.To)
	})
}

// unprovable reports whether the master changed within a span, with no chance for Gantry to poll since the
// change before. A store host and a start time tell two runs apart, but not three. Only a node's last
// message could, if it survived and the node could be asked.
func unprovable(h history.History, q history.Queue, within history.Span) bool {
	changes := masterChangesBefore(h, q, within.To)
	for i := 1; i < len(changes); i++ {
		_, first := changes[i-1].Truncations[q]
		_, second := changes[i].Truncations[q]
		unwitnessed := first || second || nodeAway(h, history.Span{From: changes[i-1].At, To: within.To})
		if !polled(h, history.Span{From: changes[i-1].At, To: changes[i].At}) && unwitnessed && !changes[i].At.Before(within.From) {
			return true
		}
	}
	return false
}

func nodeAway(h history.History, within history.Span) bool {
	return slices.ContainsFunc(h.Outages, func(o history.Outage) bool { return o.Overlaps(within) })
}

func masterChangesBefore(h history.History, q history.Queue, at time.Time) []history.MasterChange {
	return slices.DeleteFunc(slices.Clone(h.MasterChanges), func(m history.MasterChange) bool { return m.Broker != q.BrokerName || m.At.After(at) })
}
