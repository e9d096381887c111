package fsm

import "slices"

// A broadcasting consumer keeps its offset in a file, and never lowers it there. So after a
// truncation it must be sent back at every start, until it has got beyond that offset.

// maxConsumers bounds how many of them one queue remembers.
const maxConsumers = 256

// StaleOffset is how far a consumer had got in messages that are lost.
type StaleOffset struct {
	Consumer string `json:"consumer"`
	Offset   int64  `json:"offset"`
}

// StaleOf returns a consumer's stale offset, or 0.
func (l Lineage) StaleOf(consumer string) int64 {
	if i := slices.IndexFunc(l.Stale, func(s StaleOffset) bool { return s.Consumer == consumer }); i >= 0 {
		return l.Stale[i].Offset
	}
	return 0
}

func (l Lineage) othersStale(consumer string) []StaleOffset {
	return slices.Collect(filter(slices.Values(l.Stale), func(s StaleOffset) bool { return s.Consumer != consumer }))
}

// SendBack records that a consumer was sent back to a truncation point. The next node that
// it reaches sees only its new position, and not the offset in its file.
type SendBack struct {
	Queue Queue `json:"queue"`
	StaleOffset
	Point int64 `json:"point"`
}

func (SendBack) kind() kind { return kindSendBack }
func (SendBack) level() int { return 3 }

// Validate implements Command.
func (c SendBack) Validate() error { return CheckText("consumer", c.Consumer) }

func (c SendBack) apply(s *State) Result {
	l := s.Lineage(c.Queue)
	c.Offset = max(c.Offset, l.StaleOf(c.Consumer))
	l.Stale, l.Truncations = last(append(l.othersStale(c.Consumer), c.StaleOffset), maxConsumers), slices.Clone(l.Truncations)
	for i, t := range l.Truncations {
		if t.Point >= c.Point { // The leader may not have known how far it had got, and that next node may have been quicker.
			l.Truncations[i].Reach = max(t.Reach, c.Offset)
			l.Truncations[i].Passed = slices.Collect(filter(slices.Values(t.Passed), func(passed string) bool { return passed != c.Consumer }))
		}
	}
	s.putLineage(l)
	return Result{}
}

// PassTruncations records that a consumer has got to an offset in the messages that followed
// a queue's truncations, up to that at a log index. It is then not sent back again.
type PassTruncations struct {
	Queue    Queue  `json:"queue"`
	Consumer string `json:"consumer"`
	Offset   int64  `json:"offset"`
	Index    uint64 `json:"index"`
}

func (PassTruncations) kind() kind { return kindPassTruncations }
func (PassTruncations) level() int { return 3 }

// Validate implements Command.
func (c PassTruncations) Validate() error { return CheckText("consumer", c.Consumer) }

func (c PassTruncations) apply(s *State) Result {
	l := s.Lineage(c.Queue)
	if c.Offset < l.StaleOf(c.Consumer) {
		return Result{}
	}
	l.Stale, l.Truncations = l.othersStale(c.Consumer), slices.Clone(l.Truncations)
	for i, t := range l.Truncations {
		if t.Index <= c.Index {
			l.Truncations[i].Passed = last(with(t.Passed, c.Consumer), maxConsumers)
		}
	}
	s.putLineage(l)
	return Result{}
}
