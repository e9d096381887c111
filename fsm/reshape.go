package fsm

import (
	"cmp"
	"fmt"
	"slices"
)

// DefaultQuietMillis outlasts the 30 s for which a producer goes by an old route.
const DefaultQuietMillis = 35000

// Reshape is a job that changes which queues there are: a shrink, or the addition or drain of a broker name.
type Reshape struct {
	// Kind is ChangeShrink, ChangeAddBroker or ChangeDrainBroker. The last two have a Broker.
	Kind   ChangeKind `json:"kind"`
	Broker string     `json:"broker,omitempty"`
	// Shrinks stay listed once they are done, and are then no longer Due.
	Shrinks []Shrink `json:"shrinks,omitempty"`
	// Closed lists the topics that a drain has taken out of producers' routes.
	Closed           []string `json:"closed,omitempty"`
	LeaveDeadLetters bool     `json:"leaveDeadLetters,omitempty"`
	// QuietMillis is how long queues must get no message before they count as no longer written.
	QuietMillis int64 `json:"quietMillis,omitempty"`
	// Left counts the messages, or for an addition the records, that it waits for. Most is the highest that has been.
	Left int64 `json:"left,omitempty"`
	Most int64 `json:"most,omitempty"`
}

// Shrink is a read count that is lowered only once the queues beyond it are drained.
type Shrink struct {
	Broker     string `json:"broker"`
	Topic      string `json:"topic"`
	ReadQueues int32  `json:"readQueues"`
}

// Due reports whether no later change has made it pointless, or has opened those queues again.
func (k Shrink) Due(s *State) bool {
	t, exists := s.Topic(k.Broker, k.Topic)
	return exists && t.ReadQueues > k.ReadQueues && t.WriteQueues <= k.ReadQueues
}

// LastReshape returns the latest addition or drain of a broker name.
func (s *State) LastReshape(broker string) (Job, bool) {
	for job := range filter(s.Jobs(), func(j Job) bool { return j.Reshape.Broker == broker }) {
		return job, true
	}
	return Job{}, false
}

func (s *State) checkNoReshape(broker string) *Refusal {
	if job, _ := s.LastReshape(broker); job.Active() {
		return refuse(AlreadyExists, "job %d (%s) is still at work on broker %s; wait for it, or cancel it", job.ID, job.Kind(), broker)
	}
	return s.checkRoomToForward()
}

// noteDrains marks a broker name from the start of its drain, until that is cancelled or undone, or the name is added again.
func (s *State) noteDrains(c Change) {
	for _, b := range slices.Collect(s.Brokers()) {
		switch reshaped := c.Reshape != nil && c.Reshape.Broker == b.Name; {
		case reshaped && c.Kind == ChangeDrainBroker:
			s.setDrain(b.Name, c.ID)
		case reshaped, b.Drain != 0 && c.Undoes == b.Drain:
			s.setDrain(b.Name, 0)
		}
	}
}

func (s *State) setDrain(broker string, job uint64) {
	if b, known := s.Broker(broker); known {
		b.Drain = job
		s.brokers.Set(b)
	}
}

// keepDrained keeps a change from sending producers to a broker that is about to be stopped, as an import of older files would.
func (s *State) keepDrained(c Change) Change {
	if !slices.ContainsFunc(slices.Collect(s.Brokers()), func(b Broker) bool { return b.Drain != 0 }) {
		return c
	}
	var topics []ConfigChange[TopicConfig]
	for _, t := range c.Topics {
		opens := t.After != nil && t.After.Writable() && (t.Before == nil || !t.Before.Writable()) && !IsGroupsOwn(t.Name)
		if b, _ := s.Broker(t.Scope); opens && b.Drain != 0 && c.Undoes != b.Drain && c.Kind != ChangeAddBroker {
			t.After, c.KeptClosed = new(t.After.WithWrites(false)), append(c.KeptClosed, TopicSubject(t.Scope, t.Name))
		}
		topics = appendIfChanged(topics, t.Scope, t.Name, t.Before, t.After)
	}
	c.Topics = topics
	return c
}

