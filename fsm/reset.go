package fsm

import (
	"cmp"
	"math"
)

// ResetOffsets moves a group to new offsets and fences the queues.
type ResetOffsets struct {
	Audit   Audit         `json:"audit"`
	Offsets []QueueOffset `json:"offsets"`
	// Members are the group's online clients.
	Members []string `json:"members,omitempty"`
}

func (ResetOffsets) kind() kind { return kindResetOffsets }

// Validate implements Command.
func (c ResetOffsets) Validate() error {
	return checkEach(c.Offsets, func(o QueueOffset) error {
		return cmp.Or(o.validate(), checkRange("offset", o.Offset, 0, math.MaxInt64))
	})
}

func (c ResetOffsets) apply(s *State) (result Result) {
	for _, o := range c.Offsets {
		topic, exists := s.Topic(o.Broker, o.Topic)
		if !exists {
			return Result{Refusal: NoTopic(o.Topic)}
		}
		if o.Queue >= topic.Queues() {
			return Result{Refusal: refuse(NoSuchQueue, "queue %d does not exist: topic %s has %d queues", o.Queue, o.Topic, topic.Queues())}
		}
	}
	writer, members := offsetWriter{state: s}, sortedSet(c.Members)
	for _, o := range c.Offsets {
		previous := writer.get(o.QueueKey)
		result.Previous = append(result.Previous, previous)
		writer.put(o.QueueKey, o.Offset)
		s.raiseFence(o.QueueKey, previous, members)
	}
	return result
}
