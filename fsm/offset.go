package fsm

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// NoOffset stands for a queue that has no stored offset, which differs from 0.
const NoOffset int64 = -1

// RowKey names one group's offsets on one topic of one broker name.
type RowKey struct {
	Group  string `json:"group"`
	Broker string `json:"broker"`
	Topic  string `json:"topic"`
}

func (k RowKey) compare(other RowKey) int {
	if order := strings.Compare(k.Group, other.Group); order != 0 {
		return order
	}
	if order := strings.Compare(k.Broker, other.Broker); order != 0 {
		return order
	}
	return strings.Compare(k.Topic, other.Topic)
}

func (k RowKey) validate() error {
	return cmp.Or(CheckGroup("group", k.Group), CheckText("broker", k.Broker), CheckTopic("topic", k.Topic))
}

// QueueKey names one group's place in one queue.
type QueueKey struct {
	RowKey
	Queue int32 `json:"queue"`
}

// NewQueueKey takes the names in the order in which RocketMQ nests them.
func NewQueueKey(broker, group, topic string, queue int32) QueueKey {
	return QueueKey{RowKey: RowKey{Group: group, Broker: broker, Topic: topic}, Queue: queue}
}

// Clone returns a key that does not hold on to the frame that it came in.
func (k QueueKey) Clone() QueueKey {
	k.Group, k.Topic = strings.Clone(k.Group), strings.Clone(k.Topic)
	return k
}

func (k QueueKey) compare(other QueueKey) int {
	return cmp.Or(k.RowKey.compare(other.RowKey), cmp.Compare(k.Queue, other.Queue))
}

func (k QueueKey) validate() error {
	return cmp.Or(k.RowKey.validate(), CheckQueueID("queue", int64(k.Queue)))
}

// QueueOffset is a stored offset with its place.
type QueueOffset struct {
	QueueKey
	Offset int64 `json:"offset"`
}

// row holds offsets by queue id. A flat slice costs 8 bytes an offset.
type row struct {
	RowKey
	offsets    []int64
	generation uint64
}

func (r row) at(queue int32) int64 {
	if queue < 0 || int(queue) >= len(r.offsets) {
		return NoOffset
	}
	return r.offsets[queue]
}

// stored yields the queues that have an offset.
func (r row) stored(yield func(QueueOffset) bool) {
	for queue, offset := range r.offsets {
		if offset != NoOffset && !yield(QueueOffset{QueueKey{r.RowKey, int32(queue)}, offset}) {
			return
		}
	}
}

// reaching extends offsets so that they have a place for a queue.
func reaching(offsets []int64, queue int32) []int64 {
	for len(offsets) <= int(queue) {
		offsets = append(offsets, NoOffset)
	}
	return offsets
}

// offsetWriter stores offsets, and looks a row up once for a run of its queues.
type offsetWriter struct {
	state    *State
	row, end row
}

func (w *offsetWriter) get(key QueueKey) int64 {
	if w.row.RowKey != key.RowKey {
		w.row = w.state.offsets.row(key.RowKey)
		w.end = w.state.highest.row(highestKey(key.Broker, key.Topic))
	}
	return w.row.at(key.Queue)
}

func (w *offsetWriter) put(key QueueKey, offset int64) {
	if w.get(key) != offset {
		w.state.offsets.put(&w.row, key.Queue, offset)
	}
	if w.end.at(key.Queue) < offset {
		w.state.highest.put(&w.end, key.Queue, offset)
	}
}

// Offset returns a stored offset, or NoOffset.
func (s *State) Offset(key QueueKey) int64 { return s.offsets.row(key.RowKey).at(key.Queue) }

// HasOffsets reports whether any queue of the row has an offset.
func (s *State) HasOffsets(key RowKey) bool { return len(s.offsets.row(key).offsets) > 0 }

// Rows returns where a group has offsets, by broker name and then topic.
func (s *State) Rows(group string) []RowKey {
	var keys []RowKey
	for r := range s.offsets.ofGroup(group) {
		keys = append(keys, r.RowKey)
	}
	return keys
}

// HasOffsetsOn reports whether a group has any on a broker name.
func (s *State) HasOffsetsOn(broker, group string) bool {
	return slices.ContainsFunc(s.Rows(group), func(row RowKey) bool { return row.Broker == broker })
}

// Offsets yields a row's stored offsets by queue id.
func (s *State) Offsets(key RowKey) iter.Seq[QueueOffset] { return s.offsets.row(key).stored }

// GroupsWithOffsets returns the sorted names of the groups that have offsets.
func (s *State) GroupsWithOffsets() []string {
	var groups []string
	for next, found := new(row), true; found; {
		found = false
		s.offsets.rows.Ascend(next, func(r *row) bool {
			groups, next.Group, found = append(groups, r.Group), r.Group+"\x00", true
			return false
		})
	}
	return groups
}

// TopicsWithOffsets returns the sorted names of the topics on which a group has offsets.
func (s *State) TopicsWithOffsets(group string) []string {
	topics := []string{}
	for r := range s.offsets.ofGroup(group) {
		topics = append(topics, r.Topic)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}
