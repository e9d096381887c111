package standalone

import (
	"slices"
	"strings"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// ConsumeStats serves GET_CONSUME_STATS.
func (s *Session) ConsumeStats(c *session.Call) (*remoting.Command, error) {
	group, topic := c.Header.Group("consumerGroup"), c.Header.OptionalTopic("topic")
	state, err := c.View()
	if err != nil {
		return nil, err
	}
	var topics []string
	switch {
	case c.Header.Has("topicList"):
		topics = strings.Split(c.Fields.Get("topicList"), ";")
	case topic != "":
		topics = s.stillSubscribed(group, []string{topic})
	default:
		topics = s.stillSubscribed(group, state.TopicsWithOffsets(group))
	}
	stats := body.ConsumeStats{Queues: map[body.MessageQueue]body.Progress{}}
	for _, name := range topics {
		if topic, exists := state.Topic(brokerName, name); exists {
			addProgress(stats, state, group, name, topic.ReadQueues)
		}
	}
	return wire.SuccessWith(stats)
}

// stillSubscribed drops the topics that a group, if it is online, has given up.
func (s *Session) stillSubscribed(group string, topics []string) []string {
	subscribed := s.Channels.Members(channels.Group{Name: group}).Topics()
	return slices.DeleteFunc(topics, func(topic string) bool { return len(subscribed) > 0 && !slices.Contains(subscribed, topic) })
}

// addProgress shows a missing offset as 0, as a broker does, and returns the lag.
func addProgress(stats body.ConsumeStats, state *fsm.State, group, topic string, queues int32) (lag int64) {
	for queue := range queues {
		key := fsm.NewQueueKey(brokerName, group, topic, queue)
		offset, end := max(0, state.Offset(key)), state.QueueEnd(brokerName, topic, queue)
		stats.Queues[admin.MessageQueue(key)] = body.Progress{End: end, Consumed: offset, Pulled: offset}
		lag += end - offset
	}
	return lag
}

// BrokerConsumeStats serves GET_BROKER_CONSUME_STATS.
func (s *Session) BrokerConsumeStats(c *session.Call) (*remoting.Command, error) {
	orderedOnly := c.Header.Flag("isOrder")
	state, err := c.View()
	if err != nil {
		return nil, err
	}
	reply := body.BrokerConsumeStats{BrokerAddress: s.broker().Addresses[0]}
	for _, group := range s.Admin.GroupNames(state) {
		var list []body.ConsumeStats
		for _, name := range s.stillSubscribed(group, state.TopicsWithOffsets(group)) {
			if topic, exists := state.Topic(brokerName, name); exists && (topic.Order || !orderedOnly) {
				stats := body.ConsumeStats{Queues: map[body.MessageQueue]body.Progress{}}
				reply.TotalDiff += addProgress(stats, state, group, name, topic.WriteQueues)
				list = append(list, withUnknownTimes(stats))
			}
		}
		if len(list) > 0 {
			reply.Groups = append(reply.Groups, map[string][]body.ConsumeStats{group: list})
		}
	}
	return wire.SuccessWith(reply)
}

// withUnknownTimes dates every row to 1970, because mqadmin hides one whose time is 0.
func withUnknownTimes(stats body.ConsumeStats) body.ConsumeStats {
	for queue, progress := range stats.Queues {
		progress.LastMillis = 1
		stats.Queues[queue] = progress
	}
	return stats
}

// TopicConsumers serves QUERY_TOPIC_CONSUME_BY_WHO: the groups that subscribe to a topic or have offsets on it.
func (s *Session) TopicConsumers(c *session.Call) (*remoting.Command, error) {
	topic := c.Header.Topic("topic")
	state, err := c.View()
	if err != nil {
		return nil, err
	}
	groups := slices.DeleteFunc(s.Admin.GroupNames(state), func(group string) bool {
		return !state.HasOffsets(fsm.RowKey{Group: group, Broker: brokerName, Topic: topic}) &&
			!slices.Contains(s.Channels.Members(channels.Group{Name: group}).Topics(), topic)
	})
	return wire.SuccessWith(body.GroupList{Groups: groups})
}

// ConsumerTopics serves QUERY_TOPICS_BY_CONSUMER.
func (s *Session) ConsumerTopics(c *session.Call) (*remoting.Command, error) {
	group := c.Header.Group("group")
	state, err := c.View()
	if err != nil {
		return nil, err
	}
	return wire.SuccessWith(body.TopicList{BrokerAddress: s.broker().Addresses[0], Topics: state.TopicsWithOffsets(group)})
}
