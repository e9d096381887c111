// Package history declares the record of one schedule: what clients, operators and brokers
// saw. Package play writes it, and package verdict reads nothing else.
package history

import (
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/schedule"
)

// Queue names a queue.
type Queue = client.Queue

// History lists everything in the order of time, but Changes in the order of Gantry's log.
type History struct {
	// Faults is set only for a schedule of handovers.
	Faults schedule.Faults
	// Topics existed before Gantry started.
	Topics        []string
	Groups        []Group
	Changes       []Change
	MasterChanges []MasterChange
	Outages       []Outage
	BrokerFaults  []BrokerFault
	// ClockSetbacks are when a running master's clock was set back.
	ClockSetbacks []BrokerFault
	Pairs         []Pair
	Checks        []Check
	Writes        []Write
	// Sent says when each message number was drawn, which is before any broker stored it.
	Sent map[int64]time.Time
	// Final is what the last masters hold, in the topics that they have.
	Final []client.Message
	// Notes are for people: the steps, and what Gantry recorded on its own.
	Notes []Note
}

// Span is a stretch of time.
type Span struct{ From, To time.Time }

// Overlaps reports whether two spans share a moment.
func (s Span) Overlaps(other Span) bool { return !s.From.After(other.To) && !other.From.After(s.To) }

// Group is a consumer group, which has one member at a time.
type Group struct {
	Name, Topic           string
	Relayed, Broadcasting bool
	Online                []Span
	Events                []client.Event
}

// Pair is two groups, of which one hands over to the other.
type Pair struct {
	schedule.Pair
	// Events go by group.
	Events map[string][]client.Event
	// Running is the one to which the last handover went, and Enabled those that some master lets consume at the end.
	Running string
	Enabled []string
	// HandedOver and RolledBack count its jobs.
	HandedOver, RolledBack int
	// Abandoned means that a cancel came after the handover, and so stopped the forwarding of retries.
	Abandoned bool
}

// ChangeKind is what an operator asked for.
type ChangeKind string

// The kinds of change.
const (
	Reset  ChangeKind = "reset"
	Clone  ChangeKind = "clone"
	Undo   ChangeKind = "undo"
	Create ChangeKind = "create"
	Delete ChangeKind = "delete"
)

// Change is an operator's request that Gantry applied. Its span is that of the call.
type Change struct {
	Span
	ID   uint64
	Kind ChangeKind
	// Acknowledged is false if the operator got an error or no answer.
	Acknowledged bool
	// Source is the group that a clone copied.
	Source string
	Moves  []Move
	// Created and Deleted are topics.
	Created, Deleted []Topic
}

// Position names a group's offset on a queue.
type Position struct {
	Group string
	Queue Queue
}

// Move is an offset before and after a change. Either may be client.None.
type Move struct {
	Position
	Old, New int64
}

// Topic is a topic on a broker name.
type Topic struct{ Broker, Name string }

// MasterChange is a failover, or a restart of the master.
type MasterChange struct {
	At     time.Time
	Broker string
	// Truncations has the new end of each queue that lost messages.
	Truncations map[Queue]int64
}

// Outage is a time in which nodes may have been unable to reach a quorum.
type Outage struct {
	Span
	// Relays are those nodes' addresses.
	Relays []string
}

// BrokerFault lasts from when a master may lose or miss an offset, until Gantry has polled it in good health.
type BrokerFault struct {
	Span
	Broker string
}

// Check is one run of gantryctl drift that gave a report, with the truth on either side of it.
type Check struct {
	Span
	ExitCode      int
	Drift         api.Drift
	Before, After Masters
	// Settled means that no fault was in effect, and the leader had since polled every broker name.
	Settled bool
}

// Masters is what the masters hold at one moment.
type Masters struct {
	Offsets map[Position]int64
	// Topics has the lowest message number in each topic, or 0 for an empty one.
	Topics map[Topic]int64
	Groups []string
}

// Write is a request by which Gantry, on its own account, changes a broker or a name server.
type Write struct {
	At   time.Time
	Code remoting.Code
	// Server is an address. Queue.BrokerName is blank for a name server.
	Server           string
	Master, Accepted bool
	// Raised is set for a commit above the offset that the server had, if any.
	Raised bool
	// Position is filled in as far as the request names it.
	Position
	// Offset is client.None in a request that has none.
	Offset int64
}

// Note is a line of text in its place in time.
type Note struct {
	At   time.Time
	Text string
}
