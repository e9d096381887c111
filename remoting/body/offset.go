package body

// QueueOffsets maps queues to the next offset to consume.
type QueueOffsets map[MessageQueue]int64

// OffsetTable is the reply of GET_ALL_CONSUMER_OFFSET, and a broker's consumerOffset.json. Its
// keys are topic@group.
type OffsetTable struct {
	Offsets map[string]map[int32]int64 `json:"offsetTable"`
}

// ResetOffsets is the request of RESET_CONSUMER_CLIENT_OFFSET and the reply of INVOKE_BROKER_TO_RESET_OFFSET.
type ResetOffsets struct {
	Offsets QueueOffsets `json:"offsetTable"`
}

// ResetOffsetList is ResetOffsets as C++ clients read it.
type ResetOffsetList struct {
	Offsets []QueueWithOffset `json:"offsetTable"`
}

// QueueWithOffset is one element of a ResetOffsetList.
type QueueWithOffset struct {
	MessageQueue
	Offset int64 `json:"offset"`
}

// ConsumerStatus is the reply of GET_CONSUMER_STATUS_FROM_CLIENT, which fills Queues, and of
// INVOKE_BROKER_TO_GET_CONSUMER_STATUS, which fills Clients.
type ConsumerStatus struct {
	Clients map[string]QueueOffsets `json:"consumerTable"`
	Queues  QueueOffsets            `json:"messageQueueTable"`
}

// TopicStats is the reply of GET_TOPIC_STATS_INFO.
type TopicStats struct {
	Queues map[MessageQueue]QueueRange `json:"offsetTable"`
	PutTPS float64                     `json:"topicPutTps"`
}

// QueueRange is the span of offsets that a queue holds.
type QueueRange struct {
	UpdatedMillis int64 `json:"lastUpdateTimestamp"`
	Max           int64 `json:"maxOffset"`
	Min           int64 `json:"minOffset"`
}

// TimeSpans is the reply of QUERY_CONSUME_TIME_SPAN.
type TimeSpans struct {
	Queues []TimeSpan `json:"consumeTimeSpanSet"`
}

// TimeSpan has the store times of a queue's oldest and newest message, and of the last that a
// group consumed. Each is -1 where there is no such message.
type TimeSpan struct {
	ConsumedMillis int64 `json:"consumeTimeStamp"`
	// DelayMillis is the age of the group's next message.
	DelayMillis  int64        `json:"delayTime"`
	NewestMillis int64        `json:"maxTimeStamp"`
	Queue        MessageQueue `json:"messageQueue"`
	OldestMillis int64        `json:"minTimeStamp"`
}

// ConsumeStats is the reply of GET_CONSUME_STATS.
type ConsumeStats struct {
	TPS    float64                   `json:"consumeTps"`
	Queues map[MessageQueue]Progress `json:"offsetTable"`
}

// Progress is a group's place in a queue beside the queue's end.
type Progress struct {
	End        int64 `json:"brokerOffset"`
	Consumed   int64 `json:"consumerOffset"`
	LastMillis int64 `json:"lastTimestamp"`
	Pulled     int64 `json:"pullOffset"`
}

// BrokerConsumeStats is the reply of GET_BROKER_CONSUME_STATS.
type BrokerConsumeStats struct {
	BrokerAddress string                      `json:"brokerAddr"`
	Groups        []map[string][]ConsumeStats `json:"consumeStatsList"`
	TotalDiff     int64                       `json:"totalDiff"`
	TotalInFlight int64                       `json:"totalInflightDiff"`
}
