package fsm

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Limits on what may be stored. They may grow but never shrink, because old
// log entries are checked against them again.
const (
	MaxQueues      = 16384 // per topic and broker name
	maxTopicLength = 127
	maxGroupLength = 255
	maxTextLength  = 1024 // client ids, broker names, keys and attribute values
)

const (
	retryPrefix      = "%RETRY%"
	deadLetterPrefix = "%DLQ%"
)

// RetryTopic returns the name of the topic that holds a group's retries.
func RetryTopic(group string) string { return retryPrefix + group }

// RetryGroup returns the group whose retry topic this is.
func RetryGroup(topic string) (group string, ok bool) { return strings.CutPrefix(topic, retryPrefix) }

// POPRetryTopics returns both names of the topic that holds a POP group's retries of one topic.
// Only the first can be sent to.
func POPRetryTopics(group, topic string) [2]string {
	return [2]string{RetryTopic(group + "_" + topic), RetryTopic(group + "+" + topic)}
}

// POPRetriedTopic returns the topic whose retries a group's POP retry topic holds.
func POPRetriedTopic(group, retryTopic string) (topic string, ok bool) {
	rest, ok := strings.CutPrefix(retryTopic, RetryTopic(group))
	if !ok || len(rest) < 2 || rest[0] != '_' && rest[0] != '+' {
		return "", false
	}
	return rest[1:], true
}

// IsRetryOf reports whether a topic is one of a group's retry topics.
func IsRetryOf(group, topic string) bool {
	_, popped := POPRetriedTopic(group, topic)
	return popped || topic == RetryTopic(group)
}

// DeadLetterTopic returns the name of the topic that holds a group's dead letters.
func DeadLetterTopic(group string) string { return deadLetterPrefix + group }

// DeadLetterGroup returns the group whose dead letters this topic holds.
func DeadLetterGroup(topic string) (group string, ok bool) {
	return strings.CutPrefix(topic, deadLetterPrefix)
}

// InvalidError says which field of a request is unusable, and why.
type InvalidError struct {
	Field   string
	Problem string
}

func (e *InvalidError) Error() string { return e.Field + " " + e.Problem }

// Invalid returns an InvalidError whose problem is formatted as by fmt.
func Invalid(field, format string, args ...any) error {
	return &InvalidError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// CheckTopic reports a name that RocketMQ would not accept for a topic.
func CheckTopic(field, name string) error {
	limit := maxTopicLength
	if strings.HasPrefix(name, retryPrefix) || strings.HasPrefix(name, deadLetterPrefix) {
		limit = len(retryPrefix) + maxGroupLength
	}
	return checkName(field, name, limit)
}

// CheckGroup reports a name that RocketMQ would not accept for a group.
func CheckGroup(field, name string) error { return checkName(field, name, maxGroupLength) }

// CheckExistingTopic is for an operation that creates no topic. It takes any name that can be
// listed: brokers name topics after their host, and put a plus sign in a POP retry topic's.
func CheckExistingTopic(field, name string) error { return CheckText(field, name) }

// CheckExistingGroup is for an operation that creates no group. A 4.x broker takes any name for one.
func CheckExistingGroup(field, name string) error { return CheckText(field, name) }

// CheckGroupToWrite is for an operation that creates the group if there is none.
func (s *State) CheckGroupToWrite(field, name string) error {
	if s.HasGroup(name) {
		return nil
	}
	return CheckGroup(field, name)
}

// NamesLevel is the first Level whose commands may bear a name that only the checks for existing
// ones accept. An older member would take such an entry for damaged.
const NamesLevel = 3

// levelToName returns the level of a command that is otherwise of level 1. A blank name is not given.
func levelToName(group, topic string) int {
	if group != "" && CheckGroup("", group) != nil || topic != "" && CheckTopic("", topic) != nil {
		return NamesLevel
	}
	return 1
}

// CheckQueueID reports a queue id that no topic can have.
func CheckQueueID(field string, id int64) error { return checkRange(field, id, 0, MaxQueues-1) }

// CheckText reports free text that is empty, too long or not UTF-8.
func CheckText(field, text string) error {
	if err := checkLength(field, text, maxTextLength); err != nil {
		return err
	}
	if !utf8.ValidString(text) {
		return Invalid(field, "%q is not UTF-8", text)
	}
	return nil
}

func checkName(field, name string, limit int) error {
	if err := checkLength(field, name, limit); err != nil {
		return err
	}
	for i := range len(name) {
		c := name[i]
		letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		if !letter && (c < '0' || c > '9') && c != '_' && c != '-' && c != '%' && c != '|' {
			return Invalid(field, "%q may hold only ASCII letters, digits and %%|_-", name)
		}
	}
	return nil
}

func checkLength(field, text string, limit int) error {
	if text == "" {
		return Invalid(field, "is missing")
	}
	if len(text) > limit {
		return Invalid(field, "has %d bytes; the limit is %d", len(text), limit)
	}
	return nil
}

func checkRange(field string, value, low, high int64) error {
	if value < low || value > high {
		return Invalid(field, "is %d; it must be from %d to %d", value, low, high)
	}
	return nil
}

func checkEach[T any](items []T, check func(T) error) error {
	for _, item := range items {
		if err := check(item); err != nil {
			return err
		}
	}
	return nil
}
