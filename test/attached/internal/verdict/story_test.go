package verdict_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/history"
	"github.com/gantrymq/gantry/test/attached/internal/verdict"
)

const (
	relayed, other, direct, broadcast = "relayed", "other", "direct", "broadcast"

	relay = "node:1"
)

var (
	queue = history.Queue{BrokerName: "broker-a", Topic: "orders"}
	topic = history.Topic{Broker: "broker-a", Name: "orders"}
)

// story writes the history of one queue, which starts with 100 messages. Each call happens
// after the one before.
type story struct {
	history.History
	now time.Time
}

// example is a story, and what a verdict must find in it.
type example struct {
	name string
	tell func(*story)
	want verdict.Kind
}

func judge(t *testing.T, by func(history.History) []verdict.Violation, examples []example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			s := &story{History: history.History{Topics: []string{"orders"}, Sent: map[int64]time.Time{}}, now: time.Unix(0, 0)}
			s.send(100)
			e.tell(s)
			found := by(s.History)
			if e.want == "" {
				require.Empty(t, found)
				return
			}
			require.Len(t, found, 1)
			require.Equal(t, e.want, found[0].Kind)
			require.Contains(t, verdict.All(s.History), found[0])
		})
	}
}

func (s *story) tick() time.Time {
	s.now = s.now.Add(10 * time.Second)
	return s.now
}

func (s *story) span() history.Span { return history.Span{From: s.tick(), To: s.tick()} }

func (s *story) send(count int) {
	for range count {
		number := int64(len(s.Sent) + 1)
		s.Sent[number] = s.tick()
		s.Final = append(s.Final, client.Message{Queue: queue, Offset: int64(len(s.Final)), Number: number})
	}
}

// failover leaves the queue so many messages.
func (s *story) failover(kept int) {
	change := history.MasterChange{At: s.tick(), Broker: queue.BrokerName}
	if kept < len(s.Final) {
		change.Truncations, s.Final = map[history.Queue]int64{queue: int64(kept)}, s.Final[:kept]
	}
	s.MasterChanges = append(s.MasterChanges, change)
	s.BrokerFaults = append(s.BrokerFaults, history.BrokerFault{Broker: queue.BrokerName, Span: s.span()})
}

func (s *story) setClockBack() {
	s.ClockSetbacks = append(s.ClockSetbacks, history.BrokerFault{Broker: queue.BrokerName, Span: s.span()})
}

func (s *story) group(name string) *history.Group {
	if !slices.ContainsFunc(s.Groups, func(g history.Group) bool { return g.Name == name }) {
		s.Groups = append(s.Groups, history.Group{Name: name, Topic: "orders", Relayed: name != direct, Broadcasting: name == broadcast})
	}
	return &s.Groups[slices.IndexFunc(s.Groups, func(g history.Group) bool { return g.Name == name })]
}

func (s *story) event(group string, kind client.EventKind, m client.Message) {
	g, span := s.group(group), s.span()
	g.Online = append(g.Online, span)
	g.Events = append(g.Events, client.Event{Kind: kind, Asked: span.From, At: span.To, Message: m, From: relay})
}

// read resumes at one offset, and commits another.
func (s *story) read(group string, from, to int64) {
	s.event(group, client.Resumed, client.Message{Queue: queue, Offset: from})
	for _, m := range s.Final[from:to] {
		s.event(group, client.Got, m)
	}
	if group != broadcast {
		s.event(group, client.Committed, client.Message{Queue: queue, Offset: to})
	}
}

func (s *story) change(c history.Change) *history.Change {
	c.Span, c.ID, c.Acknowledged = s.span(), uint64(len(s.Changes)+1), true
	s.Changes = append(s.Changes, c)
	return &s.Changes[len(s.Changes)-1]
}

func (s *story) move(kind history.ChangeKind, group string, from, to int64) *history.Change {
	s.group(group)
	return s.change(history.Change{Kind: kind, Moves: []history.Move{{Position: history.Position{Group: group, Queue: queue}, Old: from, New: to}}})
}

func (s *story) deleteTopic() {
	s.change(history.Change{Kind: history.Delete, Deleted: []history.Topic{topic}})
}

func (s *story) createTopic() {
	s.change(history.Change{Kind: history.Create, Created: []history.Topic{topic}})
}

func (s *story) withoutQuorum(happen func()) {
	from := s.tick()
	happen()
	s.Outages = append(s.Outages, history.Outage{Span: history.Span{From: from, To: s.tick()}, Relays: []string{relay}})
}

// check runs drift, which exits with 0 if it says that all is in sync.
func (s *story) check(report api.Drift, truth history.Masters) *history.Check {
	c := history.Check{Span: s.span(), ExitCode: 5, Drift: report, Before: truth, After: truth, Settled: true}
	if report.InSync {
		c.ExitCode = 0
	}
	s.Checks = append(s.Checks, c)
	return &s.Checks[len(s.Checks)-1]
}

func (s *story) write(code remoting.Code, group string, offset int64) *history.Write {
	s.Writes = append(s.Writes, history.Write{
		At: s.tick(), Code: code, Server: "master:1", Master: true, Accepted: true, Position: history.Position{Group: group, Queue: queue}, Offset: offset,
	})
	return &s.Writes[len(s.Writes)-1]
}
