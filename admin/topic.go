package admin

import (
	"cmp"
	"context"
	"strings"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
)

// Topics lists all topics.
func (s *Service) Topics(ctx context.Context) (api.Topics, error) {
	state, err := s.node.View(ctx)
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
	outcome, err := s.putTopics(ctx, fsm.PutTopics{Audit: by.Audit(), Topics: []fsm.TopicConfig{config}, MustBeNew: true})
	if err != nil {
		return api.Topic{}, err
	}
	topic := describeTopic(fsm.Topic{Broker: strings.Join(s.brokers.Names(s.node.Local().View()), ","), TopicConfig: config})
	topic.Pending = outcome.Pending
	return topic, nil
}

// PutTopics creates or replaces topics on one broker name, or with "" on all.
func (s *Service) PutTopics(ctx context.Context, by Actor, broker string, topics []fsm.TopicConfig) (Configured, error) {
	return s.putTopics(ctx, fsm.PutTopics{Audit: by.Audit(), Broker: broker, Topics: topics})
}

func (s *Service) putTopics(ctx context.Context, command fsm.PutTopics) (Configured, error) {
	for _, topic := range command.Topics {
		if err := cmp.Or(s.checkNotSystemTopic(topic.Name), checkAttributes(topic.Attributes, topicAttributeRules())); err != nil {
			return Configured{}, err
		}
	}
	return s.configureOn(ctx, command.Broker, func(names []string) fsm.Edit {
		command.Broker, command.AlsoOn = names[0], names[1:]
		return command
	})
}

// DeleteTopic deletes a topic with every group's offsets on it.
func (s *Service) DeleteTopic(ctx context.Context, by Actor, name string) (api.DeletedTopic, error) {
	outcome, err := s.DeleteTopicOn(ctx, by, "", name, false)
	return api.DeletedTopic{Name: name, Change: outcome.Change, Pending: outcome.Pending}, err
}

// DeleteTopicOn deletes a topic on one broker name, or with "" on all.
func (s *Service) DeleteTopicOn(ctx context.Context, by Actor, broker, name string, keepOffsets bool) (Configured, error) {
	if err := s.checkNotSystemTopic(name); err != nil {
		return Configured{}, err
	}
	return s.configureOn(ctx, broker, func(names []string) fsm.Edit {
		return fsm.DeleteTopic{Audit: by.Audit(), Broker: names[0], AlsoOn: names[1:], Name: name, KeepOffsets: keepOffsets}
	})
}

func (s *Service) checkNotSystemTopic(name string) error {
	if s.brokers.Reserves(name) {
		return fsm.Invalid("topic", "%q is reserved by RocketMQ", name)
	}
	return nil
}
