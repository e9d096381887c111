package fsm

import (
	"iter"
	"reflect"
	"slices"
)

// ChangeKind names the operation behind a Change.
type ChangeKind string

// The kinds of change.
const (
	ChangeTopics      ChangeKind = "put-topic"
	ChangeDeleteTopic ChangeKind = "delete-topic"
	ChangeGroups      ChangeKind = "put-group"
	ChangeDeleteGroup ChangeKind = "delete-group"
	ChangeSetting     ChangeKind = "setting"
	ChangeClone       ChangeKind = "clone"
	ChangeReset       ChangeKind = "reset"
	ChangeUndo        ChangeKind = "undo"
	ChangeImport      ChangeKind = "import"
	ChangeCheckpoint  ChangeKind = "restore-checkpoint"
	ChangeBackup      ChangeKind = "restore-backup"
	ChangeToolCommit  ChangeKind = "tool-commit"
	ChangeRewind      ChangeKind = "rewind"
	ChangeForward     ChangeKind = "forward"
	ChangeSkip        ChangeKind = "skip"
	ChangeRedrive     ChangeKind = "redrive"
	ChangePause       ChangeKind = "pause"
	ChangeResume      ChangeKind = "resume"
	ChangeHandover    ChangeKind = "handover"
	ChangeAddBroker   ChangeKind = "add-broker"
	ChangeDrainBroker ChangeKind = "drain-broker"
	ChangeCancel      ChangeKind = "cancel-job"
	ChangeObserved    ChangeKind = "observed"
	ChangeClamp       ChangeKind = "clamp"
	ChangeRepair      ChangeKind = "drift-repair"
	ChangeAccept      ChangeKind = "drift-accept"
	ChangeForget      ChangeKind = "forget-broker"

	// ChangeShrink is only the kind of a job. Any change that lowers a read count starts one.
	ChangeShrink ChangeKind = "shrink"
)

// Change is everything that one operation alters, with the values before and
// after. It is a plan until it has an ID, and then a record of history.
type Change struct {
	ID        uint64     `json:"id"`
	Index     uint64     `json:"index"`
	Kind      ChangeKind `json:"kind"`
	Audit     Audit      `json:"audit"`
	Note      string     `json:"note,omitempty"`
	RequestID string     `json:"requestId,omitempty"`
	Undoes    uint64     `json:"undoes,omitempty"`

	Rows     []RowChange                 `json:"-"` // stored in binary
	Topics   []ConfigChange[TopicConfig] `json:"topics,omitempty"`
	Groups   []ConfigChange[GroupConfig] `json:"groups,omitempty"`
	Settings []ConfigChange[string]      `json:"settings,omitempty"`
	Pauses   []ConfigChange[Pause]       `json:"pauses,omitempty"`
	Redrive  *Redrive                    `json:"redrive,omitempty"`
	// Forward and Reshape are only in a plan. Its job has them from then on.
	Forward *Forward `json:"-"`
	Reshape *Reshape `json:"-"`
	// Deletes, in a plan, means that what it removes is deleted on the brokers too.
	Deletes bool `json:"-"`
	// KeptClosed, in a plan, are the topics that it would have opened on a drained broker name.
	KeptClosed []Subject `json:"-"`
	// Fresh means that it creates groups, of which none had offsets there. An undo then leaves them none.
	Fresh bool `json:"fresh,omitempty"`
	// Raised lets an undo take back what the change did to a standalone cluster's queue ends.
	Raised []RaisedEnd `json:"raised,omitempty"`
}

// RowChange lists queues with their offsets before and after, side by side.
type RowChange struct {
	RowKey
	Queues        []int32
	Before, After []int64
}

func (r *RowChange) add(queue int32, before, after int64) {
	r.Queues, r.Before, r.After = append(r.Queues, queue), append(r.Before, before), append(r.After, after)
}

// restart empties r for another row, and keeps its memory.
func (r *RowChange) restart(key RowKey) {
	*r = RowChange{RowKey: key, Queues: r.Queues[:0], Before: r.Before[:0], After: r.After[:0]}
}

