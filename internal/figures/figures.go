// Package figures holds what admin works out for internal/metrics, so that these types
// stay out of admin's promise to other programs.
package figures

import "time"

// Cluster is what all nodes share, at one log index.
type Cluster struct {
	Attached, NameServersUp bool
	Brokers                 []Broker
	// Ends are the topics' queue ends, on the brokers whose master was read lately.
	Ends   []Sum
	Groups []Group
}

// Broker is one attached broker name.
type Broker struct {
	Name, Cluster string
	// Up means nothing until this leader has Tried to read the master.
	Tried, Up bool
	// LastPoll is this leader's last that succeeded, if any has.
	LastPoll time.Time
	Held     bool

	Pending, Unconfirmed, Losses int
}

// Group is one consumer group, online or not.
type Group struct {
	Name    string
	Members int
	Offsets []Sum
	// Lag goes by topic, and lacks those for which it is not known.
	Lag map[string]float64
}

// Sum adds up the queues of one topic on one broker name.
type Sum struct {
	Cluster, Broker, Topic string
	Value                  float64
}
