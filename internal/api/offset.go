package api

// CloneRequest asks for a copy of one group's offsets in another.
type CloneRequest struct {
	Source string `json:"source"`
	Target string `json:"target"`
	// Topic limits the clone to one topic.
	Topic string `json:"topic,omitempty"`
	// SubscribedOnly skips, if the source is online, the topics to which it no
	// longer subscribes.
	SubscribedOnly bool `json:"subscribedOnly,omitempty"`
}

// CloneResult says what a clone copied, and what it skipped.
type CloneResult struct {
	Copied           []CopiedTopic  `json:"copied"`
	Skipped          []SkippedTopic `json:"skipped"`
	UnreachableNodes []string       `json:"unreachableNodes,omitempty"`
}

// CopiedTopic is a topic whose offsets were copied.
type CopiedTopic struct {
	Broker string `json:"broker"`
	Topic  string `json:"topic"`
	Queues int    `json:"queues"`
}

// SkippedTopic is a topic that a clone left out.
type SkippedTopic struct {
	Broker string `json:"broker"`
	Topic  string `json:"topic"`
	// Reason is retry-topic, no-topic-config or not-subscribed.
	Reason      string `json:"reason"`
	Explanation string `json:"explanation"`
}

// ResetRequest moves a group on one topic. Exactly one of Offset, ToEnd and
// ToUnixMillis says where to.
type ResetRequest struct {
	Group string `json:"group"`
	Topic string `json:"topic"`
	// Queue limits the move to one queue.
	Queue        *int32 `json:"queue,omitempty"`
	Offset       *int64 `json:"offset,omitempty"`
	ToEnd        bool   `json:"toEnd,omitempty"`
	ToUnixMillis *int64 `json:"toUnixMillis,omitempty"`
	// BackOnly leaves a queue alone rather than skip its messages.
	BackOnly bool `json:"backOnly,omitempty"`
}

// ResetResult lists the offsets that were set.
type ResetResult struct {
	Group            string   `json:"group"`
	Moves            []Move   `json:"moves"`
	UnreachableNodes []string `json:"unreachableNodes,omitempty"`
}

// Move is a queue's offset before and after a change. Null means no offset.
type Move struct {
	Queue
	Old *int64 `json:"old"`
	New *int64 `json:"new"`
}
