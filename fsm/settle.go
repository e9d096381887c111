package fsm

import (
	"cmp"
	"slices"
)

// Settle is the operator's word on drift: which of the masters' values to replace with
// the state's, and which to take.
type Settle struct {
	Audit Audit `json:"audit"`
	Terms Terms `json:"terms"`
	// Kind is ChangeRepair or ChangeAccept.
	Kind ChangeKind `json:"kind"`
	Push Findings   `json:"push"`
	Take Findings   `json:"take"`
	// Cancel names deliveries to give up, and Release brokers to hold no longer.
	Cancel  []RowKey `json:"cancel,omitempty"`
	Release []string `json:"release,omitempty"`
	// Remains are queues whose messages from before a delete are to be taken as their own.
	Remains []Queue `json:"remains,omitempty"`
}

// Findings are masters' values, as After.
type Findings struct {
	Topics  []ConfigChange[TopicConfig] `json:"topics,omitempty"`
	Groups  []ConfigChange[GroupConfig] `json:"groups,omitempty"`
	Offsets Moves                       `json:"offsets,omitempty"` // sorted
}

func (Settle) kind() kind { return kindSettle }

// Validate implements Command.
func (c Settle) Validate() error {
	if c.Kind != ChangeRepair && c.Kind != ChangeAccept {
		return Invalid("kind", "is %.40q", c.Kind)
	}
	return cmp.Or(checkEach(c.Push.Offsets, Move.validate), checkEach(c.Take.Offsets, Move.validate))
}

// parts plans what changes on the brokers, and what changes here.
func (c Settle) parts(s *State) (pushed, taken Change) {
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

func (c Settle) plan(s *State) (Change, Result) {
	change := c.join(c.parts(s))
	return change, Result{Refusal: change.CheckPlan(c.Terms.Plan)}
}

func (c Settle) join(pushed, taken Change) Change {
	change := Change{Kind: c.Kind, Topics: slices.Concat(pushed.Topics, taken.Topics), Groups: slices.Concat(pushed.Groups, taken.Groups)}
	moves := slices.AppendSeq(slices.Collect(pushed.Moves()), taken.Moves())
	slices.SortStableFunc(moves, func(a, b Move) int { return a.compare(b.QueueKey) })
	for _, m := range moves {
		change.move(m.QueueKey, m.Before, m.After)
	}
	return change
}

func (c Settle) apply(s *State) Result {
	var pushed, taken Change
	return s.onTerms(c.Terms, func(s *State) (Change, Result) {
		pushed, taken = c.parts(s)
		return c.join(pushed, taken), Result{}
	}, func(change Change) uint64 { return c.enact(s, change, pushed, taken) })
}

// enact records the whole change, and queues only the pushed part for the brokers.
func (c Settle) enact(s *State, change, pushed, taken Change) (id uint64) {
	s.storeConfigs(taken, c.Audit)
	for _, r := range taken.Rows {
		s.enactRow(r, nil, false)
	}
	for _, r := range pushed.Rows {
		// Relayed members are at the good value already, unless this rewinds them.
		s.enactRow(r, sortedCopy(c.Terms.Members[r.Group]), r.rewinds())
	}
	for _, key := range c.Cancel {
		s.deliveries.Delete(Delivery{RowKey: key})
	}
	for _, queue := range c.Remains {
		l := s.Lineage(queue)
		l.Deleted = nil
		s.putLineage(l)
	}
	for _, key := range c.Take.keys() {
		s.losses.Delete(Loss{QueueKey: key})
	}
	for _, b := range slices.Collect(s.Brokers()) {
		if slices.Contains(c.Release, b.Name) {
			b.Held = ""
		}
		s.revise(b)
	}
	change.Audit, change.Note, change.RequestID = c.Audit, c.Terms.Note, c.Terms.RequestID
	pushed.ID, pushed.Kind, pushed.Audit = s.record(change), ChangeRepair, c.Audit
	s.dispatch(pushed, Terms{})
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

func (f Findings) keys() (keys []QueueKey) {
	for _, t := range f.Topics {
		keys = append(keys, QueueKey{RowKey: TopicSubject(t.Scope, t.Name)})
	}
	for _, g := range f.Groups {
		keys = append(keys, QueueKey{RowKey: GroupSubject(g.Scope, g.Name)})
	}
	for _, m := range f.Offsets {
		keys = append(keys, m.QueueKey)
	}
	return keys
}
