package fsm

import (
	"cmp"
	"slices"
	"strings"
)

const (
	// MaxRedriveRate is in messages a second.
	MaxRedriveRate = 10000
	// maxPasses bounds the finished work that is kept for one dead-letter queue. The letters of
	// a pass that is forgotten can be sent again. Changing it takes a new Level.
	maxPasses = 256
)

// Redrive is a job that sends a group's dead letters to it again.
type Redrive struct {
	Group  string       `json:"group"`
	Filter LetterFilter `json:"filter,omitzero"`
	Rate   int32        `json:"rate,omitempty"`
	// Again also sends those that an earlier job has.
	Again bool   `json:"again,omitempty"`
	Parts []Part `json:"parts,omitempty"`
}

// LetterFilter selects dead letters. A blank field selects all.
type LetterFilter struct {
	// The times are those at which the broker stored the dead letter. Until is not included.
	SinceMillis int64  `json:"sinceMillis,omitempty"`
	UntilMillis int64  `json:"untilMillis,omitempty"`
	Topic       string `json:"topic,omitempty"`
	Key         string `json:"key,omitempty"`
}

func (r Redrive) validate() error {
	return cmp.Or(
		CheckExistingGroup("group", r.Group), checkRange("rate", int64(r.Rate), 1, MaxRedriveRate),
		checkEach(r.Parts, func(p Part) error { return checkRange("from", p.From, 0, p.End) }),
	)
}

// Pass is finished work: every letter from From up to To that matches Filter has been sent.
type Pass struct {
	From   int64        `json:"from"`
	To     int64        `json:"to"`
	Filter LetterFilter `json:"filter,omitzero"`
	// Sent counts those that no other pass had.
	Sent int64 `json:"sent"`
}

func (r Redrive) passOf(p Part) Pass {
	return Pass{From: p.From, To: p.Next(), Filter: r.Filter, Sent: p.Now.Sent - p.Now.Again}
}

// Passes are those over one dead-letter queue, oldest first.
type Passes []Pass

// FirstUnsent returns the lowest offset from start on that no pass without a filter covers.
func (passes Passes) FirstUnsent(start int64) int64 {
	covers := func(p Pass) bool { return p.Filter == LetterFilter{} && p.From <= start && start < p.To }
	for i := slices.IndexFunc(passes, covers); i >= 0; i = slices.IndexFunc(passes, covers) {
		start = passes[i].To
	}
	return start
}

// Unsent counts the letters of a queue that have not been sent. It errs low while the range of a
// pass with a filter has expired in part.
func (passes Passes) Unsent(start, end int64) int64 {
	start = passes.FirstUnsent(start)
	count := end - start
	for _, p := range passes {
		count -= min(p.Sent, max(0, p.To-start))
	}
	return max(0, count)
}

// with joins a pass to those that it continues or covers.
func (passes Passes) with(next Pass) Passes {
	var kept Passes
	for _, p := range passes {
		continues := p.Filter == next.Filter && p.From <= next.To && next.From <= p.To
		if continues || next.Filter == (LetterFilter{}) && next.From <= p.From && p.To <= next.To {
			next.From, next.To, next.Sent = min(next.From, p.From), max(next.To, p.To), next.Sent+p.Sent
		} else {
			kept = append(kept, p)
		}
	}
	if len(kept) >= maxPasses { // One with a filter goes first, since it stands for fewer letters.
		oldest := max(0, slices.IndexFunc(kept, func(p Pass) bool { return p.Filter != LetterFilter{} }))
		kept = slices.Delete(kept, oldest, oldest+1)
	}
	return append(kept, next)
}

// redriven holds the finished work on a group's dead letters on one broker name.
type redriven struct {
	Group  string `json:"group"`
	Broker string `json:"broker"`
	Passes Passes `json:"passes"`
}

func compareRedriven(a, b redriven) int {
	return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Broker, b.Broker))
}

// Passes returns those of the jobs that have ended.
func (s *State) Passes(broker, group string) Passes {
	r, _ := s.redriven.Get(redriven{Group: group, Broker: broker})
	return r.Passes
}

// PassesSoFar adds what some active jobs have done.
func (s *State) PassesSoFar(broker, group string, active []Job) Passes {
	passes := s.Passes(broker, group)
	for _, job := range active {
		for _, part := range job.Redrive.Parts {
			if job.Redrive.Group == group && part.Broker == broker {
				passes = passes.with(job.Redrive.passOf(part))
			}
		}
	}
	return passes
}

func (s *State) keepRedriven(r Redrive) {
	for _, part := range r.Parts {
		if part.Now.Read > 0 {
			s.redriven.Set(redriven{Group: r.Group, Broker: part.Broker, Passes: s.Passes(part.Broker, r.Group).with(r.passOf(part))})
		}
	}
}

// truncateRedrives keeps a new dead letter from passing for one that had its offset before.
func (s *State) truncateRedrives(queue Queue, point int64) {
	group, dead := DeadLetterGroup(queue.Topic)
	if !dead || queue.ID != 0 {
		return
	}
	left := redriven{Group: group, Broker: queue.Broker}
	for _, p := range s.Passes(queue.Broker, group) {
		if p.To = min(p.To, point); p.From < p.To {
			p.Sent = min(p.Sent, p.To-p.From)
			left.Passes = append(left.Passes, p)
		}
	}
	if s.redriven.Delete(left); len(left.Passes) > 0 {
		s.redriven.Set(left)
	}
}
