package api

import "time"

// PauseRequest stops a group's pulls and pops.
type PauseRequest struct {
	ChangeOptions
	Group string `json:"group"`
	// ForMillis, if given, makes the pause end by itself.
	ForMillis *int64 `json:"forMillis,omitempty"`
	// Like creates the group, paused, with the settings and the offsets of another.
	Like string `json:"like,omitempty"`
}

// ResumeRequest lets a group consume again.
type ResumeRequest struct {
	ChangeOptions
	Group string `json:"group"`
}

// Pause is why a group does not consume.
type Pause struct {
	Actor string    `json:"actor,omitempty"`
	Since time.Time `json:"since"`
	// Until is absent for a pause that lasts until the group is resumed.
	Until        time.Time `json:"until,omitzero"`
	HandedOverTo string    `json:"handedOverTo,omitempty"`
}

// HandoverRequest starts a job that stops one group, and lets another go on from exactly there.
type HandoverRequest struct {
	ChangeOptions
	Source string `json:"source"`
	Target string `json:"target"`
	// OffsetsOnly leaves the source's unfinished retries behind.
	OffsetsOnly bool `json:"offsetsOnly,omitempty"`
	// GiveUpMillis is how long the source may be paused before the job rolls back, by default a minute.
	GiveUpMillis *int64 `json:"giveUpMillis,omitempty"`
}
