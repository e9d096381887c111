// Package deadletter reads a group's dead letters: which there are, which a filter selects, and
// which have been redriven.
package deadletter

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting/record"
)

// pageSize is the most that a broker gives in one reply.
const pageSize = 32

// Reader is one connection to a master.
type Reader interface {
	Read(ctx context.Context, topic string, queue int32, offset int64, most int32) (_ []record.Record, next int64, _ error)
}

// Scan is ScanQueue for a group's letters. Brokers write only queue 0.
func Scan(ctx context.Context, r Reader, group string, from, to int64) iter.Seq2[record.Record, error] {
	return ScanQueue(ctx, r, fsm.DeadLetterTopic(group), 0, from, to)
}

// ScanQueue yields the messages from one offset up to another, and holds one page at a time. It leaves
// out those that have expired, and ends after an error.
func ScanQueue(ctx context.Context, r Reader, topic string, queue int32, from, to int64) iter.Seq2[record.Record, error] {
	return func(yield func(record.Record, error) bool) {
		for from < to {
			page, next, err := r.Read(ctx, topic, queue, from, int32(min(pageSize, to-from)))
			if err != nil {
				yield(record.Record{}, err)
				return
			}
			for _, letter := range page {
				if letter.Offset >= to || !yield(letter, nil) {
					return
				}
			}
			if next <= from {
				return
			}
			from = next
		}
	}
}

// Topic returns the one to which a letter's producer sent it. A POP group's letters name its retry topic.
func Topic(group string, letter record.Record) string {
	topic, _ := fsm.POPRetriedTopic(group, letter.OriginTopic())
	return cmp.Or(topic, letter.OriginTopic())
}

// Matches reports whether a filter selects a letter. A key may be the message's id.
func Matches(f fsm.LetterFilter, group string, letter record.Record) bool {
	return letter.StoreMillis >= f.SinceMillis && (f.UntilMillis == 0 || letter.StoreMillis < f.UntilMillis) &&
		(f.Topic == "" || f.Topic == Topic(group, letter)) &&
		(f.Key == "" || f.Key == letter.ID() || slices.Contains(letter.Keys(), f.Key))
}

// Redriven reports whether one of the passes has sent a letter.
func Redriven(passes fsm.Passes, group string, letter record.Record) bool {
	return slices.ContainsFunc(passes, func(p fsm.Pass) bool {
		return p.From <= letter.Offset && letter.Offset < p.To && Matches(p.Filter, group, letter)
	})
}

// Due reports whether a redrive is to send a letter.
func Due(r fsm.Redrive, passes fsm.Passes, letter record.Record) bool {
	return Matches(r.Filter, r.Group, letter) && (r.Again || !Redriven(passes, r.Group, letter))
}

// CheckReadable refuses dead letters that a broker before 4.9.2 has made unreadable.
func CheckReadable(state *fsm.State, broker, group string) error {
	if topic, exists := state.Topic(broker, fsm.DeadLetterTopic(group)); exists && (!topic.Readable() || topic.ReadQueues == 0) {
		return refusal("topic %s cannot be read on broker %s; allow that with `gantryctl topic update --perm 6`", topic.Name, broker)
	}
	return nil
}

// CheckAccepted refuses a group whose send-backs the broker would acknowledge and drop, or
// reject. It needs the retry topic even for a dead letter.
func CheckAccepted(state *fsm.State, broker, group string) error {
	config, exists := state.Group(broker, group)
	retries, hasRetries := state.Topic(broker, fsm.RetryTopic(group))
	switch {
	case !exists:
		return refusal("group %s does not exist on broker %s; create it with `mqadmin updateSubGroup`", group, broker)
	case config.RetryQueues <= 0:
		return refusal("group %s has retryQueueNums 0 on broker %s, which would report success and drop the message; raise it with `mqadmin updateSubGroup -q 1`", group, broker)
	case hasRetries && !retries.Writable():
		return refusal("topic %s cannot be written on broker %s; allow that with `gantryctl topic update --perm 6`", retries.Name, broker)
	default:
		return nil
	}
}

// CheckDeliverable is CheckAccepted, for a message that consumers must then be able to pull.
func CheckDeliverable(state *fsm.State, broker, group string) error {
	config, _ := state.Group(broker, group)
	if retries, exists := state.Topic(broker, fsm.RetryTopic(group)); exists && (!retries.Readable() || retries.ReadQueues < config.RetryQueues) {
		return refusal("topic %s on broker %s does not let consumers read all %d queues that retries go to; correct it with `gantryctl topic update --queues`", retries.Name, broker, config.RetryQueues)
	}
	return CheckAccepted(state, broker, group)
}

func refusal(format string, args ...any) error {
	return &fsm.Refusal{Message: fmt.Sprintf(format, args...)}
}
