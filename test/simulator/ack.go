package simulator

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/remoting"
)

// orderedReviveQueue marks the receipt of an ordered pop.
const orderedReviveQueue = "999"

// orderedBatch is the latest ordered pop of a queue.
type orderedBatch struct {
	popMillis int64
	until     time.Time
	unacked   []int64
	end       int64
}

func newOrderedBatch(p *popping, messages []*Message) *orderedBatch {
	b := &orderedBatch{popMillis: p.popMillis, until: time.Now().Add(p.invisible())}
	for _, m := range messages {
		b.unacked, b.end = append(b.unacked, m.Offset), m.Offset+1
	}
	return b
}

func (b *orderedBatch) blocks() bool {
	return b != nil && len(b.unacked) > 0 && time.Now().Before(b.until)
}

// ack succeeds even if it comes too late, as on a broker.
func (r *Replica) ack(x *exchange) *remoting.Command {
	const popTimeAt, reviveQueueAt = 1, 3
	key, offset, q, receipt := x.offsetKey(), x.number("offset"), r.store.queue(x.queue()), strings.Fields(x.Fields.Get("extraInfo"))
	switch topic, found := r.topics.configs[key.Topic]; {
	case !found:
		return refusal(remoting.TopicNotExist, "topic[%s] not exist, apply first please!", key.Topic)
	case key.Queue < 0 || key.Queue >= topic.ReadQueues:
		return refusal(messageIllegal, "queueId[%d] is illegal, topic:[%s]", key.Queue, key.Topic)
	case offset < q.min || offset > q.max():
		return refusal(noMessage, "offset is illegal, commit:%d, store:%d~%d", offset, q.min, q.max())
	case len(receipt) <= reviveQueueAt:
		return refusal(remoting.SystemError, "the extraInfo is malformed")
	case receipt[reviveQueueAt] == orderedReviveQueue:
		r.ackInOrder(key, offset, receipt[popTimeAt])
	case r.leads:
		if i := slices.IndexFunc(r.store.waiting, func(d *deferral) bool {
			return d.key == key && d.delivered.Offset == offset && fmt.Sprint(d.popMillis) == receipt[popTimeAt]
		}); i >= 0 {
			d := r.store.waiting[i]
			delete(r.broker.unacked, groupMessage{key.Group, d.delivered})
			r.put([]Message{{closes: d}})
		}
	}
	return success()
}

// ackInOrder believes an ack that finds no batch. So a late one can undo a reset that a pop has taken.
func (r *Replica) ackInOrder(key OffsetKey, offset int64, popTime string) {
	next, batch := offset+1, r.batches[key]
	if offset < r.committed(key) || batch != nil && fmt.Sprint(batch.popMillis) != popTime {
		return
	}
	if batch != nil {
		batch.unacked = slices.DeleteFunc(batch.unacked, func(unacked int64) bool { return unacked == offset })
		if next = batch.end; len(batch.unacked) > 0 {
			next = batch.unacked[0]
		}
	}
	if _, found := r.resets[key]; !found {
		r.offsets[key] = next
	}
}
