package simulator

import (
	"slices"
	"time"
)

// deferral is a message on its way to a retry topic: a delayed send-back, or a delivery by POP,
// which an ack cancels. Records in the commit log open and close it, so it is replicated and
// truncated as a message is.
type deferral struct {
	due   time.Time
	retry Message

	// The rest is set only for a delivery.
	key       OffsetKey
	delivered *Message
	popMillis int64
}

type groupMessage struct {
	group   string
	message *Message
}

func (s *store) track(m *Message) {
	if m.opens != nil {
		s.waiting = append(s.waiting, m.opens)
	} else if m.closes != nil {
		s.waiting = slices.DeleteFunc(s.waiting, func(d *deferral) bool { return d == m.closes })
	}
}

func (r *Replica) postpone(delay time.Duration, d *deferral) {
	d.due = time.Now().Add(delay)
	r.put([]Message{{opens: d}})
	time.AfterFunc(delay, func() {
		defer r.cluster.lock()()
		r.broker.releaseDue()
	})
}

// releaseDue has whoever believes that it is the master store the retries that are due.
func (b *Broker) releaseDue() {
	for _, r := range b.replicas {
		if !r.awake() || !r.leads {
			continue
		}
		for _, d := range slices.Clone(r.store.waiting) {
			if !time.Now().Before(d.due) {
				r.release(d)
			}
		}
	}
}

func (r *Replica) release(d *deferral) {
	m := d.retry
	if m.closes = d; d.delivered != nil {
		if r.store.find(d.delivered.PhysicalOffset) != d.delivered { // It has expired.
			r.put([]Message{{closes: d}})
			return
		}
		r.ensurePopRetryTopic(d.key.Group, m.Topic)
		// After a truncation the offset can be past the end, where a real broker would skip the retry.
		key, end := OffsetKey{d.key.Group, m.Topic, 0}, r.store.queue(queueKey{m.Topic, 0}).max()
		if r.offsets[key] > end {
			r.offsets[key] = end
		}
	}
	r.put([]Message{m})
}

// adoptDeliveries gives a new master the deliveries that its offsets have passed and its log
// lacks. A real broker loses those messages whatever Gantry does, so no test could blame it.
func (r *Replica) adoptDeliveries() {
	for _, d := range r.broker.unacked {
		if r.offsets[d.key] > d.delivered.Offset && r.store.find(d.delivered.PhysicalOffset) == d.delivered &&
			!slices.ContainsFunc(r.store.log, func(m *Message) bool { return m.opens == d }) {
			r.store.put(&Message{opens: d})
		}
	}
}
