package fsm

import (
	"cmp"
	"fmt"
	"slices"
)

// Handover is a job that lets one group go on where another stops. Its last stage is the Job's Forward.
type Handover struct {
	Source string        `json:"source"`
	Target string        `json:"target"`
	Stage  HandoverStage `json:"stage"`
	// StageMillis is when the stage began.
	StageMillis int64 `json:"stageMillis,omitempty"`
	// GiveUpMillis is when it rolls back, unless the target has been resumed.
	GiveUpMillis int64 `json:"giveUpMillis"`
	// RetryMillis is how long a retry can take to come due. With 0 none is forwarded.
	RetryMillis int64 `json:"retryMillis,omitempty"`
	// Stopped lists the groups that were running, which a rollback resumes.
	Stopped []string `json:"stopped,omitempty"`
}

// HandoverStage is what a Handover waits for.
type HandoverStage string

// The stages, in order. The first two may lead to RollingBack instead.
const (
	// Draining waits for both groups to be paused, and for the source to stand still.
	Draining HandoverStage = "draining"
	// Cloning waits for the brokers to get the target's offsets, and Starting for them to let it consume.
	Cloning  HandoverStage = "cloning"
	Starting HandoverStage = "starting"
	// HandedOver has only retries left to forward.
	HandedOver  HandoverStage = "handed-over"
	RollingBack HandoverStage = "rolling-back"
)

// HandingOver reports whether the job has yet to leave its groups to themselves.
func (j Job) HandingOver() bool {
	return j.Active() && j.Kind() == ChangeHandover && j.Handover.Stage != HandedOver
}

// HandoverOf returns the job that is handing a group over, or to it.
func (s *State) HandoverOf(group string) (Job, bool) {
	for job := range filter(s.Jobs(), Job.HandingOver) {
		if job.Handover.Source == group || job.Handover.Target == group {
			return job, true
		}
	}
	return Job{}, false
}

func (s *State) checkNoHandover(group string) *Refusal {
	if job, busy := s.HandoverOf(group); busy {
		return refuse(AlreadyExists, "job %d is handing group %s over to %s; wait for it, or cancel it", job.ID, job.Handover.Source, job.Handover.Target)
	}
	return nil
}

// StartHandover pauses both groups, and leaves the rest to the leader. A new target gets the source's settings.
type StartHandover struct {
	Audit    Audit         `json:"audit"`
	Options  ChangeOptions `json:"terms"`
	Handover Handover      `json:"handover"`
}

func (StartHandover) kind() kind { return kindStartHandover }
func (StartHandover) level() int { return JobLevel }

// Validate implements Command.
func (c StartHandover) Validate() error {
	return CloneOffsets{Source: c.Handover.Source, Target: c.Handover.Target}.Validate()
}

func (c StartHandover) plan(s *State) (Change, Result) {
	h := c.Handover
	change := Change{Kind: ChangeHandover, Note: h.Source + " to " + h.Target}
	if p, _ := s.Pause(h.Source); p.Successor != "" {
		return change, Result{Refusal: refuse(AlreadyExists,
			"group %s has been handed over to %s already, so its offsets are old; hand %s over instead, or resume %s first", h.Source, p.Successor, p.Successor, h.Source)}
	}
	if !s.IsConfigured(h.Source) {
		return change, Result{Refusal: refuse(NotFound, "group %s does not exist", h.Source)}
	}
	change.createLike(s, h.Target, h.Source, false)
	for _, group := range []string{h.Source, h.Target} {
		p, paused := s.Pause(group)
		if !paused {
			p = Pause{Group: group, Audit: c.Audit}
		}
		change.setPause(s, group, &p)
	}
	return change, Result{Refusal: cmp.Or(s.checkNoHandover(h.Source), s.checkNoHandover(h.Target), s.checkRoomToForward())}
}

func (c StartHandover) apply(s *State) Result {
	return s.withOptions(c.Options, c.plan, func(change Change) uint64 {
		h := c.Handover
		h.Stage, h.StageMillis = Draining, c.Audit.UnixMillis
		h.Stopped = slices.DeleteFunc([]string{h.Source, h.Target}, func(group string) bool { return s.Disabled(group) || !s.IsConfigured(group) })
		id := s.startJob(change, c.Audit, c.Options, Job{Handover: h})
		s.inheritPOP(h.Target, h.Source)
		return id
	})
}

