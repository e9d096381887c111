package fsm

import "slices"

// Forward is a job that gives the target of a clone the source's unfinished retries.
type Forward struct {
	Source string `json:"source"`
	Target string `json:"target"`
	// Cloned is where the target was put. It gets every later message by itself.
	Cloned Moves `json:"cloned"`
	// UntilMillis is when the last of those retries will have come due.
	UntilMillis int64  `json:"untilMillis"`
	Parts       []Part `json:"parts,omitempty"`
}

// RetryQueues returns those that hold a group's retries of the rows that a clone moves.
func (s *State) RetryQueues(group string, cloned Moves) (queues []Queue) {
	var last RowKey
	for _, m := range cloned {
		if m.RowKey == last {
			continue
		}
		last = m.RowKey
		for _, name := range s.RetryTopics(m.Broker, group, m.Topic) {
			topic, _ := s.Topic(m.Broker, name)
			for id := range topic.ReadQueues {
				queues = with(queues, Queue{Broker: m.Broker, Topic: name, ID: id})
			}
		}
	}
	return queues
}

// MayRetry reports whether a group has a retry topic, or may get one for what it has in flight.
func (s *State) MayRetry(group string, cloned Moves) bool {
	return len(s.RetryQueues(group, cloned)) > 0 || slices.ContainsFunc(cloned, func(m Move) bool {
		return s.Pops(m.Broker, group) && !s.PopsInOrder(m.Broker, group)
	})
}

// planForward returns nil if there is nothing that could be forwarded.
func (s *State) planForward(source, target string, clone Change, untilMillis int64) *Forward {
	f := Forward{Source: source, Target: target, Cloned: slices.Collect(clone.Moves()), UntilMillis: untilMillis}
	if !s.MayRetry(source, f.Cloned) {
		return nil
	}
	earlier, _ := s.LastForward(source, target)
	waiting := s.awaitsTarget(earlier.Forward) // It then has the retries that an earlier job left none out of.
	for _, queue := range s.RetryQueues(source, f.Cloned) {
		b, _ := s.Broker(queue.Broker)
		from := max(0, s.Offset(NewQueueKey(queue.Broker, source, queue.Topic, queue.ID)))
		if p, found := earlier.Forward.Part(queue); found && waiting && p.From <= from && p.Settled.Sent == p.Settled.Read {
			from = max(from, p.From+p.Settled.Read)
		}
		f.Parts = append(f.Parts, Part{Broker: queue.Broker, Topic: queue.Topic, Queue: queue.ID, From: from, End: from, Run: b.Since, POP: s.PopsLike(queue.Broker, target, source)})
	}
	return &f
}

// awaitsTarget reports whether all the copies that a job has sent are still to be read.
func (s *State) awaitsTarget(f Forward) bool {
	var unread int64
	for _, q := range s.RetryQueues(f.Target, f.Cloned) {
		unread += s.QueueEnd(q.Broker, q.Topic, q.ID) - max(0, s.Offset(NewQueueKey(q.Broker, f.Target, q.Topic, q.ID)))
	}
	for _, p := range f.Parts {
		unread -= p.Now.Sent
	}
	return unread >= 0
}

// Part returns that for one retry queue.
func (f Forward) Part(queue Queue) (Part, bool) {
	if i := slices.IndexFunc(f.Parts, func(p Part) bool { return p.OnBroker() == queue }); i >= 0 {
		return f.Parts[i], true
	}
	return Part{}, false
}

// LastForward returns the latest job that has forwarded, or does forward, from one group to another.
func (s *State) LastForward(source, target string) (Job, bool) {
	for job := range s.Jobs() {
		if job.Forward.Source == source && job.Forward.Target == target {
			return job, true
		}
	}
	return Job{}, false
}

// supersede ends the job of an earlier clone, all of whose work the next one does.
func (s *State) supersede(next Forward) {
	earlier, _ := s.LastForward(next.Source, next.Target)
	cloned := map[QueueKey]bool{}
	for _, m := range next.Cloned {
		cloned[m.QueueKey] = true
	}
	if earlier.Forwarding() && !slices.ContainsFunc(earlier.Forward.Cloned, func(m Move) bool { return !cloned[m.QueueKey] }) {
		s.endJob(earlier, Done)
	}
}
