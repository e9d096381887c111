// Package body declares the bodies of RocketMQ's requests and replies, under
// the names that RocketMQ gives their properties.
package body

// Heartbeat is the request of HEART_BEAT.
type Heartbeat struct {
	ClientID  string     `json:"clientID"`
	Consumers []Consumer `json:"consumerDataSet"`
	Producers []Producer `json:"producerDataSet"`
}

// Consumer is one group that a client consumes in.
type Consumer struct {
	Group string `json:"groupName"`
	ConsumeMode
	Subscriptions []Subscription `json:"subscriptionDataSet"`
}

// ConsumeMode is how a client consumes, in the words that it sent.
type ConsumeMode struct {
	ConsumeType  string `json:"consumeType"`
	MessageModel string `json:"messageModel"`
	FromWhere    string `json:"consumeFromWhere"`
}

// Broadcasting is the MessageModel of a group whose members each read every queue.
const Broadcasting = "BROADCASTING"

// Pulling is the ConsumeType of pull and lite-pull consumers.
const Pulling = "CONSUME_ACTIVELY"

// Producer is one group that a client sends in.
type Producer struct {
	Group string `json:"groupName"`
}

// Subscription is a consumer's interest in a topic.
type Subscription struct {
	ClassFilter    bool     `json:"classFilterMode"`
	TagHashes      []int64  `json:"codeSet"`
	ExpressionType string   `json:"expressionType"`
	Expression     string   `json:"subString"`
	Version        int64    `json:"subVersion"`
	Tags           []string `json:"tagsSet"`
	Topic          string   `json:"topic"`
}

// FilterCheck is the request of CHECK_CLIENT_CONFIG.
type FilterCheck struct {
	ClientID     string       `json:"clientId"`
	Group        string       `json:"group"`
	Subscription Subscription `json:"subscriptionData"`
}

// ConsumerList is the reply of GET_CONSUMER_LIST_BY_GROUP.
type ConsumerList struct {
	ClientIDs []string `json:"consumerIdList"`
}

// Connection is one client in the replies of GET_CONSUMER_CONNECTION_LIST and GET_PRODUCER_CONNECTION_LIST.
type Connection struct {
	Address  string `json:"clientAddr"`
	ClientID string `json:"clientId"`
	Language string `json:"language"`
	Version  int32  `json:"version"`
}

// ConsumerConnections is the reply of GET_CONSUMER_CONNECTION_LIST.
type ConsumerConnections struct {
	Connections []Connection `json:"connectionSet"`
	ConsumeMode
	Subscriptions map[string]Subscription `json:"subscriptionTable"`
}

// ProducerConnections is the reply of GET_PRODUCER_CONNECTION_LIST.
type ProducerConnections struct {
	Connections []Connection `json:"connectionSet"`
}

// LockRequest is the request of LOCK_BATCH_MQ and UNLOCK_BATCH_MQ.
type LockRequest struct {
	ClientID string         `json:"clientId"`
	Group    string         `json:"consumerGroup"`
	Queues   []MessageQueue `json:"mqSet"`
}

// LockReply is the reply of LOCK_BATCH_MQ.
type LockReply struct {
	Granted []MessageQueue `json:"lockOKMQSet"`
}

// GroupList is the reply of QUERY_TOPIC_CONSUME_BY_WHO.
type GroupList struct {
	Groups []string `json:"groupList"`
}

// RunningInfo is the part of a client's reply to GET_CONSUMER_RUNNING_INFO that says what it consumes.
type RunningInfo struct {
	Properties struct {
		StartMillis string `json:"PROP_CONSUMER_START_TIMESTAMP"`
		Orderly     string `json:"PROP_CONSUMEORDERLY,omitempty"`
	} `json:"properties"`
	Queues map[MessageQueue]QueueInfo `json:"mqTable"`
}

// QueueInfo is a client's state for one queue.
type QueueInfo struct {
	Offset int64 `json:"commitOffset"`
	// Buffered counts the messages that have been fetched and not finished. An orderly consumer
	// counts those in its listener as Working instead.
	Buffered    int64 `json:"cachedMsgCount"`
	BufferedMin int64 `json:"cachedMsgMinOffset"`
	BufferedMax int64 `json:"cachedMsgMaxOffset"`
	Working     int64 `json:"transactionMsgCount"`
	WorkingMin  int64 `json:"transactionMsgMinOffset"`
	// Locked means that the broker has granted the client the queue's lock.
	Locked            bool  `json:"locked"`
	LastPullMillis    int64 `json:"lastPullTimestamp"`
	LastConsumeMillis int64 `json:"lastConsumeTimestamp"`
	DroppedInJava     bool  `json:"droped"`
	DroppedInGo       bool  `json:"dropped"`
}

// Dropped reports whether the client is letting go of the queue.
func (q QueueInfo) Dropped() bool { return q.DroppedInJava || q.DroppedInGo }
