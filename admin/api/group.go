package api

// Groups lists the groups that have a configuration, offsets or members.
type Groups struct {
	Groups []GroupSummary `json:"groups"`
	// UnreachableNodes did not answer, so their members may be missing or gone.
	UnreachableNodes []string `json:"unreachableNodes,omitempty"`
	// UncountedBrokers are down, on hold or not yet read, so the lag on them is unknown.
	UncountedBrokers []string `json:"uncountedBrokers,omitempty"`
}

// GroupSummary is one line of Groups.
type GroupSummary struct {
	Name    string `json:"name"`
	Members int    `json:"members"`
	// Topics are those on which the group has offsets.
	Topics []string `json:"topics"`
	Pause  *Pause   `json:"paused,omitempty"`
	// LiteTopic is the parent of the lite topics that it reads. Their offsets and lag are not known.
	LiteTopic string `json:"liteTopic,omitempty"`
	Backlog
}

// Backlog is how far a group is behind on attached brokers. What is unknown is absent.
type Backlog struct {
	// Lag counts the messages that wait, and LagSeconds is the age of the oldest.
	Lag        *int64   `json:"lag,omitempty"`
	LagSeconds *float64 `json:"lagSeconds,omitempty"`
	// These stand in their place while only some of the queues are known.
	LagAtLeast        *int64   `json:"lagAtLeast,omitempty"`
	LagSecondsAtLeast *float64 `json:"lagSecondsAtLeast,omitempty"`
	// The rates are in messages a second, over about a minute. CatchUpSeconds is absent if the
	// group never catches up at those.
	ArrivalRate    *float64 `json:"arrivalRate,omitempty"`
	ConsumeRate    *float64 `json:"consumeRate,omitempty"`
	CatchUpSeconds *float64 `json:"catchUpSeconds,omitempty"`
	// Retries are the part of Lag that is on the retry topics. DeadLetters have yet to be redriven.
	Retries     *int64 `json:"retries,omitempty"`
	DeadLetters *int64 `json:"deadLetters,omitempty"`
	// ExpiresInSeconds is how long the oldest unread message is sure to be kept.
	ExpiresInSeconds *float64 `json:"expiresInSeconds,omitempty"`
	Warnings         []string `json:"warnings,omitempty"`
}

// Group is a group's members and stored offsets.
type Group struct {
	Name             string        `json:"name"`
	Members          []Member      `json:"members"`
	Offsets          []QueueOffset `json:"offsets"`
	UnreachableNodes []string      `json:"unreachableNodes,omitempty"`

	Settings  []StoredConfig `json:"settings,omitempty"`
	Pause     *Pause         `json:"paused,omitempty"`
	LiteTopic string         `json:"liteTopic,omitempty"`
	// The rest is known only of attached brokers.
	Backlog
	Progress []Progress  `json:"progress,omitempty"`
	Owners   []Ownership `json:"authors,omitempty"`
	// Pending and Losses are where the brokers do not hold these offsets.
	Pending []Delivery `json:"pending,omitempty"`
	Losses  int        `json:"losses,omitempty"`
	// UnreachableBrokers did not answer, so their direct members may be missing.
	UnreachableBrokers []string `json:"unreachableBrokers,omitempty"`
	UnreachableProxies []string `json:"unreachableProxies,omitempty"`
}

// Progress is a group's offset beside its queue's end, as last read from the broker.
type Progress struct {
	QueueOffset
	End int64 `json:"end"`
	Lag int64 `json:"lag"`
	// LagSeconds is the age of the next message, by the broker's clock. It is absent if unknown.
	LagSeconds *float64 `json:"lagSeconds,omitempty"`
	// NoOffset means that the group has none here, and that Offset is the queue's start.
	NoOffset  bool `json:"noOffset,omitempty"`
	BeyondEnd bool `json:"beyondEnd,omitempty"`
	// Expired counts the messages that the broker deleted before the group had got them.
	Expired int64 `json:"expired,omitempty"`
	// Stale means that the broker is down or on hold, so that the figures may be old.
	Stale bool `json:"stale,omitempty"`
}

// Ownership says who keeps a group's offsets on one broker name.
type Ownership struct {
	Broker string `json:"broker"`
	// Owner is gantry while all members are relayed, otherwise broker. It is pop for
	// POP and gRPC groups, whose offsets Gantry moves only when it is told to.
	Owner string `json:"author"`
}

// Member is one client of a group.
type Member struct {
	ClientID string `json:"clientId"`
	Address  string `json:"address"`
	Language string `json:"language"`
	// Nodes hold its connections. There are none during its grace period.
	Nodes  []string `json:"nodes"`
	Topics []string `json:"topics"`
	// Direct means that it is connected to the brokers themselves, and to no node.
	Direct bool `json:"direct,omitempty"`
	// Proxy is one that lists it. Such a member counts as direct.
	Proxy string `json:"proxy,omitempty"`
}

// Queue names a queue.
type Queue struct {
	Broker string `json:"broker"`
	Topic  string `json:"topic"`
	ID     int32  `json:"queue"`
}

// QueueOffset is the next offset to consume from a queue.
type QueueOffset struct {
	Queue
	Offset int64 `json:"offset"`
}

// ConsumerStatus is what a group's clients say of their own offsets.
type ConsumerStatus struct {
	Group            string         `json:"group"`
	Clients          []ClientStatus `json:"clients"`
	Missed           []MissedClient `json:"missed"`
	UnreachableNodes []string       `json:"unreachableNodes,omitempty"`
	// UnreachableBrokers did not answer, so their direct members may be missing.
	UnreachableBrokers []string `json:"unreachableBrokers,omitempty"`
	UnreachableProxies []string `json:"unreachableProxies,omitempty"`
}

// ClientStatus is one client's answer.
type ClientStatus struct {
	ClientID string `json:"clientId"`
	// Node asked the client. It is blank if a broker did.
	Node    string        `json:"node"`
	Offsets []QueueOffset `json:"offsets"`
	// Proxy is given for a gRPC client, which holds no offsets.
	Proxy string `json:"proxy,omitempty"`
}

// MissedClient is a member that gave no usable answer.
type MissedClient struct {
	ClientID string `json:"clientId"`
	Reason   string `json:"reason"`
}
