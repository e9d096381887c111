package api

import "time"

// MaxBodyBytes bounds a message's body once it is decompressed.
const MaxBodyBytes = 16 << 20

// Envelope is what identifies a stored message.
type Envelope struct {
	QueueOffset
	// MessageID is the one that the producer logged.
	MessageID string   `json:"messageId"`
	Keys      []string `json:"keys,omitempty"`
	Tags      string   `json:"tags,omitempty"`
	// OriginTopic is given for a retry or a dead letter.
	OriginTopic    string    `json:"originTopic,omitempty"`
	BornTime       time.Time `json:"bornTime"`
	StoreTime      time.Time `json:"storeTime"`
	ReconsumeTimes int32     `json:"reconsumeTimes"`
}

// Message is one that a broker holds.
type Message struct {
	Envelope
	// OffsetID names the broker and the place in its commit log.
	OffsetID   string            `json:"offsetId"`
	BornHost   string            `json:"bornHost"`
	StoreHost  string            `json:"storeHost"`
	Properties map[string]string `json:"properties"`
	// Compression is zlib, lz4 or zstd if the producer used one.
	Compression string `json:"compression,omitempty"`
	// Body is decompressed, unless BodyProblem says why it is as stored.
	Body        []byte `json:"body"`
	BodyProblem string `json:"bodyProblem,omitempty"`
}

// SkipRequest parks a group's next message in a queue, and moves the group past it.
type SkipRequest struct {
	ChangeOptions
	Group string `json:"group"`
	// Broker may be blank if only one has the topic.
	Broker string `json:"broker,omitempty"`
	Topic  string `json:"topic"`
	Queue  *int32 `json:"queue"`
	// Offset, if given, refuses the skip unless that is the next message.
	Offset *int64 `json:"offset,omitempty"`
}
