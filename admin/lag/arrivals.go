package lag

import (
	"slices"
	"sort"
	"time"

	"github.com/gantrymq/gantry/fsm"
)

// Arrivals works out a group's past lag without asking a broker. A message arrived between the
// last reading of its queue's end that lacked it and the first that had it.
type Arrivals struct {
	// Queues are the group's as they are Now, with their ages.
	Queues []Queue
	Now    time.Time

	ends    map[fsm.RowKey]fsm.Row
	batches map[fsm.Queue][]batch
}

// batch is the messages from the end of the one before. A queue's first has no after.
type batch struct {
	end       int64
	after, by time.Time
}

// Note takes in, oldest first, the ends that a topic's queues have reached between two times.
func (a *Arrivals) Note(ends fsm.Row, after, by time.Time) {
	if a.ends == nil {
		a.ends, a.batches = map[fsm.RowKey]fsm.Row{}, map[fsm.Queue][]batch{}
	}
	a.ends[ends.RowKey] = ends
	for id, end := range ends.Offsets {
		queue := fsm.Queue{Broker: ends.Broker, Topic: ends.Topic, ID: int32(id)}
		batches := a.batches[queue]
		switch i := holding(batches, end); {
		case end == fsm.NoOffset:
		case len(batches) == 0:
			batches = []batch{{end: end, by: by}}
		case i < len(batches): // It was truncated.
			batches = batches[:i+1]
			batches[i].end = end
		case end > batches[i-1].end:
			batches = append(batches, batch{end, after, by})
		}
		a.batches[queue] = batches
	}
}

// holding returns the index of the batch with the message at an offset.
func holding(batches []batch, offset int64) int {
	return sort.Search(len(batches), func(i int) bool { return batches[i].end > offset })
}

// Lag sums up the group at the time of the last Note, when it had these rows. If the oldest message
// came before the first reading, the Age may be only a lower bound.
func (a *Arrivals) Lag(rows map[fsm.RowKey]fsm.Row, at time.Time) (_ Total, atLeast bool) {
	read := map[string]bool{}
	for _, row := range rows {
		read[row.Topic] = read[row.Topic] || len(row.Offsets) > 0
	}
	var then []Queue
	for _, now := range a.Queues {
		q := Queue{QueueKey: now.QueueKey, Offset: rows[now.RowKey].At(now.Queue), Current: true, Age: new(time.Duration)}
		if q.End = a.ends[fsm.RowKey{Broker: q.Broker, Topic: q.Topic}].At(q.Queue); !read[q.Topic] {
			continue
		}
		if q.Offset == fsm.NoOffset {
			q.Start = now.Start
		}
		if q.Lag() > 0 {
			arrived, bound := a.arrival(now, q.Next())
			*q.Age, atLeast = max(0, at.Sub(arrived)), atLeast || bound
		}
		then = append(then, q)
	}
	return Sum(then), atLeast
}

// arrival returns when a message of a queue came, or if it is only a bound, by when.
func (a *Arrivals) arrival(q Queue, offset int64) (_ time.Time, bound bool) {
	var waiting time.Time // when the queue's present next message came
	if q.Lag() > 0 && q.Age != nil && offset <= q.Next() {
		if waiting = a.Now.Add(-*q.Age); offset == q.Next() {
			return waiting, false
		}
	}
	batches := a.batches[q.OnBroker()]
	i := holding(batches, offset)
	b := batches[i]
	if i == 0 {
		return slices.MinFunc(slices.DeleteFunc([]time.Time{b.by, waiting}, time.Time.IsZero), time.Time.Compare), true
	}
	first := batches[i-1].end
	return b.after.Add(time.Duration(float64(b.by.Sub(b.after)) * float64(offset+1-first) / float64(b.end-first))), false
}
