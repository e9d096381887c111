package fsm

import (
	"cmp"
	"iter"
	"slices"
)

// Delivery is a topic, a group or a row that an admin change has left to be written to an
// attached broker. It holds no values: what is written is what the state holds by then.
type Delivery struct {
	Subject
	Change uint64 `json:"change"`
	// Index tells apart the parts of a tool's change, which come one by one.
	Index uint64 `json:"index,omitempty"`
	Stage Stage  `json:"stage"`
	// StageMillis is when the stage began.
	StageMillis int64  `json:"stageMillis"`
	Problem     string `json:"problem,omitempty"`

	Delete      bool `json:"delete,omitempty"`
	DropOffsets bool `json:"dropOffsets,omitempty"` // all of a group's

	Queues []DeliveredQueue `json:"queues,omitempty"` // by id
	// AtMillis is the time to which a reset of level 2 went. Only a node of that level acts on it.
	AtMillis *int64 `json:"atMillis,omitempty"`
	// Online means that the group had direct members when this was sent.
	Online bool `json:"online,omitempty"`
}

// DeliveredQueue is one queue of a Delivery.
type DeliveredQueue struct {
	ID int32 `json:"id"`
	// From is the broker's offset before, and Sent the one sent to it, or NoOffset.
	From int64 `json:"from"`
	Sent int64 `json:"sent"`
	// RaiseOnly leaves a consumer alone that has got further by itself.
	RaiseOnly bool `json:"raiseOnly,omitempty"`
}

// Stage is how far a Delivery has come.
type Stage string

// The stages. Sent is recorded before a write that must not happen twice.
const (
	Waiting Stage = "waiting"
	Sent    Stage = "sent"
	// Unconfirmed may have arrived, and is left for the operator to judge.
	Unconfirmed Stage = "unconfirmed"
	// Delivered offsets are remembered until the broker's disk and slaves must have them.
	Delivered Stage = "delivered"
	// Finished removes the Delivery.
	Finished Stage = "finished"
)

func compareDeliveries(a, b Delivery) int { return a.compare(b.Subject) }

// Queue returns the part of d that concerns a queue.
func (d Delivery) Queue(id int32) (DeliveredQueue, bool) {
	if i, found := slices.BinarySearchFunc(d.Queues, id, func(q DeliveredQueue, id int32) int { return cmp.Compare(q.ID, id) }); found {
		return d.Queues[i], true
	}
	return DeliveredQueue{}, false
}

// Delivery returns the latest delivery of a topic, a group or a row.
func (s *State) Delivery(subject Subject) (Delivery, bool) {
	return s.deliveries.Get(Delivery{Subject: subject})
}

// Deliveries yields those of one broker name.
func (s *State) Deliveries(broker string) iter.Seq[Delivery] {
	return filter(s.deliveries.all(), func(d Delivery) bool { return d.Broker == broker })
}

// Undelivered reports whether the broker's value of a subject is about to be replaced, or
// deleted with its topic or group.
func (s *State) Undelivered(subject Subject) bool {
	if s.deliveries.Len() == 0 {
		return false
	}
	underWay := func(subject Subject) (Delivery, bool) {
		d, _ := s.Delivery(subject)
		return d, d.Stage == Waiting || d.Stage == Sent
	}
	if _, own := underWay(subject); own || subject.Kind() != SubjectOffsets {
		return own
	}
	topic, topicUnderWay := underWay(TopicSubject(subject.Broker, subject.Topic))
	group, groupUnderWay := underWay(GroupSubject(subject.Broker, subject.Group))
	return topicUnderWay && topic.Delete || groupUnderWay && group.DropOffsets
}

// dispatch queues a recorded change for the attached brokers. Only an explicit delete
// is passed on: whatever else a change removes stays on the broker, and is adopted again.
func (s *State) dispatch(change Change, options ChangeOptions) {
	base := Delivery{Change: change.ID, Stage: Waiting, StageMillis: change.Audit.UnixMillis}
	if change.Kind == ChangeToolCommit {
		base.Index = s.meta.Index
	}
	emptied := s.Emptied(change, options.Members)
	config := func(subject Subject, removed bool) {
		d := base
		d.Subject, d.Delete = subject, removed
		d.DropOffsets = emptied[subject] || removed && subject.Kind() == SubjectGroup &&
			(slices.Contains(options.dropOffsetsOn, subject.Broker) || change.Kind == ChangeUndo && !s.HasOffsetsOn(subject.Broker, subject.Group))
		if s.clearLoss(subject.Config()); removed && !change.Deletes {
			s.deliveries.Delete(d)
		} else if s.attached(subject.Broker) {
			s.deliveries.Set(d)
			s.outdatePolls(subject.Broker)
		}
	}
	for _, t := range change.Topics {
		config(TopicSubject(t.Scope, t.Name), t.After == nil)
	}
	for _, g := range change.Groups {
		config(GroupSubject(g.Scope, g.Name), g.After == nil)
	}
	for _, r := range change.Rows {
		if group := GroupSubject(r.Broker, r.Group); emptied[group] || slices.Contains(options.dropOffsetsOn, r.Broker) && s.Level() < JobLevel {
			_, configured := s.Group(r.Broker, r.Group) // It may have had offsets and no config.
			config(group, !configured)
		}
		if s.attached(r.Broker) {
			d := base
			d.Subject, d.AtMillis = r.Subject(), options.AtMillis
			s.dispatchRow(d, r, change.Kind == ChangeRepair)
			s.outdatePolls(r.Broker)
		}
	}
}

