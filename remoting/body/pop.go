package body

// BatchAcks is the request of BATCH_ACK_MESSAGE.
type BatchAcks struct {
	Broker string     `json:"brokerName"`
	Acks   []BatchAck `json:"acks"`
}

// BatchAck acknowledges some messages of one delivery.
type BatchAck struct {
	Group string `json:"c"`
	Topic string `json:"t"`
	// Retry says which of the topic's retry topics they are from, if any.
	Retry           string `json:"r"`
	StartOffset     int64  `json:"so"`
	Queue           int32  `json:"q"`
	ReviveQueue     int32  `json:"rq"`
	PopMillis       int64  `json:"pt"`
	InvisibleMillis int64  `json:"it"`
	// Bits is Base64, and has one set for each message from StartOffset on.
	Bits string `json:"b"`
}

// AssignmentQuery is the request of QUERY_ASSIGNMENT.
type AssignmentQuery struct {
	Topic        string `json:"topic"`
	Group        string `json:"consumerGroup"`
	ClientID     string `json:"clientId"`
	Strategy     string `json:"strategyName"`
	MessageModel string `json:"messageModel"`
}

// LiteSubscriptions is the request of LITE_SUBSCRIPTION_CTL.
type LiteSubscriptions struct {
	Subscriptions []LiteSubscription `json:"subscriptionSet"`
}

// LiteSubscription changes which lite topics of one parent a client reads.
type LiteSubscription struct {
	Action     string     `json:"action"`
	ClientID   string     `json:"clientId"`
	Group      string     `json:"group"`
	Topic      string     `json:"topic"`
	LiteTopics []string   `json:"liteTopicSet"`
	From       *LiteStart `json:"offsetOption,omitempty"`
	Version    int64      `json:"version"`
}

// LiteStart is where a new subscription starts.
type LiteStart struct {
	Type  string `json:"type"`
	Value int64  `json:"value"`
}
