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
}

// TimelinePoint is a group at one checkpoint.
type TimelinePoint struct {
	Time time.Time `json:"time"`
	// Queues counts those that had an offset.
	Queues int `json:"queues"`
	// Position is the sum of their offsets in decimal, since it may exceed 64 bits.
	Position string `json:"position"`
}