// Emptied returns the groups that a change leaves without any offset on a broker name, and that are to lose them
// there too. A broker removes only all of a group's at once, and consumers that are running would put them back.
// It gives the same before and after the change.
func (s *State) Emptied(change Change, members map[string][]string) map[Subject]bool {
	if !change.Deletes || s.Level() < JobLevel || change.Kind == ChangeDeleteTopic {
		return nil
	}
	deleted, after, emptied := map[Subject]bool{}, map[QueueKey]int64{}, map[Subject]bool{}
	for _, t := range change.Topics {
		deleted[TopicSubject(t.Scope, t.Name)] = t.After == nil
	}
	for _, g := range change.Groups {
		deleted[GroupSubject(g.Scope, g.Name)] = g.After == nil
	}
	for m := range change.Moves() {
		if after[m.QueueKey] = m.After; !deleted[TopicSubject(m.Broker, m.Topic)] {
			group := GroupSubject(m.Broker, m.Group)
			emptied[group] = deleted[group] || len(members[m.Group]) == 0 && !s.Ownership(m.Broker, m.Group).Bypassed()
		}
	}
	for key, offset := range after {
		if offset != NoOffset {
			delete(emptied, GroupSubject(key.Broker, key.Group))
		}
	}
	for group := range emptied {
		for r := range filter(s.offsets.ofGroup(group.Group), func(r row) bool { return r.Broker == group.Broker }) {
			for o := range r.stored {
				if _, moved := after[o.QueueKey]; !moved {
					delete(emptied, group)
				}
			}
		}
	}
	return emptied
}

// outdatePolls is for a change that a poll which is under way knows nothing of.
func (s *State) outdatePolls(broker string) {
	if b, _ := s.Broker(broker); s.Level() >= LineageLevel {
		s.revise(b)
	}
}

// dispatchRow adds to what is still waiting. A queue that is back where it stood before
// that has nothing left to deliver.
func (s *State) dispatchRow(d Delivery, r RowChange, repair bool) {
	earlier, _ := s.Delivery(r.Subject())
	unsettled := s.unsettledQueues(earlier)
	if earlier.Stage != Waiting {
		earlier = Delivery{}
	}
	touched := map[int32]bool{}
	for i, id := range r.Queues {
		touched[id] = true
		s.clearLoss(QueueKey{r.RowKey, id}.Record())
		q, waited := earlier.Queue(id)
		if !waited {
			q = DeliveredQueue{ID: id, From: r.Before[i], Sent: NoOffset}
		}
		q.RaiseOnly = repair && r.After[i] > r.Before[i]
		if r.After[i] != NoOffset && (!waited || r.After[i] != q.From || r.After[i] == r.Before[i]) {
			d.Queues = append(d.Queues, q)
		}
	}
	for _, q := range slices.Concat(earlier.Queues, unsettled) {
		if !touched[q.ID] {
			d.Queues, d.AtMillis = append(d.Queues, q), nil
		}
	}
	slices.SortFunc(d.Queues, func(a, b DeliveredQueue) int { return cmp.Compare(a.ID, b.ID) })
	if len(d.Queues) > 0 {
		s.deliveries.Set(d)
	} else {
		s.deliveries.Delete(d)
	}
}

// unsettledQueues returns those of a delivery that has left, and that a broker may yet lose or
// never get. A later change to the row's other queues must not make that forgotten.
func (s *State) unsettledQueues(d Delivery) (queues []DeliveredQueue) {
	if s.Level() < LineageLevel || d.Stage != Sent && d.Stage != Delivered {
		return nil
	}
	for _, q := range d.Queues {
		if q.RaiseOnly = q.RaiseOnly || d.Stage == Delivered; s.Offset(QueueKey{d.Row(), q.ID}) == q.Sent {
			queues = append(queues, q)
		}
	}
	return queues
}

// AdvanceDeliveries replaces deliveries that are still of the same change and stage. So of
// two leaders only one marks a delivery Sent. The others are listed in Result.Denied.
type AdvanceDeliveries struct {
	Steps []DeliveryStep `json:"steps"`
}

// DeliveryStep is one delivery of AdvanceDeliveries.
type DeliveryStep struct {
	From Stage    `json:"from"`
	To   Delivery `json:"to"`
}

func (AdvanceDeliveries) kind() kind { return kindAdvanceDeliveries }
func (AdvanceDeliveries) level() int { return 2 }

// Validate implements Command.
func (AdvanceDeliveries) Validate() error { return nil }

func (c AdvanceDeliveries) apply(s *State) (result Result) {
	for i, step := range c.Steps {
		if b, known := s.Broker(step.To.Broker); known {
			s.revise(b)
		}
		switch now, exists := s.Delivery(step.To.Subject); {
		case !exists || now.Change != step.To.Change || now.Index != step.To.Index || now.Stage != step.From:
			result.Denied = append(result.Denied, i)
		case step.To.Stage == Finished:
			s.deliveries.Delete(now)
		default:
			s.deliveries.Set(step.To)
		}
	}
	return result
}
