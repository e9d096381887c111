package fsm

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
)

// JobLevel is the first Level that has jobs.
const JobLevel = 3

// Bounds of the table of jobs. Changing one takes a new Level.
const (
	maxRedrives = 16
	// maxForwards is higher, since such a job mostly waits, for hours.
	maxForwards = 4096
	maxJobs     = 1000
)

// Job is work that takes time. The leader drives it, and the next leader goes on from its last step.
type Job struct {
	// ID is that of the change which started it.
	ID    uint64   `json:"id"`
	Audit Audit    `json:"audit"`
	Note  string   `json:"note,omitempty"`
	State JobState `json:"state"`
	// Step counts its advances, so that of two leaders only one makes each.
	Step        uint64 `json:"step"`
	Problem     string `json:"problem,omitempty"`
	EndedMillis int64  `json:"endedMillis,omitempty"`

	// A job is one of these, but a Handover goes on to a Forward.
	Redrive  Redrive  `json:"redrive,omitzero"`
	Forward  Forward  `json:"forward,omitzero"`
	Handover Handover `json:"handover,omitzero"`
	Reshape  Reshape  `json:"reshape,omitzero"`
}

// Kind is that of the change which started it, but for a shrink.
func (j Job) Kind() ChangeKind {
	switch {
	case j.Handover.Source != "":
		return ChangeHandover
	case j.Forward.Source != "":
		return ChangeClone
	default:
		return cmp.Or(j.Reshape.Kind, ChangeRedrive)
	}
}

// Group returns the one whose messages it hands on.
func (j Job) Group() string { return cmp.Or(j.Redrive.Group, j.Forward.Source, j.Handover.Source) }

// Forwarding reports whether retries are all that it has left to do.
func (j Job) Forwarding() bool { return j.Active() && j.Forward.Source != "" && !j.HandingOver() }

// JobState is how far a Job has come.
type JobState string

// The states. A job is Cancelling until its leader has recorded the step that was under way.
const (
	Running    JobState = "running"
	Cancelling JobState = "cancelling"
	Cancelled  JobState = "cancelled"
	Done       JobState = "done"
	Failed     JobState = "failed"
)

// Active reports whether a leader has still to drive it.
func (j Job) Active() bool { return j.State == Running || j.State == Cancelling }

func compareJobs(a, b Job) int { return cmp.Compare(a.ID, b.ID) }

// Job returns one that is active, or among the latest.
func (s *State) Job(id uint64) (Job, *Refusal) {
	job, found := s.jobs.Get(Job{ID: id})
	if !found {
		return job, refuse(NotFound, "there is no job %d; the newest %d are kept", id, maxJobs)
	}
	return job, nil
}

// Jobs yields them, newest first.
func (s *State) Jobs() iter.Seq[Job] { return s.jobs.Reverse }

// ActiveJobs returns those that have yet to end.
func (s *State) ActiveJobs() []Job { return slices.Collect(filter(s.Jobs(), Job.Active)) }

func (s *State) startJob(change Change, by Audit, options ChangeOptions, job Job) (id uint64) {
	return s.addJob(s.enact(change, by, options), by, options, job)
}

func (s *State) addJob(id uint64, by Audit, options ChangeOptions, job Job) uint64 {
	job.ID, job.Audit, job.Note, job.State = id, by, options.Note, Running
	s.jobs.Set(job)
	for oldest := range filter(s.jobs.all(), func(j Job) bool { return !j.Active() && s.jobs.Len() > maxJobs }) {
		s.jobs.Delete(oldest)
		break
	}
	return job.ID
}

func (s *State) endJob(job Job, end JobState) {
	job.State, job.EndedMillis = end, s.now
	s.keepRedriven(job.Redrive)
	s.jobs.Set(job)
}

func (s *State) checkRoomToForward() *Refusal {
	if len(s.ActiveJobs()) >= maxForwards {
		return refuse(AlreadyExists, "%d jobs are running, which is the limit; wait for some, or cancel them", maxForwards)
	}
	return nil
}

