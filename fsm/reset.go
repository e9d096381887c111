package fsm

import (
	"cmp"
	"math"
	"slices"
)

// ResetOffsets moves queues to new offsets and fences them.
type ResetOffsets struct {
	Audit   Audit         `json:"audit"`
	Options ChangeOptions `json:"terms"`
	Offsets []QueueOffset `json:"offsets"`
	// Relative adds each offset to the stored one, and stops at 0. A queue that has
	// none is left alone.
	Relative bool `json:"relative,omitempty"`
	// BackOnly keeps a stored offset that is lower than the new one.
	BackOnly bool `json:"backOnly,omitempty"`
	// Parked means that the message which is skipped has been copied to the dead letters.
	Parked bool `json:"parked,omitempty"`
}

func (ResetOffsets) kind() kind { return kindResetOffsets }

func (c ResetOffsets) level() int {
	if c.Parked {
		return JobLevel
	}
	level := 1
	for _, o := range c.Offsets {
		level = max(level, levelToName(o.Group, ""))
	}
	return level
}

// Validate implements Command. Any group or topic that exists will do, imported ones too.
func (c ResetOffsets) Validate() error {
	var lowest int64
	if c.Relative {
		lowest = -math.MaxInt64
	}
	offsets := c.sorted()
	for i, o := range offsets {
		if err := cmp.Or(CheckExistingGroup("group", o.Group), CheckExistingTopic("topic", o.Topic), CheckQueueID("queue", int64(o.Queue)), checkRange("offset", o.Offset, lowest, math.MaxInt64)); err != nil {
			return err
		}
		if i > 0 && o.QueueKey == offsets[i-1].QueueKey {
			return Invalid("queue", "%d of topic %s is named twice", o.Queue, o.Topic)
		}
	}
	return nil
}

func (c ResetOffsets) sorted() []QueueOffset {
	return slices.SortedFunc(slices.Values(c.Offsets), func(a, b QueueOffset) int { return a.compare(b.QueueKey) })
}

func (c ResetOffsets) apply(s *State) Result { return s.applyWithOptions(c.plan, c.Audit, c.Options) }

func (c ResetOffsets) plan(s *State) (Change, Result) {
	change := Change{Kind: ChangeReset}
	if c.Parked {
		change.Kind = ChangeSkip
	}
	for _, o := range c.sorted() {
		topic, exists := s.Topic(o.Broker, o.Topic)
		stored := s.Offset(o.QueueKey)
		switch {
		case !exists:
			return change, Result{Refusal: NoTopic(o.Topic)}
		case o.Queue >= topic.Queues():
			return change, Result{Refusal: refuse(NoSuchQueue, "queue %d does not exist: topic %s has %d queues", o.Queue, o.Topic, topic.Queues())}
		case !c.Relative || stored != NoOffset:
			change.move(o.QueueKey, stored, c.target(stored, o.Offset))
		}
	}
	if change.empty() && c.Relative {
		return change, Result{Refusal: refuse(NotFound, "there is no stored offset to shift")}
	}
	return c.Options.pinned(change), Result{}
}

func (c ResetOffsets) target(stored, offset int64) int64 {
	if c.Relative {
		offset = max(0, stored+min(offset, math.MaxInt64-stored))
	}
	if c.BackOnly && stored != NoOffset {
		return min(offset, stored)
	}
	return offset
}
