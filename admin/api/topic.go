package api

// Topic is a topic on one broker name.
type Topic struct {
	Name        string            `json:"name"`
	Broker      string            `json:"broker"`
	ReadQueues  int32             `json:"readQueues"`
	WriteQueues int32             `json:"writeQueues"`
	Perm        int32             `json:"perm"`
	Order       bool              `json:"order"`
	Attributes  map[string]string `json:"attributes,omitempty"`
	// Pending is set only for a new topic, which is created on every broker name.
	Pending []Delivery `json:"pending,omitempty"`
}

// Topics lists topics by name.
type Topics struct {
	Topics []Topic `json:"topics"`
}

// NewTopic asks for a topic that does not exist yet.
type NewTopic struct {
	Name       string            `json:"name"`
	Queues     int32             `json:"queues"`
	Order      bool              `json:"order,omitempty"`
	Attributes map[string]string `json:"attributes,omitempty"`
}

// DeletedTopic confirms a deletion.
type DeletedTopic struct {
	Name string `json:"name"`
	// Change is the id under which the deletion can be undone.
	Change uint64 `json:"change"`
	// Pending lists the attached brokers that still have the topic.
	Pending []Delivery `json:"pending,omitempty"`
}
