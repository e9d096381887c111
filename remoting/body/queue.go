package body

// MessageQueue names one queue of a topic. It is the usual object key in a body.
type MessageQueue struct {
	BrokerName string `json:"brokerName"`
	QueueID    int32  `json:"queueId"`
	Topic      string `json:"topic"`
}
