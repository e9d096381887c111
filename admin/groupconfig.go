package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/lag"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/internal/words"
)

const maxRetryDelays = 64

// CreateGroup creates a group where it is missing. It takes after itself on the other broker names.
func (s *Service) CreateGroup(ctx context.Context, by Actor, request api.GroupRequest) (api.Change, error) {
	if err := cmp.Or(fsm.CheckGroup("group", request.Group), s.checkKept(request.Group)); err != nil {
		return api.Change{}, err
	}
	return s.configureGroup(ctx, by, request, false)
}

// UpdateGroup changes the given settings.
func (s *Service) UpdateGroup(ctx context.Context, by Actor, request api.GroupRequest) (api.Change, error) {
	if err := cmp.Or(fsm.CheckText("group", request.Group), checkSomethingGiven(request.GroupSettings)); err != nil {
		return api.Change{}, err
	}
	return s.configureGroup(ctx, by, request, true)
}

// configureGroup covers the selected broker names that have the group, or those that lack it.
func (s *Service) configureGroup(ctx context.Context, by Actor, request api.GroupRequest, existing bool) (api.Change, error) {
	options := request.ChangeOptions
	request.ChangeOptions = api.ChangeOptions{}
	return s.carryOut(ctx, move{options: options, focus: onGroups(request.Group), subject: fmt.Append(subjectOf(request), existing), prepare: func(state *fsm.State) (prepared, error) {
		names, err := s.selectBrokers(state, request.Broker)
		command, model := fsm.Configure{Audit: by.Audit(), Kind: fsm.ChangeGroups}, fsm.NewGroupConfig(request.Group)
		for g := range state.GroupsNamed(request.Group) {
			model = g.GroupConfig
		}
		for _, broker := range names {
			change, base := fsm.ConfigChange[fsm.GroupConfig]{Scope: broker, Name: request.Group}, model
			if g, exists := state.Group(broker, request.Group); exists != existing {
				continue
			} else if exists {
				change.Before, base = &g.GroupConfig, g.GroupConfig
			}
			after, invalid := withGroupSettings(base, request.GroupSettings)
			change.After, err = &after, cmp.Or(err, invalid)
			command.Groups = append(command.Groups, change)
		}
		switch {
		case err != nil || len(command.Groups) > 0:
		case existing:
			err = NotFound(onBrokerName("group "+request.Group+" does not exist", request.Broker))
		default:
			err = &fsm.Refusal{Reason: fsm.AlreadyExists, Message: onBrokerName("group "+request.Group+" already exists", request.Broker)}
		}
		return prepared{groups: []string{}, note: request.Group, edit: configuring(command, 0)}, err
	}})
}

func withGroupSettings(g fsm.GroupConfig, given api.GroupSettings) (_ fsm.GroupConfig, err error) {
	override(&g.ConsumeEnable, given.ConsumeEnable)
	override(&g.ConsumeFromMinEnable, given.ConsumeFromMinEnable)
	override(&g.BroadcastEnable, given.BroadcastEnable)
	override(&g.Orderly, given.Orderly)
	override(&g.RetryQueues, given.RetryQueues)
	override(&g.RetryMaxTimes, given.RetryMaxTimes)
	override(&g.BrokerID, given.BrokerID)
	override(&g.BrokerIDWhenSlow, given.BrokerIDWhenSlow)
	override(&g.NotifyMembersChanged, given.NotifyMembersChanged)
	override(&g.SysFlag, given.SysFlag)
	override(&g.ConsumeTimeoutMinutes, given.ConsumeTimeoutMinutes)
	if given.RetryPolicy != nil {
		g.RetryPolicy, err = readRetryPolicy(*given.RetryPolicy)
	}
	for _, sub := range given.Subscriptions {
		g.Subscriptions = slices.DeleteFunc(slices.Clone(g.Subscriptions), func(old fsm.GroupSubscription) bool { return old.Topic == sub.Topic })
		if err = cmp.Or(err, fsm.CheckText("subscription's topic", sub.Topic)); sub.Expression != "" {
			g.Subscriptions = append(g.Subscriptions, fsm.GroupSubscription{Topic: sub.Topic, ExpressionType: cmp.Or(sub.Type, "TAG"), Expression: sub.Expression})
			err = cmp.Or(err, fsm.CheckText("expression", sub.Expression))
		}
		if wanted := oneOf("TAG", "SQL92")(cmp.Or(sub.Type, "TAG")); wanted != "" {
			err = fsm.Invalid("subscription's type", "is %.40q; it must be %s", sub.Type, wanted)
		}
	}
	attributes, refused := fsm.Attributes(given.Attributes).Applied(g.Attributes, true)
	g.Attributes = attributes
	return g, cmp.Or(err, checkAttributes(given.Attributes, groupAttributeRules()), refused, checkNotNegative("retryMaxTimes", given.RetryMaxTimes),
		checkNotNegative("brokerId", given.BrokerID), checkNotNegative("whichBrokerWhenConsumeSlowly", given.BrokerIDWhenSlow), checkNotNegative("consumeTimeoutMinute", given.ConsumeTimeoutMinutes))
}

