package fsm

import (
	"slices"
	"strings"
)

// Part is the span of one queue that a job goes through.
type Part struct {
	Broker string `json:"broker"`
	// Topic and Queue name a retry queue. A Redrive leaves them blank, for its group's dead letters.
	Topic string `json:"topic,omitempty"`
	Queue int32  `json:"queue,omitempty"`
	From  int64  `json:"from"`
	End   int64  `json:"end"`
	// Run is the Broker.Since of the master to which the copies went.
	Run uint64 `json:"run,omitempty"`
	// POP means that a Forward's copies went to a POP retry topic.
	POP bool `json:"pop,omitempty"`
	// Now is how far it has come. Marked was Now at MarkedMillis, and Settled was the mark before.
	Now          Cursor `json:"now,omitzero"`
	Marked       Cursor `json:"marked,omitzero"`
	Settled      Cursor `json:"settled,omitzero"`
	MarkedMillis int64  `json:"markedMillis,omitempty"`
}

// Cursor counts the offsets of a part that have been read, and the messages that have been sent.
type Cursor struct {
	Read int64 `json:"read"`
	Sent int64 `json:"sent"`
	// Again counts those among them that an earlier job had sent.
	Again int64 `json:"again,omitempty"`
}

// Next returns the offset from which the part goes on.
func (p Part) Next() int64 { return p.From + p.Now.Read }

// OnBroker returns the retry queue.
func (p Part) OnBroker() Queue { return Queue{Broker: p.Broker, Topic: p.Topic, ID: p.Queue} }

// Parts returns those of either kind of job.
func (j Job) Parts() []Part { return slices.Concat(j.Redrive.Parts, j.Forward.Parts) }

func (j *Job) setParts(parts []Part) {
	if j.Kind() == ChangeRedrive {
		j.Redrive.Parts = parts
	} else {
		j.Forward.Parts = parts
	}
}

// truncateParts keeps a job from taking a new message for one that it has read at that offset.
// A Forward that has ended counts too, since later ones go by it.
func (s *State) truncateParts(queue Queue, point int64) {
	dead, isDead := DeadLetterGroup(queue.Topic)
	retried, isRetry := RetryGroup(queue.Topic)
	if !isDead && !isRetry {
		return
	}
	reads := func(j Job) bool {
		return isDead && j.Redrive.Group == dead && j.Active() || isRetry && j.Forward.Source != "" && strings.HasPrefix(retried, j.Forward.Source)
	}
	for _, job := range slices.Collect(filter(s.jobs.all(), reads)) {
		parts := job.Parts()
		i := slices.IndexFunc(parts, func(p Part) bool {
			return p.End > point && p.Broker == queue.Broker && p.Queue == queue.ID && (isDead || p.Topic == queue.Topic)
		})
		if i < 0 {
			continue
		}
		p := &parts[i]
		p.From, p.End = min(p.From, point), point
		for _, c := range []*Cursor{&p.Now, &p.Marked, &p.Settled} {
			c.Read = min(c.Read, p.End-p.From)
		}
		job.Step++
		job.setParts(parts)
		s.jobs.Set(job)
	}
}
