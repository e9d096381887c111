package api

import "encoding/json"

// GroupSettings are those to change, under RocketMQ's names. The rest stay, or in a new group are the defaults.
type GroupSettings struct {
	ConsumeEnable         *bool        `json:"consumeEnable,omitempty"`
	ConsumeFromMinEnable  *bool        `json:"consumeFromMinEnable,omitempty"`
	BroadcastEnable       *bool        `json:"consumeBroadcastEnable,omitempty"`
	Orderly               *bool        `json:"consumeMessageOrderly,omitempty"`
	RetryQueues           *int32       `json:"retryQueueNums,omitempty"`
	RetryMaxTimes         *int32       `json:"retryMaxTimes,omitempty"`
	BrokerID              *int64       `json:"brokerId,omitempty"`
	BrokerIDWhenSlow      *int64       `json:"whichBrokerWhenConsumeSlowly,omitempty"`
	NotifyMembersChanged  *bool        `json:"notifyConsumerIdsChangedEnable,omitempty"`
	SysFlag               *int32       `json:"groupSysFlag,omitempty"`
	ConsumeTimeoutMinutes *int32       `json:"consumeTimeoutMinute,omitempty"`
	RetryPolicy           *RetryPolicy `json:"retryPolicy,omitempty"`
	// Subscriptions replace those that are declared for the topics which they name. A blank Expression removes one.
	Subscriptions []Subscription `json:"subscriptions,omitempty"`
	// Attributes are set. A key that begins with a minus sign is removed.
	Attributes map[string]string `json:"attributes,omitempty"`
}

// RetryPolicy lists the waits after each failure, or with a Multiplier makes them grow. With neither it is the default.
type RetryPolicy struct {
	DelaysMillis  []int64 `json:"delaysMillis,omitempty"`
	InitialMillis int64   `json:"initialMillis,omitempty"`
	MaxMillis     int64   `json:"maxMillis,omitempty"`
	Multiplier    int64   `json:"multiplier,omitempty"`
}

// Subscription is one that is declared for a group.
type Subscription struct {
	Topic string `json:"topic"`
	// Type is TAG, the default, or SQL92.
	Type       string `json:"type,omitempty"`
	Expression string `json:"expression,omitempty"`
}

// GroupRequest creates or changes a group on one broker name. By default a new one goes on all, and a change to all that have it.
type GroupRequest struct {
	ChangeOptions
	Group  string `json:"group"`
	Broker string `json:"broker,omitempty"`
	GroupSettings
}

// GroupDeletion deletes a group on one broker name, or by default on all.
type GroupDeletion struct {
	ChangeOptions
	Group       string `json:"group"`
	Broker      string `json:"broker,omitempty"`
	WithOffsets bool   `json:"withOffsets,omitempty"`
	// WithTopics deletes its retry and dead-letter topics too, with their messages.
	WithTopics bool `json:"withTopics,omitempty"`
}

// StoredConfig is a group's settings on one broker name, as RocketMQ writes them.
type StoredConfig struct {
	Broker string          `json:"broker"`
	Config json.RawMessage `json:"config"`
}
