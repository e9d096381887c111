package fsm

import (
	"cmp"
	"slices"
)

// Observe stores what one poll of an attached broker found. The poll is compared with
// the state outside, and each value here replaces only the one that it was compared with.
type Observe struct {
	Audit    Audit    `json:"audit"`
	Broker   string   `json:"broker"`
	Revision uint64   `json:"revision"`
	Slaves   []string `json:"slaves,omitempty"`

	Topics  []ConfigChange[TopicConfig] `json:"topics,omitempty"`
	Groups  []ConfigChange[GroupConfig] `json:"groups,omitempty"`
	Offsets Moves                       `json:"offsets,omitempty"` // sorted
	Ends    []QueueEnds                 `json:"ends,omitempty"`
	Owners  []Ownership                 `json:"authors,omitempty"`
	Lost    []Loss                      `json:"lost,omitempty"`
	Found   []RecordKey                 `json:"found,omitempty"`
	Points  TruncationPoints            `json:"cuts"`
	// Firsts are the oldest messages of topics that are about to be deleted, or that a new master has kept.
	Firsts []QueueAnchor `json:"firsts,omitempty"`
	// Stopped lists, sorted, the groups whose offsets no consumer can have raised.
	Stopped []string `json:"stopped,omitempty"`
	// Table is nil unless it has changed.
	Table *TopicTable `json:"table,omitempty"`
}

// QueueEnds are a topic's ends on one replica, by queue id. With none, it is gone there.
type QueueEnds struct {
	Address string  `json:"address"`
	Topic   string  `json:"topic"`
	Ends    []int64 `json:"ends,omitempty"`
	// StoreMillis, if given and not negative, makes each of a master's Ends an Anchor.
	StoreMillis []int64 `json:"storeMillis,omitempty"`
}

func (Observe) kind() kind { return kindObserve }
func (Observe) level() int { return 2 }

// Validate implements Command.
func (c Observe) Validate() error {
	return cmp.Or(
		CheckText("broker", c.Broker), c.Points.validate(), checkEach(c.Offsets, Move.validate),
		checkEach(c.Ends, func(e QueueEnds) error { return checkOffsets(e.Ends) }),
	)
}

// Needed reports whether c would change s.
func (c Observe) Needed(s *State) bool {
	b, _ := s.Broker(c.Broker)
	return b.Unchecked || c.Table != nil || !slices.Equal(b.Slaves, c.Slaves) ||
		len(c.Topics)+len(c.Groups)+len(c.Offsets)+len(c.Ends)+len(c.Owners)+len(c.Lost)+len(c.Found)+len(c.Points.Topics)+len(c.Firsts) > 0
}

func (c Observe) apply(s *State) Result {
	b, known := s.Broker(c.Broker)
	if !known || b.Revision != c.Revision {
		return outdated(c.Broker)
	}
	// A slave that has only gone quiet may still come back as the master.
	if slices.ContainsFunc(c.Slaves, func(address string) bool { return !slices.Contains(b.Slaves, address) }) {
		s.keepReplicas(b.Name, append(slices.Clone(c.Slaves), b.Master.Address))
	}
	b.Slaves, b.SeenMillis, b.Unchecked = c.Slaves, c.Audit.UnixMillis, false
	if c.Table != nil {
		b.TopicTable = *c.Table
		s.dropOrphans(b.Name, c.Audit.UnixMillis)
	}
	s.revise(b)
	for _, e := range c.Ends {
		s.putReplicaEnds(replicaTopic{b.Name, e.Address, e.Topic}, e.Ends)
	}
	for _, a := range c.Owners {
		s.putOwnership(a)
	}
	for _, key := range c.Found {
		s.clearLoss(key)
	}
	for _, loss := range c.Lost {
		if !s.Undelivered(loss.Subject) {
			s.losses.Set(loss)
		}
	}
	s.clamp(b.Name, c.Points, c.Audit, true)
	c.adoptConfigs(s)
	c.adoptOffsets(s)
	c.anchorEnds(s)
	return Result{}
}

// anchorEnds comes last, so that no truncation of this entry drops the new anchors.
func (c Observe) anchorEnds(s *State) {
	for _, e := range c.Ends {
		for id := range min(len(e.Ends), len(e.StoreMillis)) {
			if e.StoreMillis[id] >= 0 {
				s.anchorAt(Queue{Broker: c.Broker, Topic: e.Topic, ID: int32(id)}, Anchor{Offset: e.Ends[id], StoreMillis: e.StoreMillis[id]})
			}
		}
	}
	for _, first := range c.Firsts {
		s.anchorFirst(first)
	}
}

// adoptConfigs records changes and deletions. Brokers create topics and groups by
// themselves all day, and those would crowd the history.
func (c Observe) adoptConfigs(s *State) {
	var adopted Change
	for _, t := range c.Topics {
		if !s.Undelivered(TopicSubject(c.Broker, t.Name)) {
			adopted.setTopic(s, c.Broker, t.Name, t.After)
		}
	}
	for _, g := range c.Groups {
		if !s.Undelivered(GroupSubject(c.Broker, g.Name)) {
			adopted.setGroup(s, c.Broker, g.Name, g.After)
		}
	}
	s.clampReborn(adopted.Topics, c.Points.Members, c.Audit)
	s.storeConfigs(adopted, c.Audit)
	notable := Change{Kind: ChangeObserved, Audit: c.Audit, Topics: withoutCreations(adopted.Topics), Groups: withoutCreations(adopted.Groups)}
	if !notable.empty() {
		s.record(notable)
	}
	s.extendPauses(adopted.Groups, c.Audit)
}

func withoutCreations[T any](changes []ConfigChange[T]) []ConfigChange[T] {
	return slices.Collect(filter(slices.Values(changes), func(c ConfigChange[T]) bool { return c.Before != nil }))
}

// adoptOffsets records what went down or vanished, or was raised for a stopped group. It goes
// group by group, so that each can be undone.
func (c Observe) adoptOffsets(s *State) {
	var adopted Change
	var notable []Change
	for _, m := range c.Offsets {
		if s.Offset(m.QueueKey) != m.Before || s.Undelivered(m.Subject()) {
			continue
		}
		_, stopped := slices.BinarySearch(c.Stopped, m.Group)
		if adopted.move(m.QueueKey, m.Before, m.After); m.After == m.Before || m.After > m.Before && !stopped {
			continue
		}
		if len(notable) == 0 || notable[len(notable)-1].Rows[0].Group != m.Group {
			notable = append(notable, Change{Kind: ChangeForward, Audit: c.Audit})
		}
		change := &notable[len(notable)-1]
		if change.move(m.QueueKey, m.Before, m.After); m.After == NoOffset {
			change.Kind = ChangeObserved
		} else if m.After < m.Before && change.Kind == ChangeForward {
			change.Kind = ChangeRewind
		}
	}
	for _, r := range adopted.Rows {
		s.enactRow(r, nil, false)
	}
	for _, change := range notable {
		s.recordUnasked(change)
	}
}
