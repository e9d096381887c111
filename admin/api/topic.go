package api

import "time"

// Topic is a topic on one broker name.
type Topic struct {
	Name        string            `json:"name"`
	Broker      string            `json:"broker"`
	ReadQueues  int32             `json:"readQueues"`
	WriteQueues int32             `json:"writeQueues"`
	Perm        int32             `json:"perm"`
	Order       bool              `json:"order"`
	FilterType  string            `json:"filterType,omitempty"`
	SysFlag     int32             `json:"sysFlag,omitempty"`
	Attributes  map[string]string `json:"attributes,omitempty"`
	// Groups counts those that have offsets on it there.
	Groups int `json:"groupCount"`
	// Messages are those that an attached broker holds, and LastMessage is when it stored the newest.
	Messages    *int64    `json:"messages,omitempty"`
	LastMessage time.Time `json:"lastMessage,omitzero"`
}

// Topics lists topics by name, once for each broker name.
type Topics struct {
	Topics []Topic `json:"topics"`
}

// TopicDescription is one topic on every broker name.
type TopicDescription struct {
	Name    string        `json:"name"`
	Brokers []Topic       `json:"brokers"`
	Queues  []QueueRange  `json:"queues"`
	Groups  []TopicReader `json:"groups"`
	// Differences are the settings on which its broker names disagree.
	Differences []Disagreement `json:"differences,omitempty"`
	// Jobs are the shrinks that are under way.
	Jobs    []Job      `json:"jobs,omitempty"`
	Pending []Delivery `json:"pending,omitempty"`
}

// QueueRange is what a queue of an attached broker holds.
type QueueRange struct {
	Queue
	Start       int64     `json:"start"`
	End         int64     `json:"end"`
	Written     bool      `json:"written"`
	LastMessage time.Time `json:"lastMessage,omitzero"`
}

// TopicReader is a group that has offsets on a topic. Lag is on that topic alone.
type TopicReader struct {
	Name    string `json:"name"`
	Members int    `json:"members"`
	Lag     *int64 `json:"lag,omitempty"`
}

// Disagreement is a setting of a topic or a group that is not the same on all the broker names that have it.
type Disagreement struct {
	Type    string `json:"type"`
	Name    string `json:"name"`
	Setting string `json:"setting"`
	// Values go by broker name, as JSON.
	Values map[string]string `json:"values"`
}

// TopicSettings are those to change. The rest stay, or in a new topic are the defaults.
type TopicSettings struct {
	// Queues stands for both counts, unless they are given.
	Queues      *int32  `json:"queues,omitempty"`
	ReadQueues  *int32  `json:"readQueues,omitempty"`
	WriteQueues *int32  `json:"writeQueues,omitempty"`
	Perm        *int32  `json:"perm,omitempty"`
	Order       *bool   `json:"order,omitempty"`
	FilterType  *string `json:"filterType,omitempty"`
	SysFlag     *int32  `json:"sysFlag,omitempty"`
	// Attributes are set. A key that begins with a minus sign is removed.
	Attributes map[string]string `json:"attributes,omitempty"`
}

// DefaultQueues is how many a new topic gets on each broker name, as with mqadmin.
const DefaultQueues = 8

// NewTopic asks for a topic that does not exist yet: on one broker name, or by default on all.
type NewTopic struct {
	ChangeOptions
	Name   string `json:"name"`
	Broker string `json:"broker,omitempty"`
	TopicSettings
	RemapKeys bool `json:"remapKeys,omitempty"`
}

// CreatedTopic is a new topic, whose Broker lists its broker names, with the change or its plan.
type CreatedTopic struct {
	Topic
	Change
}

// TopicUpdate changes a topic on one broker name, or by default on all that have it.
type TopicUpdate struct {
	ChangeOptions
	Name   string `json:"name"`
	Broker string `json:"broker,omitempty"`
	TopicSettings
	// RemapKeys consents to an ordered topic's keys going to other queues.
	RemapKeys bool `json:"remapKeys,omitempty"`
	// QuietMillis is how long a shrink waits for producers to drop their old routes, by default 35 s.
	QuietMillis *int64 `json:"quietMillis,omitempty"`
}

// DeletedTopic is a deletion, or its plan.
type DeletedTopic struct {
	Name string `json:"name"`
	// ChangeID is the id under which the deletion can be undone.
	ChangeID uint64 `json:"change"`
	Change
}
