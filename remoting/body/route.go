package body

// Route is the reply of GET_ROUTEINFO_BY_TOPIC.
type Route struct {
	Brokers       []Broker            `json:"brokerDatas"`
	FilterServers map[string][]string `json:"filterServerTable"`
	Queues        []Queues            `json:"queueDatas"`
	OrderConfig   string              `json:"orderTopicConf,omitempty"`
	// Static is set for a topic whose queues are mapped from one broker name to another.
	Static map[string]struct{} `json:"topicQueueMappingByBroker,omitempty"`
}

// Broker is a broker name with the address of each id.
type Broker struct {
	Addresses map[int64]string `json:"brokerAddrs"`
	Name      string           `json:"brokerName"`
	Cluster   string           `json:"cluster"`
}

// Queues is a topic on one broker name.
type Queues struct {
	Broker      string `json:"brokerName"`
	Perm        int32  `json:"perm"`
	ReadQueues  int32  `json:"readQueueNums"`
	SysFlag     int32  `json:"topicSysFlag"`
	WriteQueues int32  `json:"writeQueueNums"`
}

// ClusterInfo is the reply of GET_BROKER_CLUSTER_INFO.
type ClusterInfo struct {
	Brokers  map[string]Broker   `json:"brokerAddrTable"`
	Clusters map[string][]string `json:"clusterAddrTable"`
}

// TopicList is the reply of GET_ALL_TOPIC_LIST_FROM_NAMESERVER, GET_TOPICS_BY_CLUSTER,
// GET_SYSTEM_TOPIC_LIST_FROM_NS, GET_SYSTEM_TOPIC_LIST_FROM_BROKER and QUERY_TOPICS_BY_CONSUMER.
type TopicList struct {
	BrokerAddress string   `json:"brokerAddr,omitempty"`
	Topics        []string `json:"topicList"`
}

// Table is the reply of GET_BROKER_RUNTIME_INFO and GET_KVLIST_BY_NAMESPACE.
type Table struct {
	Table map[string]string `json:"table"`
}

// ByBrokerID numbers the addresses of a Broker from 0.
func ByBrokerID(addresses []string) map[int64]string {
	byID := map[int64]string{}
	for id, address := range addresses {
		byID[int64(id)] = address
	}
	return byID
}
