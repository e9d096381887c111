package fsm

import (
	"cmp"
	"slices"
)

// ResolveDrift is the operator's word on drift: which of the masters' values to replace with
// the state's, and which to take.
type ResolveDrift struct {
	Audit   Audit         `json:"audit"`
	Options ChangeOptions `json:"terms"`
	// Kind is ChangeRepair or ChangeAccept.
	Kind ChangeKind `json:"kind"`
	Push Findings   `json:"push"`
	Take Findings   `json:"take"`
	// Cancel names deliveries to give up, and Release brokers to hold no longer.
	Cancel  []Subject `json:"cancel,omitempty"`
	Release []string  `json:"release,omitempty"`
	// Remains are queues whose messages from before a delete are to be taken as their own.
	Remains []Queue `json:"remains,omitempty"`
}

// Findings are masters' values, as After.
type Findings struct {
	Topics  []ConfigChange[TopicConfig] `json:"topics,omitempty"`
	Groups  []ConfigChange[GroupConfig] `json:"groups,omitempty"`
	Offsets Moves                       `json:"offsets,omitempty"` // sorted
}

func (ResolveDrift) kind() kind { return kindResolveDrift }
func (ResolveDrift) level() int { return 2 }

// Validate implements Command.
func (c ResolveDrift) Validate() error {
	if c.Kind != ChangeRepair && c.Kind != ChangeAccept {
		return Invalid("kind", "is %.40q", c.Kind)
	}
	return cmp.Or(checkEach(c.Push.Offsets, Move.validate), checkEach(c.Take.Offsets, Move.validate))
}

// parts plans what changes on the brokers, and what changes here.
func (c ResolveDrift) parts(s *State) (pushed, taken Change) {
	for _, t := range c.Push.Topics {
		if good, exists := s.Topic(t.Scope, t.Name); exists {
			pushed.Topics = appendIfChanged(pushed.Topics, t.Scope, t.Name, t.After, &good.TopicConfig)
		}
	}
	for _, g := range c.Push.Groups {
		if good, exists := s.Group(g.Scope, g.Name); exists {
			pushed.Groups = appendIfChanged(pushed.Groups, g.Scope, g.Name, g.After, &good.GroupConfig)
		}
	}
	for _, m := range c.Push.Offsets {
		if good := s.Offset(m.QueueKey); good != NoOffset {
			if end := s.KnownEnd(m.Broker, m.Topic, m.Queue); end != NoOffset {
				good = min(good, end)
			}
			pushed.move(m.QueueKey, m.After, good)
		}
	}
	for _, t := range c.Take.Topics {
		taken.setTopic(s, t.Scope, t.Name, t.After)
	}
	for _, g := range c.Take.Groups {
		taken.setGroup(s, g.Scope, g.Name, g.After)
	}
	for _, m := range c.Take.Offsets {
		taken.move(m.QueueKey, s.Offset(m.QueueKey), m.After)
	}
	return pushed, taken
}

func (c ResolveDrift) plan(s *State) (Change, Result) {
	change := c.join(c.parts(s))
	return change, Result{Refusal: s.CheckPlan(change, c.Options.Plan)}
}

func (c ResolveDrift) join(pushed, taken Change) Change {
	change := Change{Kind: c.Kind, Topics: slices.Concat(pushed.Topics, taken.Topics), Groups: slices.Concat(pushed.Groups, taken.Groups)}
	moves := slices.AppendSeq(slices.Collect(pushed.Moves()), taken.Moves())
	slices.SortStableFunc(moves, func(a, b Move) int { return a.compare(b.QueueKey) })
	for _, m := range moves {
		change.move(m.QueueKey, m.Before, m.After)
	}
	return change
}

func (c ResolveDrift) apply(s *State) Result {
	var pushed, taken Change
	return s.withOptions(c.Options, func(s *State) (Change, Result) {
		pushed, taken = c.parts(s)
		return c.join(pushed, taken), Result{}
	}, func(change Change) uint64 { return c.enact(s, change, pushed, taken) })
}

// enact records the whole change, and queues only the pushed part for the brokers.
func (c ResolveDrift) enact(s *State, change, pushed, taken Change) (id uint64) {
	s.storeConfigs(taken, c.Audit)
	for _, r := range taken.Rows {
		s.enactRow(r, nil, false)
	}
	for _, r := range pushed.Rows {
		// Relayed members are at the good value already, unless this rewinds them.
		s.enactRow(r, sortedCopy(c.Options.Members[r.Group]), r.rewinds())
	}
	for _, key := range c.Cancel {
		s.deliveries.Delete(Delivery{Subject: key})
	}
	for _, queue := range c.Remains {
		l := s.Lineage(queue)
		l.Deleted = nil
		s.putLineage(l)
	}
	for _, key := range c.Take.keys() {
		s.clearLoss(key)
	}
	for _, b := range slices.Collect(s.Brokers()) {
		if slices.Contains(c.Release, b.Name) {
			b.Held = ""
		}
		s.revise(b)
	}
	change.Audit, change.Note, change.RequestID = c.Audit, c.Options.Note, c.Options.RequestID
	pushed.ID, pushed.Kind, pushed.Audit = s.record(change), ChangeRepair, c.Audit
	s.dispatch(pushed, ChangeOptions{})
	return pushed.ID
}

func (r RowChange) rewinds() bool {
	for i := range r.Queues {
		if r.After[i] < r.Before[i] {
			return true
		}
	}
	return false
}

func (f Findings) keys() (keys []RecordKey) {
	for _, t := range f.Topics {
		keys = append(keys, TopicSubject(t.Scope, t.Name).Config())
	}
	for _, g := range f.Groups {
		keys = append(keys, GroupSubject(g.Scope, g.Name).Config())
	}
	for _, m := range f.Offsets {
		keys = append(keys, m.Record())
	}
	return keys
}
