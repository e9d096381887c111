package body

// DataVersion tells a reader that a table has changed.
type DataVersion struct {
	Counter      int64 `json:"counter"`
	StateVersion int64 `json:"stateVersion"`
	UnixMillis   int64 `json:"timestamp"`
}

// TopicConfigs is the request of UPDATE_AND_CREATE_TOPIC_LIST. Config, here and below, is the record
// as the state stores it.
type TopicConfigs[Config any] struct {
	Topics []Config `json:"topicConfigList"`
}

// GroupConfigs is the request of UPDATE_AND_CREATE_SUBSCRIPTIONGROUP_LIST.
type GroupConfigs[Config any] struct {
	Groups []Config `json:"groupConfigList"`
}

// TopicTable is the reply of GET_ALL_TOPIC_CONFIG, and a broker's topics.json.
type TopicTable[Config any] struct {
	Version DataVersion       `json:"dataVersion"`
	Topics  map[string]Config `json:"topicConfigTable"`
}

// GroupTable is the reply of GET_ALL_SUBSCRIPTIONGROUP_CONFIG, and a broker's subscriptionGroup.json.
type GroupTable[Config any] struct {
	Version DataVersion       `json:"dataVersion"`
	Groups  map[string]Config `json:"subscriptionGroupTable"`
}
