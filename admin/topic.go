package admin

import (
	"cmp"
	"context"
	"strings"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
)

// Topics lists all topics.
func (s *Service) Topics(ctx context.Context) (api.Topics, error) {
	state, err := s.view(ctx)
	if err != nil {
		return api.Topics{}, err
	}
	list := api.Topics{Topics: []api.Topic{}}
	for topic := range state.Topics() {
		list.Topics = append(list.Topics, describeTopic(topic))
	}
	return list, nil
}

func describeTopic(t fsm.Topic) api.Topic {
	return api.Topic{
		Name: t.Name, Broker: t.Broker, ReadQueues: t.ReadQueues, WriteQueues: t.WriteQueues,
		Perm: t.Perm, Order: t.Order, Attributes: t.Attributes,
	}
}

// CreateTopic creates a topic, and refuses to change one that exists.
func (s *Service) CreateTopic(ctx context.Context, by Actor, request api.NewTopic) (api.Topic, error) {
	if request.Queues < 1 || request.Queues > fsm.MaxQueues {
		return api.Topic{}, fsm.Invalid("queues", "is %d; it must be from 1 to %d", request.Queues, fsm.MaxQueues)
	}
	config := fsm.NewTopicConfig(request.Name, request.Queues)
	config.Order, config.Attributes = request.Order, request.Attributes
	outcome, err := s.putTopics(ctx, fsm.PutTopics{Audit: by.audit(), Topics: []fsm.TopicConfig{config}, MustBeNew: true})
	if err != nil {
		return api.Topic{}, err
	}
	topic := describeTopic(fsm.Topic{Broker: strings.Join(s.localBrokerNames(), ","), TopicConfig: config})
	topic.Pending = outcome.pending
	return topic, nil
}

// putTopics takes a blank broker name for all.
func (s *Service) putTopics(ctx context.Context, command fsm.PutTopics) (configOutcome, error) {
	for _, topic := range command.Topics {
		if err := cmp.Or(s.checkNotSystemTopic(topic.Name), checkAttributes(topic.Attributes, topicAttributeRules())); err != nil {
			return configOutcome{}, err
		}
	}
	return s.configureOn(ctx, command.Broker, func(names []string) fsm.Edit {
		command.Broker, command.AlsoOn = names[0], names[1:]
		return command
	})
}

// DeleteTopic deletes a topic with every group's offsets on it.
func (s *Service) DeleteTopic(ctx context.Context, by Actor, name string) (api.DeletedTopic, error) {
	outcome, err := s.deleteTopic(ctx, fsm.DeleteTopic{Audit: by.audit(), Name: name})
	return api.DeletedTopic{Name: name, Change: outcome.change, Pending: outcome.pending}, err
}

// deleteTopic takes a blank broker name for all.
func (s *Service) deleteTopic(ctx context.Context, command fsm.DeleteTopic) (configOutcome, error) {
	if err := s.checkNotSystemTopic(command.Name); err != nil {
		return configOutcome{}, err
	}
	return s.configureOn(ctx, command.Broker, func(names []string) fsm.Edit {
		command.Broker, command.AlsoOn = names[0], names[1:]
		return command
	})
}

// routedTopic returns a topic as clients should see it. Admin tools find a group
// through its retry topic, so a group with offsets has one before any heartbeat.
func routedTopic(state *fsm.State, name string) (fsm.TopicConfig, bool) {
	if topic, ok := state.Topic(standaloneBroker, name); ok {
		return topic.TopicConfig, true
	}
	if group, ok := fsm.RetryGroup(name); ok && len(state.Rows(group)) > 0 {
		return groupConfig(state, standaloneBroker, group).RetryTopicConfig(), true
	}
	return fsm.TopicConfig{}, false
}

// isSystemTopic names the topics that the standalone broker would keep for itself.
func isSystemTopic(name string) bool {
	return rocketmq.Name{Broker: standaloneBroker, Cluster: standaloneCluster}.Reserves(name)
}

func (s *Service) checkNotSystemTopic(name string) error {
	reserved := isSystemTopic(name)
	s.node.Local().Read(func(state *fsm.State) {
		for b := range state.Brokers() {
			reserved = reserved || rocketmq.Name{Broker: b.Name, Cluster: b.Cluster}.Reserves(name)
		}
	})
	if reserved {
		return fsm.Invalid("topic", "%q is reserved by RocketMQ", name)
	}
	return nil
}
