package body

import "github.com/gantrymq/gantry/fsm"

// DataVersion tells a reader that a table has changed.
type DataVersion struct {
	Counter      int64 `json:"counter"`
	StateVersion int64 `json:"stateVersion"`
	UnixMillis   int64 `json:"timestamp"`
}

// TopicConfigs is the request of code 18.
type TopicConfigs struct {
	Topics []fsm.TopicConfig `json:"topicConfigList"`
}

// GroupConfigs is the request of code 225.
type GroupConfigs struct {
	Groups []fsm.GroupConfig `json:"groupConfigList"`
}

// TopicTable is the reply of code 21, and a broker's topics.json.
type TopicTable struct {
	Version DataVersion                `json:"dataVersion"`
	Topics  map[string]fsm.TopicConfig `json:"topicConfigTable"`
}

// GroupTable is the reply of code 201, and a broker's subscriptionGroup.json.
type GroupTable struct {
	Version DataVersion                `json:"dataVersion"`
	Groups  map[string]fsm.GroupConfig `json:"subscriptionGroupTable"`
}
