package api

// Diagnosis is what is wrong with a group, and the facts behind it.
type Diagnosis struct {
	Group string `json:"group"`
	// Findings is empty for a healthy group.
	Findings []Finding     `json:"findings"`
	Queues   []QueueReport `json:"queues"`
}

// Finding is one fault and what to do about it.
type Finding struct {
	Kind    FindingKind `json:"kind"`
	Message string      `json:"message"`
	Advice  string      `json:"advice"`
}

// FindingKind classifies a Finding.
type FindingKind string

// The kinds of finding.
const (
	FindingUnreachableNode   FindingKind = "unreachable-node"
	FindingUnreachableBroker FindingKind = "unreachable-broker"
	FindingNoMembers         FindingKind = "no-members"
	FindingDisabled          FindingKind = "consumption-disabled"
	FindingUnreadableTopic   FindingKind = "unreadable-topic"
	FindingClashingID        FindingKind = "clashing-client-id"
	FindingSubscriptions     FindingKind = "different-subscriptions"
	FindingSilentClient      FindingKind = "silent-client"
	FindingNoOwner           FindingKind = "no-owner"
	FindingTwoOwners         FindingKind = "two-owners"
	FindingForeignLock       FindingKind = "lock-held-by-other"
	FindingNotStored         FindingKind = "offset-not-stored"
	FindingStalled           FindingKind = "stalled"
)

// QueueReport is one queue of a diagnosed group.
type QueueReport struct {
	Queue
	// Stored is null if there is no offset.
	Stored     *int64  `json:"stored"`
	Owners     []Owner `json:"owners"`
	LockHolder string  `json:"lockHolder,omitempty"`
}

// Owner is a client that consumes a queue, with the offset that it holds in memory.
type Owner struct {
	ClientID string `json:"clientId"`
	Offset   *int64 `json:"offset"`
}