func movedOn(id uint64) *Refusal { return refuse(StalePlan, "job %d has moved on", id) }

// StartJob records a redrive in the history, and leaves it to the leader.
type StartJob struct {
	Audit   Audit         `json:"audit"`
	Options ChangeOptions `json:"terms"`
	Redrive Redrive       `json:"redrive"`
}

func (StartJob) kind() kind { return kindStartJob }
func (StartJob) level() int { return JobLevel }

// Validate implements Command.
func (c StartJob) Validate() error { return c.Redrive.validate() }

func (c StartJob) plan(s *State) (Change, Result) {
	active := slices.DeleteFunc(s.ActiveJobs(), func(j Job) bool { return j.Kind() != ChangeRedrive })
	if i := slices.IndexFunc(active, func(j Job) bool { return j.Redrive.Group == c.Redrive.Group }); i >= 0 {
		return Change{}, Result{Refusal: refuse(AlreadyExists, "job %d is still redriving the dead letters of group %s; wait for it, or cancel it", active[i].ID, c.Redrive.Group)}
	}
	if len(active) >= maxRedrives {
		return Change{}, Result{Refusal: refuse(AlreadyExists, "%d redrives are running, which is the limit", maxRedrives)}
	}
	c.Redrive.Parts = slices.Clone(c.Redrive.Parts)
	return c.Options.pinned(Change{Kind: ChangeRedrive, Redrive: &c.Redrive}), Result{}
}

func (c StartJob) apply(s *State) Result {
	return s.withOptions(c.Options, c.plan, func(change Change) uint64 {
		return s.startJob(change, c.Audit, c.Options, Job{Redrive: *change.Redrive})
	})
}

// AdvanceJob records a leader's step, unless the job has had another since that began.
type AdvanceJob struct {
	ID      uint64 `json:"id"`
	Step    uint64 `json:"step"`
	Problem string `json:"problem,omitempty"`
	// End is blank while there is more to do.
	End   JobState `json:"end,omitempty"`
	Parts []Part   `json:"parts"`
	// UntilMillis makes a Forward last at least until then.
	UntilMillis int64 `json:"untilMillis,omitempty"`
}

func (AdvanceJob) kind() kind { return kindAdvanceJob }
func (AdvanceJob) level() int { return JobLevel }

// Validate implements Command.
func (c AdvanceJob) Validate() error {
	if !slices.Contains([]JobState{"", Done, Cancelled, Failed}, c.End) {
		return Invalid("end", "is %.40q", c.End)
	}
	return nil
}

func (c AdvanceJob) apply(s *State) Result {
	job, _ := s.Job(c.ID)
	if !job.Active() || job.Step != c.Step {
		return Result{Refusal: movedOn(c.ID)}
	}
	job.Step, job.Problem, job.Forward.UntilMillis = job.Step+1, c.Problem, max(job.Forward.UntilMillis, c.UntilMillis)
	job.setParts(c.Parts)
	if s.jobs.Set(job); c.End != "" {
		s.endJob(job, c.End)
	}
	return Result{}
}

// CancelJob asks the leader to end a job. One that has ended stays as it is.
type CancelJob struct {
	Audit Audit  `json:"audit"`
	ID    uint64 `json:"id"`
}

func (CancelJob) kind() kind { return kindCancelJob }
func (CancelJob) level() int { return JobLevel }

// Validate implements Command.
func (CancelJob) Validate() error { return nil }

func (c CancelJob) apply(s *State) Result {
	job, missing := s.Job(c.ID)
	if job.State != Running {
		return Result{Refusal: missing}
	}
	if job.Handover.Stage == Starting {
		return Result{Refusal: refuse(Irreversible, "job %d has resumed group %s already, so it is too late to roll back; hand that group back once it runs", job.ID, job.Handover.Target)}
	}
	job.State = Cancelling
	s.jobs.Set(job)
	note := fmt.Sprintf("job %d: %s", job.ID, job.Note)
	return Result{Change: s.record(Change{Kind: ChangeCancel, Audit: c.Audit, Note: note, Redrive: &Redrive{Group: job.Group()}})}
}
