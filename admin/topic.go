package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/api"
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
	err := s.putTopics(ctx, fsm.PutTopics{Audit: by.audit(), Topics: []fsm.TopicConfig{config}, MustBeNew: true})
	return describeTopic(fsm.Topic{Broker: brokerName, TopicConfig: config}), err
}

func (s *Service) putTopics(ctx context.Context, command fsm.PutTopics) error {
	for _, topic := range command.Topics {
		if err := cmp.Or(checkNotSystemTopic(topic.Name), checkAttributes(topic.Attributes, topicAttributeRules())); err != nil {
			return err
		}
	}
	command.Broker = brokerName
	_, err := s.node.Propose(ctx, command)
	return err
}

// DeleteTopic deletes a topic with every group's offsets on it.
func (s *Service) DeleteTopic(ctx context.Context, by Actor, name string) (api.DeletedTopic, error) {
	result, err := s.deleteTopic(ctx, fsm.DeleteTopic{Audit: by.audit(), Name: name})
	return api.DeletedTopic{Name: name, Change: result.Change}, err
}

func (s *Service) deleteTopic(ctx context.Context, command fsm.DeleteTopic) (fsm.Result, error) {
	if err := checkNotSystemTopic(command.Name); err != nil {
		return fsm.Result{}, err
	}
	command.Broker = brokerName
	return s.node.Propose(ctx, command)
}

// routedTopic returns a topic as clients should see it. Admin tools find a group
// through its retry topic, so a group with offsets has one before any heartbeat.
func routedTopic(state *fsm.State, name string) (fsm.TopicConfig, bool) {
	if topic, ok := state.Topic(brokerName, name); ok {
		return topic.TopicConfig, true
	}
	if group, ok := fsm.RetryGroup(name); ok && len(state.Rows(group)) > 0 {
		return groupConfig(state, group).RetryTopicConfig(), true
	}
	return fsm.TopicConfig{}, false
}

// isSystemTopic names the topics that a broker keeps for itself.
func isSystemTopic(name string) bool {
	return strings.HasPrefix(name, "rmq_sys_") || slices.Contains([]string{
		"TBW102", "SCHEDULE_TOPIC_XXXX", "BenchmarkTest", "SELF_TEST_TOPIC", "OFFSET_MOVED_EVENT", "CHECKPOINT_TOPIC",
		"RMQ_SYS_TRANS_HALF_TOPIC", "RMQ_SYS_TRANS_OP_HALF_TOPIC", "RMQ_SYS_TRACE_TOPIC", "TRANS_CHECK_MAX_TIME_TOPIC",
		"RMQ_SYS_ROCKSDB_TRANS_HALF_TOPIC", "RMQ_SYS_ROCKSDB_TRANS_OP_HALF_TOPIC",
		clusterName, brokerName, clusterName + "_REPLY_TOPIC",
	}, name)
}

func checkNotSystemTopic(name string) error {
	if isSystemTopic(name) {
		return fsm.Invalid("topic", "%q is reserved by RocketMQ", name)
	}
	return nil
}