// holdReadQueues leaves to a job each read count that a change would lower on an attached broker, so that it strands no message.
func (s *State) holdReadQueues(c Change, result Result, options ChangeOptions) (Change, Result) {
	var shrinks []Shrink
	for _, t := range c.Topics {
		if unreadQueues(t.After) > unreadQueues(t.Before) && s.attached(t.Scope) {
			result.Refusal = refuse(Irreversible, "topic %s would have %d write queues and only %d read queues on broker %s, which strands messages; change both",
				t.Name, t.After.WriteQueues, t.After.ReadQueues, t.Scope)
		}
		if dropsQueues(t) && s.attached(t.Scope) {
			shrinks = append(shrinks, Shrink{Broker: t.Scope, Topic: t.Name, ReadQueues: t.After.ReadQueues})
		}
	}
	if len(shrinks) == 0 {
		return c, result
	}
	var topics []ConfigChange[TopicConfig]
	for _, t := range c.Topics {
		if dropsQueues(t) && s.attached(t.Scope) {
			t.After = new(*t.After)
			t.After.ReadQueues = t.Before.Queues()
		}
		topics = appendIfChanged(topics, t.Scope, t.Name, t.Before, t.After)
	}
	c.Topics, c.Reshape = topics, &Reshape{Kind: ChangeShrink, Shrinks: shrinks, QuietMillis: options.QuietMillis}
	result.Refusal = cmp.Or(result.Refusal, s.checkRoomToForward())
	return c, result
}

// dropsQueues is true too of queues that were only written. Those are read before they go.
func dropsQueues(t ConfigChange[TopicConfig]) bool {
	return t.Before != nil && t.After != nil && (t.After.ReadQueues < t.Before.ReadQueues || t.After.Queues() < t.Before.WriteQueues)
}

// unreadQueues counts those that are written and not read. A broker allows them without a word.
func unreadQueues(t *TopicConfig) int32 {
	if t == nil {
		return 0
	}
	return max(0, t.WriteQueues-t.ReadQueues)
}

// AdvanceReshape records what a Reshape waits for, unless it has had another step since this one began.
type AdvanceReshape struct {
	ID      uint64 `json:"id"`
	Step    uint64 `json:"step"`
	Problem string `json:"problem,omitempty"`
	Left    int64  `json:"left,omitempty"`
	// Drained are the shrinks whose read counts are lowered now.
	Drained []Shrink `json:"drained,omitempty"`
	// End is blank while there is more to do. Cancelled takes back what has not reached a broker, and a drain.
	End JobState `json:"end,omitempty"`
}

func (AdvanceReshape) kind() kind { return kindAdvanceReshape }
func (AdvanceReshape) level() int { return JobLevel }

// Validate implements Command.
func (c AdvanceReshape) Validate() error { return AdvanceJob{End: c.End}.Validate() }

func (c AdvanceReshape) apply(s *State) Result {
	job, _ := s.Job(c.ID)
	if !job.Active() || job.Step != c.Step || job.Reshape.Kind == "" || job.State == Cancelling && c.End != Cancelled {
		return Result{Refusal: movedOn(c.ID)}
	}
	r := &job.Reshape
	job.Step, job.Problem, r.Left, r.Most = job.Step+1, c.Problem, c.Left, max(r.Most, c.Left)
	change, note := r.lowering(s, c.Drained), "lowered the read count of drained topics"
	if c.End == Cancelled {
		change, note = r.withdrawal(s, job.ID), "cancelled"
		s.setDrain(r.Broker, 0)
	}
	if by := job.Audit; !change.empty() {
		by.UnixMillis = s.now
		s.enact(change, by, ChangeOptions{Note: fmt.Sprintf("job %d: %s", job.ID, note)})
	}
	if s.jobs.Set(job); c.End != "" {
		s.endJob(job, c.End)
	}
	return Result{}
}

func (r *Reshape) lowering(s *State, drained []Shrink) Change {
	change := Change{Kind: ChangeTopics}
	for _, k := range drained {
		if t, _ := s.Topic(k.Broker, k.Topic); k.Due(s) && slices.Contains(r.Shrinks, k) {
			t.ReadQueues = k.ReadQueues
			change.setTopic(s, k.Broker, k.Topic, &t.TopicConfig)
		}
	}
	return change
}

func (r *Reshape) withdrawal(s *State, id uint64) Change {
	change := Change{Kind: ChangeTopics}
	for _, name := range r.Closed {
		if t, exists := s.Topic(r.Broker, name); exists {
			change.setTopic(s, r.Broker, name, new(t.WithWrites(true)))
		}
	}
	for d := range filter(s.Deliveries(r.Broker), func(d Delivery) bool { return r.Kind == ChangeAddBroker && d.Change == id }) {
		if d.Kind() == SubjectTopic {
			change.setTopic(s, r.Broker, d.Topic, nil)
		} else {
			change.setGroup(s, r.Broker, d.Group, nil)
		}
	}
	return change
}
