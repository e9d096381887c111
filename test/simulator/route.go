package simulator

import (
	"maps"
	"slices"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

const orderNamespace = "ORDER_TOPIC_CONFIG"

// Route returns what the name server would answer for a topic.
func (n *NameServer) Route(topic string) (route body.Route, found bool) {
	defer n.cluster.lock()()
	reply := n.route(topic)
	return route, reply.Code == remoting.Success && fastjson.Unmarshal(reply.Body, &route) == nil
}

// WipeWritePerm takes the write permission out of a broker name's routes, until it next
// registers a change.
func (n *NameServer) WipeWritePerm(broker string) {
	defer n.cluster.lock()()
	n.setPerm(broker, withoutWrite)
}

// SetOrderConfig sets the orderTopicConf of a topic's route.
func (n *NameServer) SetOrderConfig(topic, config string) {
	defer n.cluster.lock()()
	n.putValue(orderNamespace, topic, config)
}

func (n *NameServer) dispatch(x *exchange) *remoting.Command {
	namespace, key := x.Fields.Get("namespace"), x.Fields.Get("key")
	switch x.Code {
	case remoting.GetRoute:
		return n.route(x.Topic())
	case remoting.GetClusterInfo:
		return n.clusterInfo()
	case remoting.GetTopicList, remoting.GetTopicsByCluster:
		return n.topicList()
	case remoting.DeleteTopicInNameServer:
		if cluster := x.Fields.Get("clusterName"); cluster == "" || cluster == ClusterName {
			for _, l := range n.brokers {
				delete(l.topics, x.Topic())
			}
		}
		return success()
	case wipeWritePerm:
		return success(field("wipeTopicCount", n.setPerm(x.Fields.Get("brokerName"), withoutWrite)))
	case addWritePerm:
		return success(field("addTopicCount", n.setPerm(x.Fields.Get("brokerName"), func(int32) int32 { return permRead | permWrite })))
	case remoting.PutKVConfig:
		n.putValue(namespace, key, x.Fields.Get("value"))
		return success()
	case remoting.DeleteKVConfig:
		delete(n.values[namespace], key)
		return success()
	case remoting.GetKVConfig:
		if value, found := n.values[namespace][key]; found {
			return success(field("value", value))
		}
		return refusal(remoting.QueryNotFound, "No config item, Namespace: %s Key: %s", namespace, key)
	case remoting.GetKVList:
		if table, found := n.values[namespace]; found {
			return withBody(body.Table{Table: table})
		}
		return refusal(remoting.QueryNotFound, "No config item, Namespace: %s", namespace)
	default:
		return unsupported(x)
	}
}

func (n *NameServer) putValue(namespace, key, value string) {
	if n.values[namespace] == nil {
		n.values[namespace] = map[string]string{}
	}
	n.values[namespace][key] = value
}

func withoutWrite(perm int32) int32 { return perm &^ permWrite }

// setPerm returns how many topics the broker name has.
func (n *NameServer) setPerm(broker string, change func(int32) int32) int {
	l := n.brokers[broker]
	if l == nil {
		return 0
	}
	for topic, queues := range l.topics {
		queues.Perm = change(queues.Perm)
		l.topics[topic] = queues
	}
	return len(l.topics)
}

type brokerData struct {
	Addresses    map[int64]string `json:"brokerAddrs"`
	Name         string           `json:"brokerName"`
	Cluster      string           `json:"cluster"`
	ActingMaster *bool            `json:"enableActingMaster"`
}

func (n *NameServer) brokerData(name string) brokerData {
	l := n.brokers[name]
	return brokerData{l.addresses, name, ClusterName, byVersion(l.version, nil, new(false))}
}

func (n *NameServer) route(topic string) *remoting.Command {
	route := struct {
		Brokers       []brokerData           `json:"brokerDatas"`
		FilterServers map[string][]string    `json:"filterServerTable"`
		Queues        []body.Queues          `json:"queueDatas"`
		OrderConfig   string                 `json:"orderTopicConf,omitempty"`
		Mappings      map[string]mappingHead `json:"topicQueueMappingByBroker,omitempty"`
	}{OrderConfig: n.values[orderNamespace][topic], Mappings: map[string]mappingHead{}}
	for _, name := range slices.Sorted(maps.Keys(n.brokers)) {
		if queues, found := n.brokers[name].topics[topic]; found {
			route.Brokers, route.Queues = append(route.Brokers, n.brokerData(name)), append(route.Queues, queues)
		}
		if m, static := n.brokers[name].mappings[topic]; static {
			route.Mappings[name] = m
		}
	}
	if route.Queues == nil {
		return refusal(remoting.TopicNotExist, "No topic route info in name server for the topic: %s", topic)
	}
	return withBody(route)
}

func (n *NameServer) clusterInfo() *remoting.Command {
	info := struct {
		Brokers  map[string]brokerData `json:"brokerAddrTable"`
		Clusters map[string][]string   `json:"clusterAddrTable"`
	}{map[string]brokerData{}, map[string][]string{}}
	for _, name := range slices.Sorted(maps.Keys(n.brokers)) {
		info.Brokers[name], info.Clusters[ClusterName] = n.brokerData(name), append(info.Clusters[ClusterName], name)
	}
	return withBody(info)
}

func (n *NameServer) topicList() *remoting.Command {
	topics := map[string]body.Queues{}
	for _, l := range n.brokers {
		maps.Copy(topics, l.topics)
	}
	return withBody(body.TopicList{Topics: slices.Sorted(maps.Keys(topics))})
}
