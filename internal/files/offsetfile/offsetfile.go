// Package offsetfile reads a list of offsets that a person wrote or exported, as
// CSV, JSON or a tool's table. It takes what spreadsheets make of a file, and refuses with the
// line and the cause whatever could mean two things.
package offsetfile

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/files/textfile"
)

// Offset is where one queue should stand. Group, Broker and Topic are blank when
// the file has no such column.
type Offset struct {
	Group, Broker, Topic string
	Queue                int32
	Offset               int64
}

// List is a file's offsets in its order, each queue once.
type List struct {
	Offsets []Offset
	// Saved means that a program wrote down where a group stood, so that a queue which does not exist is no slip.
	Saved bool
}

// Read returns a list of at least one offset.
func Read(name string, data []byte) (List, error) {
	file, err := textfile.Decode(name, data)
	if err != nil {
		return List{}, err
	}
	read := readLines
	if file.LooksLikeJSON() {
		read = readJSON
	}
	l := list{first: map[Offset]listed{}}
	if err := read(file, &l); err != nil {
		return List{}, err
	}
	if len(l.offsets) == 0 {
		return List{}, fmt.Errorf("%s: the file lists no offsets", name)
	}
	return List{Offsets: l.offsets, Saved: l.saved}, nil
}

// readLines tries CSV first, since a title above it can look like a table's header.
func readLines(file *textfile.File, l *list) error {
	format, err := findLayout(file)
	switch {
	case err == nil:
		return readCSV(file, format, l)
	case isTable(file):
		return readTable(file, l)
	default:
		return err
	}
}

// field is a column of CSV or a property of JSON.
type field int

const (
	groupField field = iota
	brokerField
	topicField
	queueField
	offsetField
	fieldCount
)

func (f field) String() string { return [...]string{"group", "broker", "topic", "queue", "offset"}[f] }

// fieldNamed ignores case, spaces and punctuation. A queue's end ("broker offset")
// and a plan's "old" are deliberately no names for the offset.
func fieldNamed(name string) (field, bool) {
	switch lettersOf(name) {
	case "group", "groupname", "groupid", "consumergroup":
		return groupField, true
	case "broker", "brokername":
		return brokerField, true
	case "topic", "topicname":
		return topicField, true
	case "queue", "queueid", "qid", "queueno", "queuenumber", "partition":
		return queueField, true
	case "offset", "consumeroffset", "newoffset", "targetoffset", "new":
		return offsetField, true
	}
	return 0, false
}

// isFallback reports a name that means the offset only where no other does: beside "new offset" it is the old one.
func isFallback(name string) bool { return lettersOf(name) == "currentoffset" }

func lettersOf(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)
}

// place is where something stands in a file.
type place interface{ Place() string }

func errorAt(p place, format string, args ...any) error {
	return fmt.Errorf("%s: %w", p.Place(), fmt.Errorf(format, args...))
}

// cell is a field's text. Its place is nil if the file has no such field.
type cell struct {
	text string
	place
}

type record [fieldCount]cell

type list struct {
	offsets []Offset
	saved   bool
	first   map[Offset]listed // By queue: the keys' Offset is 0.
}

type listed struct {
	offset int64
	place
}

// add takes a record that has a queue and an offset.
func (l *list) add(r record) error {
	group, badGroup := r.name(groupField, fsm.CheckExistingGroup)
	broker, badBroker := r.name(brokerField, fsm.CheckText)
	topic, badTopic := r.name(topicField, fsm.CheckExistingTopic)
	id, badID := r.number(queueField)
	offset, badOffset := r.number(offsetField)
	if err := cmp.Or(badGroup, badBroker, badTopic, badID, badOffset); err != nil {
		return err
	}
	if err := fsm.CheckQueueID("queue", id); err != nil {
		return errorAt(r[queueField], "the %w", err)
	}
	if len(l.offsets) > 0 && (topic == "") != (l.offsets[0].Topic == "") {
		return errorAt(r[queueField], "only one of this entry and the first has a topic; give one to all entries or to none")
	}
	o := Offset{Group: group, Broker: broker, Topic: topic, Queue: int32(id)}
	if first, repeated := l.first[o]; repeated {
		if first.offset != offset {
			return errorAt(r[offsetField], "queue %d is ambiguous: it is given %d here and %d in %s", id, offset, first.offset, first.Place())
		}
		return nil
	}
	l.first[o] = listed{offset: offset, place: r[offsetField].place}
	o.Offset = offset
	l.offsets = append(l.offsets, o)
	return nil
}

// name is blank if the file has no such field.
func (r record) name(f field, check func(field, name string) error) (string, error) {
	if r[f].place == nil {
		return "", nil
	}
	name := strings.TrimSpace(r[f].text)
	if err := check(f.String(), name); err != nil {
		return "", errorAt(r[f], "the %w", err)
	}
	return name, nil
}

func (r record) number(f field) (int64, error) {
	n, err := parseNumber(r[f].text)
	if err != nil {
		return 0, errorAt(r[f], "the %s %w", f, err)
	}
	return n, nil
}
