package api

import "time"

// Jobs lists them, newest first.
type Jobs struct {
	Jobs []Job `json:"jobs"`
}

// Job is work that the leader carries on with, whichever node that is.
type Job struct {
	// ID is that of the change which started it. A plan has none.
	ID uint64 `json:"id,omitempty"`
	// Kind is redrive, clone, handover, shrink, add-broker or drain-broker. A clone or a handover goes from Group to Target.
	Kind    string `json:"kind"`
	Group   string `json:"group"`
	Target  string `json:"target,omitempty"`
	Broker  string `json:"broker,omitempty"`
	Summary string `json:"summary"`
	// State is planned, running, cancelling, cancelled, done or failed.
	State   string    `json:"state"`
	Actor   string    `json:"actor,omitempty"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Stage is a handover's: draining, cloning, starting, handed-over or rolling-back. PauseSeconds is
	// how long neither group could consume.
	Stage        string   `json:"stage,omitempty"`
	PauseSeconds *float64 `json:"pauseSeconds,omitempty"`
	// Until is when it stops forwarding retries.
	Until time.Time `json:"until,omitzero"`
	// Read counts the dead letters or retries that it has gone through, of Total. Sent are those that it has sent,
	// or in a plan would send. A shrink or a drain counts the messages that it has waited for, and an addition its records.
	Read  int64 `json:"read"`
	Total int64 `json:"total"`
	Sent  int64 `json:"sent"`
	Rate  int32 `json:"rate"`
	// Problem is why its last step failed, or what it waits for.
	Problem string `json:"problem,omitempty"`
}

// Active reports whether it has yet to end.
func (j Job) Active() bool { return j.State == "running" || j.State == "cancelling" }

// Reshapes reports whether it is a shrink, an addition or a drain.
func (j Job) Reshapes() bool { return j.Kind == "shrink" || j.Broker != "" }

// HandedOver reports whether a handover's target may consume.
func (j Job) HandedOver() bool { return j.Stage == "handed-over" }

// CancelRequest ends a job after its present step.
type CancelRequest struct {
	ID uint64 `json:"id"`
}
