package verdict

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/history"
)

// Delivery requires that a relayed group gets every message that the final master holds,
// unless an operator skipped it, and gets every replay that was acknowledged.
func Delivery(h history.History) (found []Violation) {
	d := deliveries{History: h, lastGot: map[string]map[client.Message]time.Time{}}
	for _, g := range h.Groups {
		d.lastGot[g.Name] = map[client.Message]time.Time{}
		for _, e := range g.Events {
			if e.Kind == client.Got {
				d.lastGot[g.Name][e.Message] = e.At
			}
		}
	}
	for _, g := range h.Groups {
		if !g.Relayed {
			continue
		}
		if missed := d.where(g.Topic, func(m client.Message) bool { return !d.passed(g.Name, m, len(h.Changes)) }); missed != "" {
			found = append(found, violation(Skipped, "%s never got %s", g.Name, missed))
		}
		for _, c := range h.Changes {
			if missed := d.where(g.Topic, func(m client.Message) bool { return d.owesReplay(g.Name, m, c) }); missed != "" {
				found = append(found, violation(NotReplayed, "after change %d, %s never got %s", c.ID, g.Name, missed))
			}
		}
	}
	return found
}

type deliveries struct {
	history.History
	// lastGot is by group.
	lastGot map[string]map[client.Message]time.Time
}

// where describes the final messages of a topic that match, apart from those that an operator deleted.
func (d deliveries) where(topic string, match func(client.Message) bool) string {
	offsets := map[string][]int64{}
	for _, m := range d.Final {
		if m.Queue.Topic == topic && match(m) && !deleted(d.History, m) {
			offsets[history.Name(m.Queue)] = append(offsets[history.Name(m.Queue)], m.Offset)
		}
	}
	var parts []string
	for _, q := range slices.Sorted(maps.Keys(offsets)) {
		parts = append(parts, fmt.Sprintf("%d of %s from %d to %d", len(offsets[q]), q, slices.Min(offsets[q]), slices.Max(offsets[q])))
	}
	return strings.Join(parts, ", and ")
}

// deleted reports whether a message was sent before a delete of its topic, or after one that
// no create followed. That a master still has it is for Changes to judge.
func deleted(h history.History, m client.Message) (gone bool) {
	topic := history.Topic{Broker: m.Queue.BrokerName, Name: m.Queue.Topic}
	for _, c := range h.Changes {
		switch {
		case slices.Contains(c.Deleted, topic) && h.Sent[m.Number].Before(c.To):
			return true
		case slices.Contains(c.Deleted, topic):
			gone = true
		case slices.Contains(c.Created, topic):
			gone = false
		}
	}
	return gone
}

// passed reports whether a group got a message, or one of the first so many changes skipped it.
// An undo skips nothing: it returns a group to where it has been.
func (d deliveries) passed(group string, m client.Message, changes int) bool {
	if _, got := d.lastGot[group][m]; got {
		return true
	}
	for i, c := range d.Changes[:changes] {
		over := d.Sent[m.Number].Before(c.To) && slices.ContainsFunc(c.Moves, func(move history.Move) bool {
			return move.Position == history.Position{Group: group, Queue: m.Queue} && move.New > m.Offset
		})
		if over && (c.Kind == history.Reset || c.Kind == history.Clone && (!groupNamed(d.History, c.Source).Relayed || d.passed(c.Source, m, i))) {
			return true
		}
	}
	return false
}

// owesReplay reports whether a change rewound a group over a message that it has not got since.
func (d deliveries) owesReplay(group string, m client.Message, change history.Change) (owed bool) {
	if !change.Acknowledged || !d.Sent[m.Number].Before(change.From) || d.lastGot[group][m].After(change.From) {
		return false
	}
	for c, move := range movesOf(d.History, history.Position{Group: group, Queue: m.Queue}) {
		switch {
		case c.ID == change.ID:
			owed = move.New != client.None && move.New <= m.Offset && m.Offset < move.Old
		case move.New == client.None || move.New > m.Offset:
			owed = false
		}
	}
	return owed
}
