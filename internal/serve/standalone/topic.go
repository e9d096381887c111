package standalone

import (
	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// DeleteTopicInNameServer serves DELETE_TOPIC_IN_NAMESRV, which removes a route and never an offset.
func (s *Session) DeleteTopicInNameServer(c *session.Call) (*remoting.Command, error) {
	if c.Header.Has("clusterName") && c.Fields.Get("clusterName") != admin.DefaultCluster || isSystemTopic(c.Fields.Get("topic")) {
		return wire.Success(), nil
	}
	return s.DeleteTopic(c, true)
}

// namedTopic returns the state with the topic that the request names.
func namedTopic(c *session.Call) (*fsm.State, fsm.TopicConfig, error) {
	name := c.Header.Topic("topic")
	state, err := c.View()
	if err != nil {
		return nil, fsm.TopicConfig{}, err
	}
	topic, exists := routedTopic(state, name)
	if !exists {
		return nil, topic, fsm.NoTopic(name)
	}
	return state, topic, nil
}

// TopicConfig serves GET_TOPIC_CONFIG.
func (s *Session) TopicConfig(c *session.Call) (*remoting.Command, error) {
	_, topic, err := namedTopic(c)
	if err != nil {
		return nil, err
	}
	return wire.SuccessWith(topic)
}

// TopicStats serves GET_TOPIC_STATS_INFO.
func (s *Session) TopicStats(c *session.Call) (*remoting.Command, error) {
	state, topic, err := namedTopic(c)
	if err != nil {
		return nil, err
	}
	stats := body.TopicStats{Queues: map[body.MessageQueue]body.QueueRange{}}
	for queue := range topic.Queues() {
		stats.Queues[admin.MessageQueue(fsm.NewQueueKey(s.Broker, "", topic.Name, queue))] = body.QueueRange{Max: state.QueueEnd(brokerName, topic.Name, queue)}
	}
	return wire.SuccessWith(stats)
}

// TopicList serves GET_ALL_TOPIC_LIST_FROM_NAMESERVER and GET_TOPICS_BY_CLUSTER.
func (s *Session) TopicList(c *session.Call) (*remoting.Command, error) {
	if c.Code == remoting.GetTopicsByCluster && c.Header.Text("cluster") != admin.DefaultCluster && c.Header.Err == nil {
		return wire.SuccessWith(body.TopicList{})
	}
	state, err := c.View()
	if err != nil {
		return nil, err
	}
	var names []string
	for topic := range state.Topics() {
		names = append(names, topic.Name)
	}
	for _, group := range state.GroupsWithOffsets() { // As in routedTopic.
		names = append(names, fsm.RetryTopic(group))
	}
	return wire.SuccessWith(body.TopicList{Topics: sorted.Set(names)})
}

// SystemTopics serves GET_SYSTEM_TOPIC_LIST_FROM_NS and GET_SYSTEM_TOPIC_LIST_FROM_BROKER.
func (s *Session) SystemTopics(c *session.Call) (*remoting.Command, error) {
	state, err := c.View()
	if err != nil {
		return nil, err
	}
	var list body.TopicList
	for topic := range state.Topics() {
		if isSystemTopic(topic.Name) {
			list.Topics = append(list.Topics, topic.Name)
		}
	}
	return wire.SuccessWith(list)
}

// isSystemTopic names the topics that the standalone broker would keep for itself.
func isSystemTopic(name string) bool {
	return rocketmq.Name{Broker: brokerName, Cluster: admin.DefaultCluster}.Reserves(name)
}
