package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
)

// withSettings leaves the attributes to the caller, since a command takes them as a change or whole.
func withSettings(t fsm.TopicConfig, given api.TopicSettings) (fsm.TopicConfig, error) {
	override(&t.ReadQueues, cmp.Or(given.ReadQueues, given.Queues))
	override(&t.WriteQueues, cmp.Or(given.WriteQueues, given.Queues))
	override(&t.Perm, given.Perm)
	override(&t.Order, given.Order)
	override(&t.FilterType, given.FilterType)
	override(&t.SysFlag, given.SysFlag)
	switch counted := cmp.Or(given.Queues, given.ReadQueues, given.WriteQueues) != nil; {
	case given.Queues != nil && (*given.Queues < 1 || *given.Queues > fsm.MaxQueues):
		return t, fsm.Invalid("queues", "is %d; it must be from 1 to %d", *given.Queues, fsm.MaxQueues)
	case given.Perm != nil && (*given.Perm < 2 || *given.Perm > 7):
		return t, fsm.Invalid("perm", "is %d; it must be 6 to read and write, 4 to read only or 2 to write only, or one more to let new topics inherit", *given.Perm)
	case counted && t.WriteQueues > t.ReadQueues:
		return t, fsm.Invalid("writeQueues", "would be %d, and readQueues only %d, which strands messages", t.WriteQueues, t.ReadQueues)
	default:
		return t, checkAttributes(given.Attributes, topicAttributeRules())
	}
}

// CreateTopic creates a topic, and refuses to change one that exists. On a further broker name it takes after the others.
func (s *Service) CreateTopic(ctx context.Context, by Actor, request api.NewTopic) (created api.CreatedTopic, err error) {
	options := request.ChangeOptions
	request.ChangeOptions = api.ChangeOptions{}
	created.Change, err = s.carryOut(ctx, move{options: options, subject: subjectOf(request), focus: onTopics(request.Name), remapKeys: request.RemapKeys, prepare: func(state *fsm.State) (prepared, error) {
		config := fsm.NewTopicConfig(request.Name, *cmp.Or(request.ReadQueues, request.WriteQueues, new(int32(api.DefaultQueues))))
		for t := range state.TopicsNamed(request.Name) {
			config = t.WithWrites(true)
		}
		config, invalid := withSettings(config, request.TopicSettings)
		if invalid == nil {
			config.Attributes, invalid = fsm.Attributes(request.Attributes).Applied(config.Attributes, false)
		}
		if invalid == nil && config.ReadQueues == 0 {
			invalid = fsm.Invalid("queues", "is 0; it must be from 1 to %d", fsm.MaxQueues)
		}
		names, err := s.selectBrokers(state, request.Broker)
		if err := cmp.Or(invalid, s.checkNotSystemTopic(request.Name), err); err != nil {
			return prepared{}, err
		}
		return prepared{groups: []string{}, edit: func(options fsm.ChangeOptions) fsm.Edit {
			return fsm.PutTopics{Audit: by.Audit(), Options: bindingOnly(options), Broker: names[0], AlsoOn: names[1:], Topics: []fsm.TopicConfig{config}, MustBeNew: true}
		}, explain: func(*api.Change) {
			created.Topic = describeTopic(fsm.Topic{Broker: strings.Join(names, ","), TopicConfig: config})
		}}, nil
	}})
	created.Name = request.Name
	return created, err
}

