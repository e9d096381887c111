package simulator

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// Messages returns what a queue holds, without what has expired.
func (r *Replica) Messages(topic string, queue int32) []Message {
	defer r.cluster.lock()()
	q := r.store.queue(queueKey{topic, queue})
	var messages []Message
	for _, m := range q.entries[q.expired:] {
		messages = append(messages, *m)
	}
	return messages
}

// Range returns the offsets of a queue's first message and of its next. For a wholly expired
// queue they are equal, whatever 4.9 reports.
func (r *Replica) Range(topic string, queue int32) (first, next int64) {
	defer r.cluster.lock()()
	q := r.store.queue(queueKey{topic, queue})
	return q.expired, q.max()
}

// Expire removes the messages of a queue below an offset, on this replica alone.
func (r *Replica) Expire(topic string, queue int32, before int64) {
	defer r.cluster.lock()()
	r.expire(r.store.queue(queueKey{topic, queue}), before)
}

// ExpireAll removes every message, on this replica alone.
func (r *Replica) ExpireAll() {
	defer r.cluster.lock()()
	for _, q := range r.store.queues {
		r.expire(q, q.max())
	}
	r.store.lastFile = r.store.end()
}

func (r *Replica) expire(q *queue, before int64) {
	q.expired = max(q.expired, min(before, q.max()))
	q.correctMin(r.version)
	if q.expired > 0 && q.entries[q.expired-1] != nil { // The last file never expires.
		r.store.lastFile = max(r.store.lastFile, q.entries[q.expired-1].PhysicalOffset+1)
	}
}

// RollLog begins a new file of the commit log. A crash brings back the messages of a deleted
// queue only if they are in the last file.
func (r *Replica) RollLog() {
	defer r.cluster.lock()()
	r.store.lastFile = r.store.end()
}

// CleanExpiredQueues destroys the queues that have wholly expired, as cleanExpiredCQ does.
// They start again from 0.
func (r *Replica) CleanExpiredQueues() {
	defer r.cluster.lock()()
	r.cleanExpiredQueues(nil)
}

func (r *Replica) cleanExpiredQueues(*exchange) *remoting.Command {
	r.destroyQueues(func(_ queueKey, q *queue) bool { return q.expired == q.max() })
	return success()
}

func (r *Replica) destroyQueues(doomed func(queueKey, *queue) bool) {
	maps.DeleteFunc(r.store.queues, doomed)
	nextMillisecond()
}

// LoseTail takes from a replica that is down its last messages, as a power cut would.
// A delivery by POP, its ack and a delayed send-back each count as one.
func (r *Replica) LoseTail(messages int) {
	defer r.cluster.lock()()
	if r.process == nil {
		r.store.truncate(max(0, len(r.store.log)-messages))
	}
}

// aboutQueue answers with an offset of the queue that a request names.
func (r *Replica) aboutQueue(x *exchange, offset func(*queue) int64) *remoting.Command {
	base, refused := r.logicalBase(x)
	if refused != nil {
		return refused
	}
	return success(field("offset", base+offset(r.store.queue(x.queue()))))
}

func (r *Replica) minOffset(x *exchange) *remoting.Command {
	return r.aboutQueue(x, func(q *queue) int64 { return q.min })
}

func (r *Replica) maxOffset(x *exchange) *remoting.Command { return r.aboutQueue(x, (*queue).max) }

// searchOffset does not map a static topic's physical 0.
func (r *Replica) searchOffset(x *exchange) *remoting.Command {
	found := r.store.queue(x.queue()).search(r.version, x.number("timestamp"))
	if found == 0 {
		return success(field("offset", 0))
	}
	return r.aboutQueue(x, func(*queue) int64 { return found })
}

func (r *Replica) earliestStoreTime(x *exchange) *remoting.Command {
	q := r.store.queue(x.queue())
	return success(field("timestamp", q.storeMillis(q.min)))
}

