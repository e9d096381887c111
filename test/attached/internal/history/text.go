package history

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/test/attached/internal/client"
)

// Clock writes a time as the nodes' logs do.
func Clock(at time.Time) string { return at.Format("15:04:05.000") }

// Name writes a queue as topic/broker/id.
func Name(q Queue) string { return fmt.Sprintf("%s/%s/%d", q.Topic, q.BrokerName, q.QueueID) }

func (p Position) String() string { return p.Group + " " + Name(p.Queue) }

func (m Move) String() string { return fmt.Sprintf("%v %d->%d", m.Position, m.Old, m.New) }

func (w Write) String() string {
	return fmt.Sprintf("request %d for %v, offset %d, at %s (master %t, accepted %t)", w.Code, w.Position, w.Offset, w.Server, w.Master, w.Accepted)
}

// String merges the history into one list by time.
func (h History) String() string {
	notes := slices.Clone(h.Notes)
	add := func(at time.Time, format string, args ...any) {
		notes = append(notes, Note{at, fmt.Sprintf(format, args...)})
	}
	for _, g := range h.Groups {
		notes = append(notes, g.notes()...)
	}
	for _, p := range h.Pairs {
		for name, events := range p.Events {
			notes = append(notes, Group{Name: name, Events: events}.notes()...)
		}
	}
	for _, c := range h.Changes {
		add(c.From, "change %d: %s until %s, acknowledged %t: %v, created %v, deleted %v", c.ID, c.Kind, Clock(c.To), c.Acknowledged, c.Moves, c.Created, c.Deleted)
	}
	for _, m := range h.MasterChanges {
		add(m.At, "new master of %s, truncations %v", m.Broker, m.Truncations)
	}
	for _, o := range h.Outages {
		add(o.From, "no quorum until %s at %v", Clock(o.To), o.Relays)
	}
	for _, c := range h.Checks {
		add(c.From, "drift until %s: exit code %d, %d differences, pending %v, held %v, unreachable %v",
			Clock(c.To), c.ExitCode, c.Drift.Total, c.Drift.Pending, c.Drift.Held, c.Drift.Unreachable)
	}
	for _, w := range h.Writes {
		add(w.At, "Gantry writes: %v", w)
	}
	slices.SortStableFunc(notes, func(a, b Note) int { return a.At.Compare(b.At) })
	var text strings.Builder
	for _, n := range notes {
		fmt.Fprintln(&text, Clock(n.At), n.Text)
	}
	return text.String()
}

// notes has a line for each batch of messages, and leaves out commits that repeat the one before.
func (g Group) notes() (notes []Note) {
	committed := map[Queue]int64{}
	for i, e := range g.Events {
		switch {
		case e.Kind == client.Committed && committed[e.Queue] == e.Offset:
		case e.Kind == client.Got && i > 0 && g.Events[i-1].Kind == client.Got && g.Events[i-1].Asked.Equal(e.Asked):
			last := &notes[len(notes)-1]
			first, _, _ := strings.Cut(last.Text, ", up to")
			last.Text = fmt.Sprintf("%s, up to %d #%d", first, e.Offset, e.Number)
		default:
			notes = append(notes, Note{e.At, fmt.Sprint(g.Name, " ", e)})
		}
		if e.Kind == client.Committed {
			committed[e.Queue] = e.Offset
		}
	}
	return notes
}
