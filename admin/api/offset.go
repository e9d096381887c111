package api

import "time"

// ChangeOptions say how a change is to be made. Every request that moves offsets has them.
type ChangeOptions struct {
	// DryRun returns the plan and writes nothing.
	DryRun bool `json:"dryRun,omitempty"`
	// Plan refuses the change unless it is still exactly that plan.
	Plan string `json:"plan,omitempty"`
	// RequestID makes the request safe to repeat: it is applied once.
	RequestID string `json:"requestId,omitempty"`
}

// CloneRequest asks for a copy of one group's offsets in another.
type CloneRequest struct {
	ChangeOptions
	Source string `json:"source"`
	Target string `json:"target"`
	// Topic limits the clone to one topic.
	Topic string `json:"topic,omitempty"`
	// SubscribedOnly skips, if the source is online, the topics to which it no
	// longer subscribes.
	SubscribedOnly bool `json:"subscribedOnly,omitempty"`
	// OffsetsOnly leaves the source's unfinished retries behind.
	OffsetsOnly bool `json:"offsetsOnly,omitempty"`
}

// ResetRequest moves a group.
type ResetRequest struct {
	ChangeOptions
	Group string `json:"group"`
	// Topic is blank for every topic on which the group has offsets.
	Topic string `json:"topic,omitempty"`
	// Broker limits the move to one broker name.
	Broker string `json:"broker,omitempty"`
	// Queues limits the move to these queues of Topic.
	Queues []int32 `json:"queues,omitempty"`
	To     Target  `json:"to"`
	// BackOnly leaves a queue where it is rather than skip its messages.
	BackOnly bool `json:"backOnly,omitempty"`
}

// Target says where a reset goes. Exactly one field is set.
type Target struct {
	Earliest  bool       `json:"earliest,omitempty"`
	Latest    bool       `json:"latest,omitempty"`
	Time      *time.Time `json:"time,omitempty"`
	AgoMillis *int64     `json:"agoMillis,omitempty"`
	Offset    *int64     `json:"offset,omitempty"`
	Shift     *int64     `json:"shift,omitempty"`
	// Offsets names each queue. A blank broker name means the only one.
	Offsets []QueueOffset `json:"offsets,omitempty"`
}

// RestoreRequest puts a group back where it stood at a time.
type RestoreRequest struct {
	ChangeOptions
	Group string `json:"group"`
	Topic string `json:"topic,omitempty"`
	// Exactly one of At and AgoMillis is set.
	At        time.Time `json:"at,omitzero"`
	AgoMillis *int64    `json:"agoMillis,omitempty"`
}

// UndoRequest takes a recorded change back.
type UndoRequest struct {
	ChangeOptions
	ID uint64 `json:"id"`
	// Destroy consents to losing messages or offsets that the change did not make. So does naming the Plan.
	Destroy bool `json:"destroy,omitempty"`
	// RemapKeys consents to an ordered topic's keys going to other queues.
	RemapKeys bool `json:"remapKeys,omitempty"`
}

// Export holds the files from which a broker can start.
type Export struct {
	Files []File `json:"files"`
}

// File is a text file.
type File struct {
	Name    string `json:"name"`
	Content string `json:"content"`
}