// UpdateTopic changes the given settings. A lower read count is left to a job.
func (s *Service) UpdateTopic(ctx context.Context, by Actor, request api.TopicUpdate) (api.Change, error) {
	quiet, err := readQuiet(request.QuietMillis)
	if err := cmp.Or(fsm.CheckText("name", request.Name), s.checkNotSystemTopic(request.Name), checkSomethingGiven(request.TopicSettings), err); err != nil {
		return api.Change{}, err
	}
	options := request.ChangeOptions
	request.ChangeOptions = api.ChangeOptions{}
	return s.carryOut(ctx, move{options: options, subject: subjectOf(request), focus: onTopics(request.Name), remapKeys: request.RemapKeys, prepare: func(state *fsm.State) (prepared, error) {
		names, err := s.selectBrokers(state, request.Broker)
		command := fsm.Configure{Audit: by.Audit(), Kind: fsm.ChangeTopics}
		for t := range state.TopicsNamed(request.Name) {
			if !slices.Contains(names, t.Broker) {
				continue
			}
			after, invalid := withSettings(t.TopicConfig, request.TopicSettings)
			attributes, refused := fsm.Attributes(request.Attributes).Applied(t.Attributes, true)
			if after.Attributes, err = attributes, cmp.Or(err, invalid, refused); isStatic(state, t) {
				err = Refusal("%s is a static topic, which only `mqadmin updateStaticTopic` can change", t.Name)
			}
			command.Topics = append(command.Topics, fsm.ConfigChange[fsm.TopicConfig]{Scope: t.Broker, Name: t.Name, Before: &t.TopicConfig, After: &after})
		}
		if err == nil && len(command.Topics) == 0 {
			err = NotFound(onBrokerName("topic "+request.Name+" does not exist", request.Broker))
		}
		return prepared{groups: []string{}, note: request.Name, edit: configuring(command, quiet)}, err
	}})
}

func isStatic(state *fsm.State, t fsm.Topic) bool {
	b, _ := state.Broker(t.Broker)
	return b.IsStatic(t.Name)
}

func onBrokerName(text, broker string) string {
	if broker == "" {
		return text
	}
	return text + " on broker " + broker
}

func checkSomethingGiven[Settings any](given Settings) error {
	if string(subjectOf(given)) == "{}" {
		return fsm.Invalid("the request", "names no setting to change")
	}
	return nil
}

// PutTopics creates or replaces topics on one broker name, or with "" on all.
func (s *Service) PutTopics(ctx context.Context, by Actor, broker string, topics []fsm.TopicConfig) (Configured, error) {
	focus := onTopics()
	for _, topic := range topics {
		focus.Topics = append(focus.Topics, topic.Name)
		if err := cmp.Or(s.checkNotSystemTopic(topic.Name), checkAttributes(topic.Attributes, topicAttributeRules())); err != nil {
			return Configured{}, err
		}
	}
	return s.configureOn(ctx, broker, focus, func(names []string) fsm.Edit {
		return fsm.PutTopics{Audit: by.Audit(), Broker: names[0], AlsoOn: names[1:], Topics: topics}
	})
}

// DeleteTopic deletes a topic with every group's offsets on it, on one broker name or with "" on all.
func (s *Service) DeleteTopic(ctx context.Context, by Actor, options api.ChangeOptions, broker, name string) (api.DeletedTopic, error) {
	change, err := s.carryOut(ctx, move{options: options, focus: onTopics(name), subject: subjectOf([]string{"delete", broker, name}), prepare: func(state *fsm.State) (prepared, error) {
		names, err := s.selectBrokers(state, broker)
		return prepared{groups: []string{}, edit: func(options fsm.ChangeOptions) fsm.Edit {
			return fsm.DeleteTopic{Audit: by.Audit(), Options: bindingOnly(options), Broker: names[0], AlsoOn: names[1:], Name: name}
		}}, cmp.Or(s.checkDeletableTopic(state, name), err)
	}})
	return api.DeletedTopic{Name: name, ChangeID: change.ID, Change: change}, err
}

// DeleteTopicOn is DeleteTopic for one of RocketMQ's tools.
func (s *Service) DeleteTopicOn(ctx context.Context, by Actor, broker, name string, keepOffsets bool) (Configured, error) {
	if err := s.checkDeletableTopic(s.node.Local().View(), name); err != nil {
		return Configured{}, err
	}
	return s.configureOn(ctx, broker, onTopics(name), func(names []string) fsm.Edit {
		return fsm.DeleteTopic{Audit: by.Audit(), Broker: names[0], AlsoOn: names[1:], Name: name, KeepOffsets: keepOffsets}
	})
}

// checkDeletableTopic takes any name that is stored.
func (s *Service) checkDeletableTopic(state *fsm.State, name string) error {
	for range state.TopicsNamed(name) {
		return s.checkNotSystemTopic(name)
	}
	return cmp.Or(fsm.CheckTopic("topic", name), s.checkNotSystemTopic(name))
}

func (s *Service) checkNotSystemTopic(name string) error {
	if s.brokers.Reserves(name) {
		return fsm.Invalid("topic", "%q is reserved by RocketMQ", name)
	}
	return nil
}
