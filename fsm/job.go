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
	maxActiveJobs = 16
	maxJobs       = 1000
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

	Redrive Redrive `json:"redrive"`
}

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

// StartJob records a job in the history, and leaves it to the leader.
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
	active := s.ActiveJobs()
	if i := slices.IndexFunc(active, func(j Job) bool { return j.Redrive.Group == c.Redrive.Group }); i >= 0 {
		return Change{}, Result{Refusal: refuse(AlreadyExists, "job %d is still redriving the dead letters of group %s; wait for it, or cancel it", active[i].ID, c.Redrive.Group)}
	}
	if len(active) >= maxActiveJobs {
		return Change{}, Result{Refusal: refuse(AlreadyExists, "%d jobs are running, which is the limit", maxActiveJobs)}
	}
	c.Redrive.Parts = slices.Clone(c.Redrive.Parts)
	return c.Options.pinned(Change{Kind: ChangeRedrive, Redrive: &c.Redrive}), Result{}
}

func (c StartJob) apply(s *State) Result {
	return s.withOptions(c.Options, c.plan, func(change Change) uint64 {
		job := Job{ID: s.enact(change, c.Audit, c.Options), Audit: c.Audit, Note: c.Options.Note, State: Running, Redrive: *change.Redrive}
		s.jobs.Set(job)
		for oldest := range filter(s.jobs.all(), func(j Job) bool { return !j.Active() && s.jobs.Len() > maxJobs }) {
			s.jobs.Delete(oldest)
			break
		}
		return job.ID
	})
}

// AdvanceJob records a leader's step, unless the job has had another since that began.
type AdvanceJob struct {
	ID      uint64 `json:"id"`
	Step    uint64 `json:"step"`
	Problem string `json:"problem,omitempty"`
	// End is blank while there is more to do.
	End   JobState      `json:"end,omitempty"`
	Parts []RedrivePart `json:"parts"`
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
		return Result{Refusal: refuse(StalePlan, "job %d has moved on", c.ID)}
	}
	job.Step, job.Problem, job.Redrive.Parts = job.Step+1, c.Problem, c.Parts
	if c.End != "" {
		job.State, job.EndedMillis = c.End, s.now
		s.keepRedriven(job.Redrive)
	}
	s.jobs.Set(job)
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
	job.State = Cancelling
	s.jobs.Set(job)
	note := fmt.Sprintf("job %d: %s", job.ID, job.Note)
	return Result{Change: s.record(Change{Kind: ChangeCancel, Audit: c.Audit, Note: note, Redrive: &Redrive{Group: job.Redrive.Group}})}
}
