package api

import (
	"encoding/json"
	"time"
)

// Words in the replies on brokers that both ends of the API act on.
const (
	TypeOffsets      = "offsets"
	RoleSlave        = "slave"
	StateUnconfirmed = "unconfirmed"
)

// Brokers lists the real brokers to which the cluster is attached.
type Brokers struct {
	// Mode is standalone, read-only or managed.
	Mode    Mode       `json:"mode"`
	Brokers []Broker   `json:"brokers"`
	Pending []Delivery `json:"pending"`
	// Problem says why the name servers are of no help.
	Problem string `json:"problem,omitempty"`
}

// ForgetRequest drops a broker name that has been retired.
type ForgetRequest struct {
	ChangeOptions
	Broker string `json:"broker"`
}

// AddBrokerRequest gives a broker name the topics and groups of another.
type AddBrokerRequest struct {
	ChangeOptions
	Broker string `json:"broker"`
	Like   string `json:"like"`
	// RemapKeys consents to an ordered topic's keys going to other queues.
	RemapKeys bool `json:"remapKeys,omitempty"`
}

// DrainBrokerRequest starts a job that ends once a broker name is safe to stop.
type DrainBrokerRequest struct {
	ChangeOptions
	Broker    string `json:"broker"`
	RemapKeys bool   `json:"remapKeys,omitempty"`
	// Force goes ahead though some topic can be written nowhere else.
	Force            bool `json:"force,omitempty"`
	LeaveDeadLetters bool `json:"leaveDeadLetters,omitempty"`
	// QuietMillis is how long it waits for producers to drop their old routes, by default 35 s.
	QuietMillis *int64 `json:"quietMillis,omitempty"`
}

// Mode is how a node stands to real brokers.
type Mode string

// The modes.
const (
	ModeStandalone Mode = "standalone"
	ModeReadOnly   Mode = "read-only"
	ModeManaged    Mode = "managed"
)

// Broker is one broker name.
type Broker struct {
	Name    string   `json:"name"`
	Cluster string   `json:"cluster"`
	Master  string   `json:"master"`
	Slaves  []string `json:"slaves"`
	// Slot is the broker's place in --relay-ports, from 0. Its VIP channel has the place two below.
	Slot int `json:"slot"`
	// Relays are the addresses that routes give in its place, by broker id.
	Relays []string `json:"relays"`
	// LastPoll is when the leader last read its tables, and Problem why it cannot now.
	LastPoll time.Time `json:"lastLook,omitzero"`
	Problem  string    `json:"problem,omitempty"`
	// Warning names the slaves that the leader cannot read.
	Warning string `json:"warning,omitempty"`
	// Note says that it has no topics, or how far its addition or drain has come.
	Note string `json:"note,omitempty"`
	// Held says why Gantry neither writes to it nor adopts from it.
	Held string `json:"held,omitempty"`
	// Pending counts undelivered changes, and Losses the records that it has lost.
	Pending int `json:"pending"`
	Losses  int `json:"losses"`
}

// Subject is a topic, a group, or a group's offsets on a topic.
type Subject struct {
	Broker string `json:"broker"`
	// Type is topic, group or offsets.
	Type  string `json:"type"`
	Topic string `json:"topic,omitempty"`
	Group string `json:"group,omitempty"`
}

// Delivery is a part of a change that has yet to reach its broker.
type Delivery struct {
	Subject
	Change uint64 `json:"change"`
	Delete bool   `json:"delete,omitempty"`
	// State is waiting, sent, or unconfirmed: it may have arrived, and is not safe to repeat.
	State   string `json:"state"`
	Problem string `json:"problem,omitempty"`
}

// Drift is where brokers differ from Gantry.
type Drift struct {
	// InSync means that every master was read, and none is on hold, differs or awaits a
	// change. Slaves copy from their master on a timer, so they do not count.
	InSync bool `json:"inSync"`
	// Differences lists at most MaxListed of Total, masters first.
	Differences []Difference `json:"differences"`
	Total       int          `json:"total"`
	Pending     []Delivery   `json:"pending"`
	Held        []BrokerNote `json:"held"`
	Unreachable []BrokerNote `json:"unreachable"`
	// Disagreements are between broker names. They may be meant, so they do not count for InSync.
	Disagreements []Disagreement `json:"disagreements,omitempty"`
}

// BrokerNote says something of a broker name, or of its replica at Address.
type BrokerNote struct {
	Broker  string `json:"broker"`
	Address string `json:"address,omitempty"`
	Reason  string `json:"reason"`
}

// Difference is one record, or one queue's offset, on one replica.
type Difference struct {
	Subject
	Queue   *int32 `json:"queue,omitempty"`
	Address string `json:"address"`
	// Role is master or slave.
	Role string `json:"role"`
	// Kind is what the replica's value is: missing, extra, different, behind, ahead or undeleted.
	Kind string `json:"kind"`
	// Gantry and Replica are the two values: a number, a config, or null for none.
	Gantry  json.RawMessage `json:"gantry"`
	Replica json.RawMessage `json:"replica"`
	// Loss means that the master came back like this after a restart or a failover.
	Loss bool   `json:"loss,omitempty"`
	Note string `json:"note,omitempty"`
}

// DriftRequest settles drift. Blank names select all.
type DriftRequest struct {
	ChangeOptions
	Broker string `json:"broker,omitempty"`
	Group  string `json:"group,omitempty"`
	Topic  string `json:"topic,omitempty"`
	// Rewind makes a repair also move back the offsets in which a broker on hold is ahead.
	// Otherwise Gantry takes those.
	Rewind bool `json:"rewind,omitempty"`
}