// HandoverClone plans the target's offsets. Where the source has none, the target starts at the
// first message: by its own rule it might start at the end. subscribed adds topics without offsets.
func (s *State) HandoverClone(source, target string, subscribed []string) Change {
	change := Change{Kind: ChangeClone}
	for _, name := range sortedCopy(slices.Concat(s.TopicsWithOffsets(source), subscribed)) {
		for topic := range filter(s.TopicsNamed(name), func(Topic) bool { return !IsRetryOf(source, name) }) {
			stored := s.Row(RowKey{Group: source, Broker: topic.Broker, Topic: name})
			offsets := make([]int64, topic.ReadQueues)
			for id := range offsets {
				offsets[id] = max(0, stored.At(int32(id)))
			}
			change.replaceRow(s, RowKey{Group: target, Broker: topic.Broker, Topic: name}, offsets, true)
		}
	}
	return change
}

// passForwarded moves a group that takes its place back past the retries which it had handed on.
func (c *Change) passForwarded(s *State, earlier Job) {
	parts := slices.SortedFunc(slices.Values(earlier.Forward.Parts), func(a, b Part) int {
		return compareLineages(Lineage{Queue: a.OnBroker()}, Lineage{Queue: b.OnBroker()})
	})
	for _, p := range parts {
		if key := NewQueueKey(p.Broker, earlier.Forward.Source, p.Topic, p.Queue); p.Next() > max(0, s.Offset(key)) {
			c.move(key, s.Offset(key), p.Next())
		}
	}
}

// AdvanceHandover takes a handover to a stage, unless it has had another step since this one began.
type AdvanceHandover struct {
	ID      uint64        `json:"id"`
	Step    uint64        `json:"step"`
	To      HandoverStage `json:"to"`
	Problem string        `json:"problem,omitempty"`
	// Members are the target's relayed clients, and Subscribed the source's topics.
	Members    []string `json:"members,omitempty"`
	Subscribed []string `json:"subscribed,omitempty"`
}

func (AdvanceHandover) kind() kind { return kindAdvanceHandover }
func (AdvanceHandover) level() int { return JobLevel }

// Validate implements Command.
func (c AdvanceHandover) Validate() error {
	if !slices.Contains([]HandoverStage{Draining, Cloning, Starting, HandedOver, RollingBack}, c.To) {
		return Invalid("to", "is %.40q", c.To)
	}
	return nil
}

func (c AdvanceHandover) apply(s *State) Result {
	job, _ := s.Job(c.ID)
	cancelled := job.State == Cancelling && (c.To == Cloning || c.To == Starting)
	if !job.HandingOver() || job.Step != c.Step || cancelled {
		return Result{Refusal: movedOn(c.ID)}
	}
	if job.Step, job.Problem = job.Step+1, c.Problem; c.To != job.Handover.Stage {
		job.Handover.Stage, job.Handover.StageMillis = c.To, s.now
		c.enter(s, &job)
	}
	if s.jobs.Set(job); c.To == HandedOver && job.Forward.Source == "" {
		s.endJob(job, Done)
	}
	return Result{}
}

// stepNote begins the note of each change that a handover makes.
const stepNote = "job %d:"

// HandoverStep returns the job that made a change, if it is one of a handover's.
func (c *Change) HandoverStep() (job uint64, _ bool) {
	_, err := fmt.Sscanf(c.Note, stepNote, &job)
	return job, err == nil && c.Kind != ChangeCancel
}

// enter makes the change with which a stage begins, in the name of whoever asked for the job.
func (c AdvanceHandover) enter(s *State, job *Job) {
	h, by := job.Handover, job.Audit
	by.UnixMillis = s.now
	enact := func(change Change, note string) {
		s.enact(change, by, ChangeOptions{Note: fmt.Sprintf(stepNote, job.ID) + " " + note, Members: map[string][]string{h.Target: c.Members}})
	}
	back, _ := s.LastForward(h.Target, h.Source)
	handsBack, resume := back.Handover.Stage == HandedOver, Change{Kind: ChangeResume}
	switch c.To {
	case Cloning:
		clone := s.HandoverClone(h.Source, h.Target, c.Subscribed)
		if f := s.planForward(h.Source, h.Target, clone, s.now+h.RetryMillis); f != nil && h.RetryMillis > 0 {
			job.Forward = *f
		}
		if handsBack {
			clone.passForwarded(s, back)
		}
		enact(clone, h.Source+" to "+h.Target)
	case Starting:
		if handsBack && back.Active() { // What it has yet to forward is the target's own again.
			s.endJob(back, Done)
		}
		resume.setPause(s, h.Source, &Pause{Group: h.Source, Audit: job.Audit, Successor: h.Target})
		resume.setPause(s, h.Target, nil)
		enact(resume, h.Target+" in place of "+h.Source)
	case RollingBack:
		job.Forward = Forward{}
		for _, group := range h.Stopped {
			resume.setPause(s, group, nil)
		}
		enact(resume, "rolled back")
	default:
	}
}
