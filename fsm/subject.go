package fsm

import "cmp"

// Subject is a topic, a group or a row of offsets on one broker name.
//
// It is stored with no kind: a topic has a blank Group, and a group a blank Topic. Only this
// file knows that. Everything else uses the constructors and [Subject.Kind].
type Subject struct {
	Group  string `json:"group"`
	Broker string `json:"broker"`
	Topic  string `json:"topic"`
}

// SubjectKind is what a Subject stands for.
type SubjectKind int

// The kinds of subject.
const (
	SubjectOffsets SubjectKind = iota
	SubjectTopic
	SubjectGroup
)

// TopicSubject names a topic's config.
func TopicSubject(broker, topic string) Subject { return Subject{Broker: broker, Topic: topic} }

// GroupSubject names a group's config.
func GroupSubject(broker, group string) Subject { return Subject{Broker: broker, Group: group} }

// Subject names a row's offsets.
func (k RowKey) Subject() Subject { return Subject(k) }

// Kind says what s stands for.
func (s Subject) Kind() SubjectKind {
	switch {
	case s.Group == "":
		return SubjectTopic
	case s.Topic == "":
		return SubjectGroup
	default:
		return SubjectOffsets
	}
}

// Row returns the row that a subject of offsets names.
func (s Subject) Row() RowKey { return RowKey(s) }

func (s Subject) compare(other Subject) int { return RowKey(s).compare(RowKey(other)) }

// RecordKey names one value that a broker keeps: a topic's config, a group's config, or one offset.
type RecordKey struct {
	Subject
	// Queue is 0 for a config.
	Queue int32 `json:"queue"`
}

// Config names the record of a topic or a group.
func (s Subject) Config() RecordKey { return RecordKey{Subject: s} }

// Record names the offset.
func (k QueueKey) Record() RecordKey { return RecordKey{Subject: k.Subject(), Queue: k.Queue} }

// QueueKey returns the queue of a record that is an offset.
func (k RecordKey) QueueKey() QueueKey { return QueueKey{RowKey: k.Row(), Queue: k.Queue} }

func (k RecordKey) compare(other RecordKey) int {
	return cmp.Or(k.Subject.compare(other.Subject), cmp.Compare(k.Queue, other.Queue))
}