func (r *Replica) viewMessage(x *exchange) *remoting.Command {
	m := r.store.find(x.number("offset"))
	if m == nil {
		return refusal(remoting.SystemError, "can not find message by the offset, %d", x.number("offset"))
	}
	return &remoting.Command{Body: m.appendRecord(nil)}
}

// queryMessages returns the latest messages with a key, oldest first.
func (r *Replica) queryMessages(x *exchange) *remoting.Command {
	const mostByKey, mostByID = 64, 32
	key, most := x.Fields.Get("key"), int(min(max(x.number("maxNum"), 0), mostByKey))
	if x.flag("_UNIQUE_KEY_QUERY") {
		most = mostByID
	}
	var found []*Message
	var indexed Message
	for _, m := range r.store.log {
		keys := strings.Fields(m.Property("UNIQ_KEY") + " " + m.Property("KEYS"))
		if len(keys) > 0 {
			indexed = *m
		}
		if m.Topic == x.Topic() && slices.Contains(keys, key) && r.store.find(m.PhysicalOffset) != nil &&
			x.number("beginTimestamp") <= m.StoreMillis && m.StoreMillis <= x.numberOr("endTimestamp", math.MaxInt64) {
			found = append(found, m)
		}
	}
	if found = found[max(0, len(found)-most):]; len(found) == 0 {
		return refusal(remoting.QueryNotFound, "can not find message, maybe time range not correct")
	}
	return &remoting.Command{Body: encodeRecords(found), Fields: remoting.Fields{
		field("indexLastUpdateTimestamp", indexed.StoreMillis), field("indexLastUpdatePhyoffset", indexed.PhysicalOffset),
	}}
}

func (r *Replica) messageQueue(key queueKey) body.MessageQueue {
	return body.MessageQueue{BrokerName: r.cfg.Name, Topic: key.topic, QueueID: key.id}
}

// topicStats gives physical offsets, even for a static topic.
func (r *Replica) topicStats(x *exchange) *remoting.Command {
	topic, found := r.topics.configs[x.Topic()]
	if !found {
		return refusal(remoting.TopicNotExist, "topic[%s] not exist", x.Topic())
	}
	stats := struct {
		Queues map[body.MessageQueue]body.QueueRange `json:"offsetTable"`
		PutTPS *float64                              `json:"topicPutTps"`
	}{map[body.MessageQueue]body.QueueRange{}, byVersion(r.version, nil, new(float64))}
	for id := range byVersion(r.version, topic.WriteQueues, topic.Queues()) {
		key := queueKey{topic.Name, id}
		q := r.store.queue(key)
		span := body.QueueRange{Min: q.min, Max: q.max()}
		if span.Max > 0 {
			span.UpdatedMillis = q.storeMillis(span.Max - 1)
		}
		stats.Queues[r.messageQueue(key)] = span
	}
	return withBody(stats)
}

// timeSpans counts the delay from -1 where an offset has no message, as brokers do.
func (r *Replica) timeSpans(x *exchange) *remoting.Command {
	topic, found := r.topics.configs[x.Topic()]
	if !found {
		return refusal(remoting.TopicNotExist, "topic[%s] not exist", x.Topic())
	}
	var spans body.TimeSpans
	for id := range topic.WriteQueues {
		key := queueKey{topic.Name, id}
		q, offset := r.store.queue(key), r.committed(OffsetKey{x.Group(), topic.Name, id})
		span := body.TimeSpan{Queue: r.messageQueue(key), OldestMillis: q.storeMillis(q.min), NewestMillis: q.storeMillis(q.max() - 1)}
		if span.ConsumedMillis = span.OldestMillis; offset > 0 {
			span.ConsumedMillis = q.storeMillis(offset - 1)
		}
		if offset < q.max() {
			span.DelayMillis = r.nowMillis() - q.storeMillis(offset)
		}
		spans.Queues = append(spans.Queues, span)
	}
	return withBody(spans)
}
