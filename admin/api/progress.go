package api

import "time"

// Timeline is where a group stood in the past, as one node's checkpoints have it.
type Timeline struct {
	Group string `json:"group"`
	Node  string `json:"node"`
	// Until is the node's present time.
	Until time.Time `json:"until"`
	// Points are oldest first. The first may lie before the span, at whose start it still held.
	Points []TimelinePoint `json:"points"`
	// Masters are the restarts and failovers of the group's broker names, oldest first.
	Masters []MasterChange `json:"masters,omitempty"`
}

// TimelinePoint is a group at one checkpoint.
type TimelinePoint struct {
	Time time.Time `json:"time"`
	// Queues counts those that had an offset.
	Queues int `json:"queues"`
	// Position is the sum of their offsets in decimal, since it may exceed 64 bits.
	Position string `json:"position"`
	// These are as in Backlog, but the age is right only to the time between two checkpoints.
	Lag               *int64   `json:"lag,omitempty"`
	LagSeconds        *float64 `json:"lagSeconds,omitempty"`
	LagSecondsAtLeast *float64 `json:"lagSecondsAtLeast,omitempty"`
}

// MasterChange is a restart if its addresses are the same, and otherwise a failover.
type MasterChange struct {
	// Time is that of the first checkpoint after it, or the present.
	Time   time.Time `json:"time"`
	Broker string    `json:"broker"`
	From   string    `json:"from"`
	To     string    `json:"to"`
}
