// Package lag works out how far a group is behind: in messages, in seconds, and at what pace.
//
// What is not known is absent, and never 0. [Queues] reads the state, [Ages] asks the brokers
// for times, and a [Watch] remembers what has moved.
package lag

import (
	"iter"
	"slices"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
)

// Queue is a group's place in one queue of an attached broker.
type Queue struct {
	fsm.QueueKey
	// Offset may be NoOffset, and End is if it has never been read.
	Offset, Start, End int64
	// Current means that its broker has been read lately.
	Current bool
	// Age is that of the next message, and Retention how long its broker keeps one. Each is nil if unknown.
	Age, Retention *time.Duration
}

// Next returns the offset of the first message that the group has yet to get.
func (q Queue) Next() int64 { return max(q.Offset, q.Start) }

// Lag counts the messages that wait.
func (q Queue) Lag() int64 { return max(0, q.End-q.Next()) }

// Expired counts those that the broker deleted before the group had got them.
func (q Queue) Expired() int64 {
	if q.Offset == fsm.NoOffset {
		return 0
	}
	return max(0, q.Start-q.Offset)
}

// Known reports whether Lag is of the present.
func (q Queue) Known() bool { return q.Current && q.End != fsm.NoOffset }

// BeyondEnd reports whether the group would skip messages that are yet to come.
func (q Queue) BeyondEnd() bool { return q.Known() && q.Offset > q.End }

// ExpiresIn returns how long the next message is sure to be kept, if one waits and that is known.
func (q Queue) ExpiresIn() *time.Duration {
	if q.Lag() == 0 || q.Age == nil || q.Retention == nil {
		return nil
	}
	return new(max(0, *q.Retention-*q.Age))
}

// Expiring reports whether the next message has used up three quarters of its time.
func (q Queue) Expiring() bool { return q.ExpiresIn() != nil && *q.ExpiresIn() <= *q.Retention/4 }

// Broker is what the leader's last poll adds to the state.
type Broker struct {
	Current bool
	// Starts go by topic and then queue id. A topic that is missing starts at 0.
	Starts map[string][]int64
}

// Start returns the offset of a queue's oldest message.
func (b Broker) Start(topic string, queue int32) int64 {
	return max(0, fsm.Row{Offsets: b.Starts[topic]}.At(queue))
}

// Queues returns a group's, by broker name, topic and id: those with an offset, and those with
// messages on any topic that it has offsets on or subscribes to.
func Queues(state *fsm.State, group string, subscribed []string, brokers map[string]Broker) (queues []Queue) {
	topics := slices.Concat(state.TopicsWithOffsets(group), subscribed)
	for b := range state.Brokers() {
		polled, read := brokers[b.Name], slices.Clone(topics)
		for _, topic := range topics {
			read = append(read, state.RetryTopics(b.Name, group, topic)...)
		}
		for _, topic := range sorted.Set(read) {
			row, ends := state.Row(fsm.RowKey{Group: group, Broker: b.Name, Topic: topic}), state.KnownEnds(b.Name, topic)
			for id := range int32(max(len(row.Offsets), len(ends.Offsets))) {
				q := Queue{QueueKey: fsm.QueueKey{RowKey: row.RowKey, Queue: id}, Offset: row.At(id), Start: polled.Start(topic, id), End: ends.At(id), Current: polled.Current}
				// A static topic leaves queues behind on the brokers that it has moved from.
				if q.Offset != fsm.NoOffset || q.Lag() > 0 && !b.IsStatic(topic) {
					queues = append(queues, q)
				}
			}
		}
	}
	return queues
}

// Rows yields the runs of queues that share a group, a broker name and a topic.
func Rows(queues []Queue) iter.Seq[[]Queue] {
	return func(yield func([]Queue) bool) {
		for start, end := 0, 0; start < len(queues); start = end {
			for end < len(queues) && queues[end].RowKey == queues[start].RowKey {
				end++
			}
			if !yield(queues[start:end]) {
				return
			}
		}
	}
}
