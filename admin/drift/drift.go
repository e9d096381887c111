// Package drift describes where a master or a slave differs from the state.
package drift

import "github.com/gantrymq/gantry/fsm"

// Selection narrows drift down. A blank name selects all.
type Selection struct{ Broker, Group, Topic string }

// Has reports whether a topic, a group or a row is selected.
func (s Selection) Has(subject fsm.Subject) bool {
	return (s.Broker == "" || s.Broker == subject.Broker) && (s.Group == "" || s.Group == subject.Group) && (s.Topic == "" || s.Topic == subject.Topic)
}

// Replica is where one master or slave differs from the state: Before is the state's value,
// and After the replica's.
type Replica struct {
	Broker, Address string
	Master          bool
	// Hold says why nothing is written to its broker name, or is blank.
	Hold fsm.HoldReason
	fsm.Findings
	// Remains are the queues that hold a deleted topic's messages.
	Remains []fsm.Queue
	// Err says why it could not be read.
	Err error
}

// Values describes one difference: whether each side has the record at all, and for an
// offset whether the replica's is the higher.
type Values struct{ Ours, Theirs, Ahead bool }

// Split divides findings by a rule.
func Split(all fsm.Findings, belongs func(fsm.RecordKey, Values) bool) (in, out fsm.Findings) {
	in.Topics, out.Topics = divide(all.Topics, func(c fsm.ConfigChange[fsm.TopicConfig]) bool { return belongs(TopicKey(c), ConfigValues(c)) })
	in.Groups, out.Groups = divide(all.Groups, func(c fsm.ConfigChange[fsm.GroupConfig]) bool { return belongs(GroupKey(c), ConfigValues(c)) })
	in.Offsets, out.Offsets = divide(all.Offsets, func(m fsm.Move) bool { return belongs(m.Record(), OffsetValues(m)) })
	return in, out
}

// ConfigValues describes a difference in a topic or a group.
func ConfigValues[T any](c fsm.ConfigChange[T]) Values {
	return Values{Ours: c.Before != nil, Theirs: c.After != nil}
}

// OffsetValues describes a difference in an offset.
func OffsetValues(m fsm.Move) Values {
	return Values{Ours: m.Before != fsm.NoOffset, Theirs: m.After != fsm.NoOffset, Ahead: m.After > m.Before}
}

func divide[T any](items []T, belongs func(T) bool) (in, out []T) {
	for _, item := range items {
		if belongs(item) {
			in = append(in, item)
		} else {
			out = append(out, item)
		}
	}
	return in, out
}

// TopicKey names the record of a topic's difference.
func TopicKey[T any](c fsm.ConfigChange[T]) fsm.RecordKey {
	return fsm.TopicSubject(c.Scope, c.Name).Config()
}

// GroupKey names the record of a group's.
func GroupKey[T any](c fsm.ConfigChange[T]) fsm.RecordKey {
	return fsm.GroupSubject(c.Scope, c.Name).Config()
}