// appendRow appends a copy of r that shares the lists which repeat the last row's. In
// an import, which the history keeps whole, that is most of Queues and Before.
func appendRow(rows []RowChange, r RowChange) []RowChange {
	var last RowChange
	if len(rows) > 0 {
		last = rows[len(rows)-1]
	}
	return append(rows, RowChange{
		RowKey: r.RowKey, Queues: copyLike(r.Queues, last.Queues), Before: copyLike(r.Before, last.Before), After: copyLike(r.After, last.After),
	})
}

// copyLike leaves no room to append, which would show through in whatever shares the list.
func copyLike[T comparable](list, like []T) []T {
	if !slices.Equal(list, like) {
		like = slices.Clone(list)
	}
	return slices.Clip(like)
}

// ConfigChange is a record before and after; nil means absent. Scope is a broker
// name, or a setting's namespace.
type ConfigChange[Config any] struct {
	Scope  string  `json:"scope"`
	Name   string  `json:"name"`
	Before *Config `json:"before,omitempty"`
	After  *Config `json:"after,omitempty"`
}

// Move is one queue of a Change. Before and After may be NoOffset, or equal.
type Move struct {
	QueueKey
	Before, After int64
}

// Moves yields every queue that c touches.
func (c *Change) Moves() iter.Seq[Move] {
	return func(yield func(Move) bool) {
		for _, r := range c.Rows {
			for i, queue := range r.Queues {
				if !yield(Move{QueueKey{r.RowKey, queue}, r.Before[i], r.After[i]}) {
					return
				}
			}
		}
	}
}

// empty reports whether c touches nothing.
func (c *Change) empty() bool {
	return len(c.Rows)+len(c.Topics)+len(c.Groups)+len(c.Settings) == 0 && c.Reshape == nil
}

// move adds a queue. A row's queues must be added together.
func (c *Change) move(key QueueKey, before, after int64) {
	if len(c.Rows) == 0 || c.Rows[len(c.Rows)-1].RowKey != key.RowKey {
		c.Rows = append(c.Rows, RowChange{RowKey: key.RowKey})
	}
	c.Rows[len(c.Rows)-1].add(key.Queue, before, after)
}

// replaceRow adds the queues in which offsets differ from the stored row. With
// evenEqual it adds the others too, so that they are fenced: a consumer may be
// ahead of what it has committed.
func (c *Change) replaceRow(s *State, key RowKey, offsets []int64, evenEqual bool) {
	old, next := s.offsets.row(key), row{offsets: offsets}
	queues := max(len(old.offsets), len(offsets))
	r := RowChange{RowKey: key, Queues: make([]int32, 0, queues), Before: make([]int64, 0, queues), After: make([]int64, 0, queues)}
	for queue := range int32(queues) {
		if before, after := old.at(queue), next.at(queue); before != after || evenEqual && after != NoOffset {
			r.add(queue, before, after)
		}
	}
	if len(r.Queues) > 0 {
		c.Rows = appendRow(c.Rows, r)
	}
}

func (c *Change) setTopic(s *State, broker, name string, after *TopicConfig) {
	old, exists := s.Topic(broker, name)
	c.Topics = appendIfChanged(c.Topics, broker, name, presentIf(exists, old.TopicConfig), after)
}

func (c *Change) setGroup(s *State, broker, name string, after *GroupConfig) {
	old, exists := s.Group(broker, name)
	c.Groups = appendIfChanged(c.Groups, broker, name, presentIf(exists, old.GroupConfig), after)
}

func (c *Change) setSetting(s *State, namespace, key string, after *string) {
	old, exists := s.Setting(namespace, key)
	c.Settings = appendIfChanged(c.Settings, namespace, key, presentIf(exists, old), after)
}

func presentIf[T any](exists bool, value T) *T {
	if !exists {
		return nil
	}
	return new(value) // Not &value, which would be allocated either way.
}

// SameConfig compares records as they are stored, where nil and empty lists may look
// alike: a replica that was restored from a snapshot must agree.
func SameConfig[T any](a, b *T) bool {
	if a == nil || b == nil {
		return a == b
	}
	return reflect.DeepEqual(a, b) || slices.Equal(appendJSON(nil, a), appendJSON(nil, b))
}

func appendIfChanged[T any](changes []ConfigChange[T], scope, name string, before, after *T) []ConfigChange[T] {
	if SameConfig(before, after) {
		return changes
	}
	return append(changes, ConfigChange[T]{Scope: scope, Name: name, Before: before, After: after})
}
