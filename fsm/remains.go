package fsm

// A slave that misses or refuses a topic's delete keeps its queues, and a failover brings them
// back. Lineage.Deleted has the anchors by which they are known.

// QueueAnchor is an Anchor of a queue.
type QueueAnchor struct {
	Queue
	Anchor
}

// anchorFirst adds one below the others, in place of the lowest if there is no room.
func (s *State) anchorFirst(first QueueAnchor) {
	if l := s.Lineage(first.Queue); len(l.Anchors) == 0 || first.Offset < l.Anchors[0].Offset {
		l.Anchors = append([]Anchor{first.Anchor}, l.Anchors[len(l.Anchors)/maxAnchors:]...)
		s.lineages.Set(l)
	}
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
