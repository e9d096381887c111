package fsm

import "slices"

// A slave that misses or refuses a topic's delete keeps its queues, and a failover brings them
// back. Lineage.Deleted has the anchors by which they are known.

// QueueAnchor is an Anchor of a queue.
type QueueAnchor struct {
	Queue
	Anchor
}

// anchorFirst makes one the lowest, in place of the next if there is no room.
func (s *State) anchorFirst(first QueueAnchor) {
	l := s.Lineage(first.Queue)
	above := slices.Collect(filter(slices.Values(l.Anchors), func(a Anchor) bool { return a.Offset > first.Offset }))
	l.Anchors = append([]Anchor{first.Anchor}, last(above, maxAnchors-1)...)
	s.lineages.Set(l)
}

// Spliced reports whether the master has a deleted topic's messages in place of the queue's first
// ones. Another replica can have the same later messages without having the same history.
func (l Lineage) Spliced() bool {
	return len(l.Anchors) > 0 && slices.Contains(l.Deleted, l.Anchors[0])
}

// NoteRemains records the first messages of the queues that a slave has refused to delete. The
// master need not have had the same ones.
type NoteRemains struct {
	Firsts []QueueAnchor `json:"firsts"`
}

func (NoteRemains) kind() kind { return kindNoteRemains }
func (NoteRemains) level() int { return 3 }

// Validate implements Command.
func (c NoteRemains) Validate() error {
	return checkEach(c.Firsts, func(first QueueAnchor) error { return checkRange("offset", first.Offset, 1, Unbounded) })
}

func (c NoteRemains) apply(s *State) Result {
	for _, first := range c.Firsts {
		l := s.Lineage(first.Queue)
		l.Deleted = last(with(l.Deleted, first.Anchor), maxAnchors)
		s.putLineage(l)
	}
	return Result{}
}