func checkNotNegative[Number int32 | int64](field string, given *Number) error {
	if given != nil && *given < 0 {
		return fsm.Invalid(field, "is %d; it must be 0 or more", *given)
	}
	return nil
}

func readRetryPolicy(p api.RetryPolicy) (fsm.RetryPolicy, error) {
	switch grows := p.InitialMillis != 0 || p.MaxMillis != 0 || p.Multiplier != 0; {
	case grows && (len(p.DelaysMillis) > 0 || p.Multiplier < 1 || p.InitialMillis < 1 || p.MaxMillis < p.InitialMillis):
		return fsm.RetryPolicy{}, fsm.Invalid("retryPolicy", "must have either delays, or a first wait, a longest one that is no shorter, and a multiplier of 1 or more")
	case grows:
		return fsm.RetryPolicy{Type: "EXPONENTIAL", Exponential: &fsm.ExponentialRetries{InitialMillis: &p.InitialMillis, MaxMillis: &p.MaxMillis, Multiplier: &p.Multiplier}}, nil
	case len(p.DelaysMillis) == 0:
		return fsm.NewGroupConfig("").RetryPolicy, nil
	case len(p.DelaysMillis) > maxRetryDelays || slices.Min(p.DelaysMillis) < 1:
		return fsm.RetryPolicy{}, fsm.Invalid("retryPolicy", "may have up to %d delays, each of 1 ms or more", maxRetryDelays)
	default:
		return fsm.RetryPolicy{Type: "CUSTOMIZED", Customized: &fsm.CustomizedRetries{NextMillis: p.DelaysMillis}}, nil
	}
}

// DeleteGroup deletes one that has no consumer online, since a heartbeat would create it again.
func (s *Service) DeleteGroup(ctx context.Context, by Actor, request api.GroupDeletion) (api.Change, error) {
	if err := fsm.CheckText("group", request.Group); err != nil {
		return api.Change{}, err
	}
	options := request.ChangeOptions
	request.ChangeOptions = api.ChangeOptions{}
	return s.carryOut(ctx, move{options: options, focus: onGroups(request.Group), subject: subjectOf(request), prepare: func(state *fsm.State) (prepared, error) {
		names, err := s.selectBrokers(state, request.Broker)
		if err != nil {
			return prepared{}, err
		}
		command, warnings, err := s.planGroupDeletion(ctx, state, request, names)
		command.Audit = by.Audit()
		return prepared{groups: []string{}, note: request.Group, edit: configuring(command, 0), explain: func(reply *api.Change) {
			reply.Warnings = append(reply.Warnings, warnings...)
		}}, cmp.Or(err, s.checkDeletable(ctx, state, request))
	}})
}

func (s *Service) checkDeletable(ctx context.Context, state *fsm.State, request api.GroupDeletion) error {
	if members, _ := s.Consumers(ctx, request.Group); len(members) > 0 {
		return Refusal("group %s has consumers online, which would create it again; stop them first: %s", request.Group, words.Abridge(members.IDs()))
	}
	for _, j := range state.ActiveJobs() {
		if request.WithTopics && j.Group() == request.Group || j.Redrive.Group == request.Group || j.Forward.Target == request.Group {
			return Refusal("job %d (%s) still needs group %s; wait for it, or cancel it", j.ID, j.Kind(), request.Group)
		}
	}
	return nil
}

