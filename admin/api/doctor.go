package api

// Diagnosis is what is wrong with a group, and the facts behind it.
type Diagnosis struct {
	Group string `json:"group"`
	// Findings is empty for a healthy group.
	Findings []Finding     `json:"findings"`
	Queues   []QueueReport `json:"queues"`
}

// Checkup is the doctor's verdict on all groups.
type Checkup struct {
	Examined int `json:"examined"`
	// Findings concern every group.
	Findings []Finding `json:"findings"`
	// Groups are those with findings of their own, by name. Their queues are not listed.
	Groups []Diagnosis `json:"groups"`
}

// Finding is one fault and what to do about it.
type Finding struct {
	Kind    FindingKind `json:"kind"`
	Message string      `json:"message"`
	Advice  string      `json:"advice"`
	// Blocked is given for that kind.
	Blocked *Blockage `json:"blocked,omitempty"`
}

// Blockage is a message that a queue does not get past.
type Blockage struct {
	QueueOffset
	// ClientID and MessageID are absent if they could not be found out.
	ClientID  string `json:"clientId,omitempty"`
	MessageID string `json:"messageId,omitempty"`
	// Seconds is how long that has lasted, at least.
	Seconds int64 `json:"seconds"`
}

// FindingKind classifies a Finding.
type FindingKind string

// The kinds of finding.
const (
	FindingUnreachableNode   FindingKind = "unreachable-node"
	FindingUnreachableBroker FindingKind = "unreachable-broker"
	FindingUnreachableProxy  FindingKind = "unreachable-proxy"
	FindingPaused            FindingKind = "paused"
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
	FindingBlocked           FindingKind = "blocked"
	FindingBeyondEnd         FindingKind = "offset-beyond-end"
	FindingUnreadableQueue   FindingKind = "unreadable-queue"
	FindingExpiring          FindingKind = "expiring"
	FindingDeadLetters       FindingKind = "dead-letters-growing"
	FindingSettings          FindingKind = "different-settings"
	// FindingCannotTell is no fault, but something that could not be seen.
	FindingCannotTell FindingKind = "cannot-tell"
)

// QueueReport is one queue of a diagnosed group.
type QueueReport struct {
	Queue
	// Stored is null if there is no offset.
	Stored     *int64  `json:"stored"`
	Owners     []Owner `json:"owners"`
	LockHolder string  `json:"lockHolder,omitempty"`
	// These are as in Progress, and absent where they are unknown.
	End        *int64   `json:"end,omitempty"`
	Lag        *int64   `json:"lag,omitempty"`
	LagSeconds *float64 `json:"lagSeconds,omitempty"`
}

// Owner is a client that consumes a queue, with the offset that it holds in memory.
type Owner struct {
	ClientID string `json:"clientId"`
	Offset   *int64 `json:"offset"`
}
