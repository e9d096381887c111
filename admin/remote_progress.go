package admin

import (
	"slices"
	"strings"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// consumeStats serves 208.
func (c *call) consumeStats() (*remoting.Command, error) {
	group, topic := c.fields.group("consumerGroup"), c.fields.optionalTopic("topic")
	state, err := c.view()
	if err != nil {
		return nil, err
	}
	var topics []string
	switch {
	case c.fields.has("topicList"):
		topics = strings.Split(c.Fields.Get("topicList"), ";")
	case topic != "":
		topics = c.service.stillSubscribed(group, []string{topic})
	default:
		topics = c.service.stillSubscribed(group, topicsWithOffsets(state, group))
	}
	stats := body.ConsumeStats{Queues: map[remoting.MessageQueue]body.Progress{}}
	for _, name := range topics {
		if topic, exists := state.Topic(standaloneBroker, name); exists {
			addProgress(stats, state, group, name, topic.ReadQueues)
		}
	}
	return successWith(stats)
}

// stillSubscribed drops the topics that a group, if it is online, has given up.
func (s *Service) stillSubscribed(group string, topics []string) []string {
	subscribed := s.channels.Members(channels.Group{Name: group}).Topics()
	return slices.DeleteFunc(topics, func(topic string) bool { return len(subscribed) > 0 && !slices.Contains(subscribed, topic) })
}

// addProgress shows a missing offset as 0, as a broker does, and returns the lag.
func addProgress(stats body.ConsumeStats, state *fsm.State, group, topic string, queues int32) (lag int64) {
	for queue := range queues {
		key := queueKey(standaloneBroker, group, topic, queue)
		offset, end := max(0, state.Offset(key)), state.QueueEnd(standaloneBroker, topic, queue)
		stats.Queues[messageQueue(key)] = body.Progress{End: end, Consumed: offset, Pulled: offset}
		lag += end - offset
	}
	return lag
}

// brokerConsumeStats serves 317.
func (c *call) brokerConsumeStats() (*remoting.Command, error) {
	orderedOnly := c.fields.flag("isOrder")
	state, err := c.view()
	if err != nil {
		return nil, err
	}
	reply := body.BrokerConsumeStats{BrokerAddress: c.service.broker().Addresses[0]}
	for _, group := range c.service.groupNames(state) {
		var list []body.ConsumeStats
		for _, name := range c.service.stillSubscribed(group, topicsWithOffsets(state, group)) {
			if topic, exists := state.Topic(standaloneBroker, name); exists && (topic.Order || !orderedOnly) {
				stats := body.ConsumeStats{Queues: map[remoting.MessageQueue]body.Progress{}}
				reply.TotalDiff += addProgress(stats, state, group, name, topic.WriteQueues)
				list = append(list, withUnknownTimes(stats))
			}
		}
		if len(list) > 0 {
			reply.Groups = append(reply.Groups, map[string][]body.ConsumeStats{group: list})
		}
	}
	return successWith(reply)
}

// withUnknownTimes dates every row to 1970, because mqadmin hides one whose time is 0.
func withUnknownTimes(stats body.ConsumeStats) body.ConsumeStats {
	for queue, progress := range stats.Queues {
		progress.LastMillis = 1
		stats.Queues[queue] = progress
	}
	return stats
}

// topicConsumers serves 300: the groups that subscribe to a topic or have offsets on it.
func (c *call) topicConsumers() (*remoting.Command, error) {
	topic := c.fields.topic("topic")
	state, err := c.view()
	if err != nil {
		return nil, err
	}
	groups := slices.DeleteFunc(c.service.groupNames(state), func(group string) bool {
		return !state.HasOffsets(fsm.RowKey{Group: group, Broker: standaloneBroker, Topic: topic}) &&
			!slices.Contains(c.service.channels.Members(channels.Group{Name: group}).Topics(), topic)
	})
	return successWith(body.GroupList{Groups: groups})
}

// consumerTopics serves 343.
func (c *call) consumerTopics() (*remoting.Command, error) {
	group := c.fields.group("group")
	state, err := c.view()
	if err != nil {
		return nil, err
	}
	return successWith(body.TopicList{BrokerAddress: c.service.broker().Addresses[0], Topics: topicsWithOffsets(state, group)})
}
