package api

import "time"

// DeadLetterGroups lists, by name, the groups that have dead letters.
type DeadLetterGroups struct {
	Groups []DeadLetterCount `json:"groups"`
	// UncountedBrokers are down or not yet read, so their dead letters are unknown.
	UncountedBrokers []string `json:"uncountedBrokers,omitempty"`
}

// DeadLetterCount counts one group's. The counts are absent while one of its brokers is down.
type DeadLetterCount struct {
	Group string `json:"group"`
	// Held are all that the brokers have, and Waiting those that have not been redriven.
	Held    *int64 `json:"held,omitempty"`
	Waiting *int64 `json:"waiting,omitempty"`
}

// LetterFilter selects dead letters. What is left out selects all.
type LetterFilter struct {
	// The times are those at which a message became a dead letter. Each may be given either way.
	Since          time.Time `json:"since,omitzero"`
	Until          time.Time `json:"until,omitzero"`
	SinceAgoMillis *int64    `json:"sinceAgoMillis,omitempty"`
	UntilAgoMillis *int64    `json:"untilAgoMillis,omitempty"`
	// Topic is the one to which the message was first sent.
	Topic string `json:"topic,omitempty"`
	// Key is one of its keys, or its id.
	Key string `json:"key,omitempty"`
}

// DeadLetters lists one group's, oldest first.
type DeadLetters struct {
	DeadLetterCount
	Letters []DeadLetter `json:"letters"`
	// More means that later ones match too.
	More bool `json:"more"`
	// Missed says which brokers' letters could not be read.
	Missed []BrokerNote `json:"missed,omitempty"`
}

// DeadLetter is one message of a group's dead-letter topic.
type DeadLetter struct {
	Envelope
	Redriven bool `json:"redriven"`
}

// RedriveRequest starts a job that sends a group's dead letters to it again.
type RedriveRequest struct {
	ChangeOptions
	Group  string `json:"group"`
	Broker string `json:"broker,omitempty"`
	LetterFilter
	// Rate is in messages a second, and by default 100.
	Rate int32 `json:"rate,omitempty"`
	// Again also sends those that have been redriven before.
	Again bool `json:"again,omitempty"`
	// Force vouches that an offline group has push consumers, although it has never read its retry topic.
	Force bool `json:"force,omitempty"`
}