func (s *Service) planGroupDeletion(ctx context.Context, state *fsm.State, request api.GroupDeletion, names []string) (command fsm.Configure, warnings []string, _ error) {
	command.Kind = fsm.ChangeDeleteGroup
	var own, keeping, forced []string
	for _, broker := range names {
		g, exists := state.Group(broker, request.Group)
		hasOffsets := state.HasOffsetsOn(broker, request.Group)
		for _, t := range state.OwnTopics(broker, request.Group) {
			if own = append(own, t.Name); request.WithTopics {
				command.Topics = append(command.Topics, fsm.ConfigChange[fsm.TopicConfig]{Scope: broker, Name: t.Name, Before: &t.TopicConfig})
			}
		}
		if !exists && (!hasOffsets || !request.WithOffsets) {
			continue
		}
		change := fsm.ConfigChange[fsm.GroupConfig]{Scope: broker, Name: request.Group}
		if exists {
			change.Before = &g.GroupConfig
		}
		forbidden, unrecorded := s.forbiddenTopics(ctx, state, broker, request.Group)
		command.Groups, command.Settings, warnings = append(command.Groups, change), append(command.Settings, forbidden...), append(warnings, unrecorded...)
		switch {
		case request.WithOffsets || !hasOffsets:
		case s.traitsOf(ctx, state, broker).recreatesGroups:
			forced = append(forced, broker)
		default:
			keeping = append(keeping, broker)
			continue
		}
		command.DropOffsets = append(command.DropOffsets, broker)
	}
	if len(command.Groups)+len(command.Topics) == 0 {
		return command, nil, NotFound(onBrokerName("group "+request.Group+" does not exist", request.Broker))
	}
	v := s.surveyOf(state, s.brokers.Health(ctx, state))
	return command, append(v.groupDeletionWarnings(request, names, own, keeping, forced), warnings...), nil
}

func (v survey) groupDeletionWarnings(request api.GroupDeletion, brokers, own, keeping, forced []string) (warnings []string) {
	queues := slices.DeleteFunc(v.queuesOf(request.Group, nil), func(q lag.Queue) bool { return !slices.Contains(brokers, q.Broker) })
	all := lag.Sum(queues).Messages
	retries := lag.Sum(slices.DeleteFunc(queues, func(q lag.Queue) bool { return !fsm.IsRetryOf(request.Group, q.Topic) })).Messages
	var dead int64
	for _, broker := range brokers {
		dead += v.deadLettersOn(broker, request.Group)
	}
	warn := func(applies bool, format string, args ...any) {
		if applies {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		}
	}
	warn(all+dead > 0, "the group leaves unread: messages %d, retries that are due %d, dead letters %d", all-retries, retries, dead)
	warn(len(keeping) > 0, "its offsets stay; --with-offsets removes them too")
	warn(len(forced) > 0, "its offsets go too on %s, which would otherwise create the group again at once", words.Abridge(forced))
	warn(len(own) > 0 && !request.WithTopics, "these topics of its own stay, and --with-topics deletes them too: %s", strings.Join(sorted.Set(own), ", "))
	return warnings
}

func (s *Service) checkKept(group string) error {
	if !s.brokers.Keeps(group) {
		return fsm.Invalid("groupName", "%q is RocketMQ's own, so Gantry leaves it alone", group)
	}
	return nil
}

// PutGroups creates or replaces groups on one broker name.
func (s *Service) PutGroups(ctx context.Context, by Actor, broker string, groups []fsm.GroupConfig) (Configured, error) {
	for _, group := range groups {
		if err := cmp.Or(checkAttributes(group.Attributes, groupAttributeRules()), s.checkKept(group.Name)); err != nil {
			return Configured{}, err
		}
	}
	return s.configure(ctx, &Focus{}, func(*fsm.State) (fsm.Edit, error) {
		return fsm.PutGroups{Audit: by.Audit(), Broker: broker, Groups: groups}, nil
	})
}

// DeleteGroupOn is DeleteGroup for one of RocketMQ's tools, to which an unknown group is no error.
func (s *Service) DeleteGroupOn(ctx context.Context, by Actor, broker, name string, withOffsets bool) (Configured, error) {
	var unrecorded []string
	outcome, err := s.configure(ctx, onGroups(name), func(state *fsm.State) (fsm.Edit, error) {
		command := fsm.DeleteGroup{Audit: by.Audit(), Broker: broker, Name: name, DeleteOffsets: withOffsets}
		if state.Level() >= fsm.JobLevel {
			command.Settings, unrecorded = s.forbiddenTopics(ctx, state, broker, name)
		}
		return command, nil
	})
	outcome.Warnings = append(outcome.Warnings, unrecorded...)
	return outcome, err
}
