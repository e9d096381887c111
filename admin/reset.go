package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/words"
)

// Reset moves a group in one log entry, whether or not it is online.
func (s *Service) Reset(ctx context.Context, by Actor, request api.ResetRequest) (api.Change, error) {
	to, err := readDestination(request.To)
	named, badTopic := readTopicSet(request.Topic, request.Topics)
	if err := cmp.Or(fsm.CheckExistingGroup("group", request.Group), badTopic, err); err != nil {
		return api.Change{}, err
	}
	if len(request.Queues) > 0 && len(named) == 0 {
		return api.Change{}, fsm.Invalid("topic", "is missing; queue ids mean nothing without one")
	}
	options := request.ChangeOptions
	request.ChangeOptions = api.ChangeOptions{}
	return s.carryOut(ctx, move{options: options, subject: subjectOf(request), focus: &Focus{Groups: []string{request.Group}, Topics: named}, pins: true, ask: by.asking(request.Group), prepare: func(state *fsm.State) (prepared, error) {
		plan, err := s.planReset(ctx, state, request, named, to)
		return prepared{
			groups: []string{request.Group}, note: named.of(request.Group) + " " + to.words,
			edit: func(options fsm.ChangeOptions) fsm.Edit {
				return fsm.ResetOffsets{Audit: by.Audit(), Options: options, Offsets: plan.offsets, Relative: request.To.Shift != nil, BackOnly: request.BackOnly}
			},
			explain: func(reply *api.Change) {
				reply.Skipped, reply.Warnings = describeSkipped(plan.skipped), append(reply.Warnings, plan.warnings...)
				if !state.HasGroup(request.Group) {
					reply.Warnings = append(reply.Warnings, "group "+request.Group+" is new")
				}
			},
		}, err
	}})
}

// resetPlan is where a reset takes each queue.
type resetPlan struct {
	offsets  []fsm.QueueOffset
	skipped  []fsm.SkippedTopic
	warnings []string
}

func (s *Service) planReset(ctx context.Context, state *fsm.State, request api.ResetRequest, named topicSet, to destination) (plan resetPlan, _ error) {
	brokers, err := s.selectBrokers(state, request.Broker)
	if err := cmp.Or(state.CheckGroupToWrite("group", request.Group), err, checkNotLite(state, request.Group)); err != nil {
		return plan, err
	}
	if to.at == nil && to.offset == nil {
		return s.planListed(state, request, named)
	}
	topics, skipped, err := topicsToReset(state, request.Group, named, brokers)
	if err != nil {
		return plan, err
	}
	if len(topics) > len(named) && len(request.Queues) > 0 {
		return plan, fsm.Invalid("broker", "is missing; each broker name has its own queues with those ids")
	}
	queues := queuesToReset(request, topics)
	var found []int64
	if to.at == nil {
		found = slices.Repeat([]int64{*to.offset}, len(queues))
	} else if found, err = s.brokers.Locate(ctx, state, *to.at, queues); errors.Is(err, ErrNoMessages) {
		found, plan.warnings, err = s.locateByCheckpoint(ctx, request.Group, to.at.Time, queues)
	}
	if err != nil {
		return plan, err
	}
	for i, key := range queues {
		plan.offsets = append(plan.offsets, fsm.QueueOffset{QueueKey: key, Offset: found[i]})
	}
	if plan.skipped = skipped; to.at != nil && time.Until(to.at.Time) > presentSpan {
		plan.warnings = append(plan.warnings, to.at.Time.UTC().Format(time.RFC3339)+" is in the future, so this goes to the ends of the queues")
	}
	return plan, nil
}

// locateByCheckpoint skips nothing: a group cannot have been past a message that was yet to come.
func (s *Service) locateByCheckpoint(ctx context.Context, group string, at time.Time, queues []fsm.QueueKey) (offsets []int64, warnings []string, _ error) {
	found := s.findCheckpoint(ctx, checkpointQuery{Group: group, At: at})
	if len(found.Rows) == 0 {
		return nil, nil, Refusal("%s", words.Sentences(ErrNoMessages.Error(), "no checkpoint from before that time has offsets of group "+group,
			describeOldest(found.Oldest), "reset to the earliest offset or to a number instead"))
	}
	rows := map[fsm.RowKey]fsm.Row{}
	for _, row := range found.Rows {
		rows[row.RowKey] = row
	}
	for _, key := range queues {
		offsets = append(offsets, max(0, rows[key.RowKey].At(key.Queue)))
	}
	where := fmt.Sprintf("%v, so this is where the group stood at the checkpoint of %s", ErrNoMessages, found.Time.UTC().Format(time.RFC3339))
	return offsets, append(found.missed, where), nil
}

func queuesToReset(request api.ResetRequest, topics []fsm.Topic) (keys []fsm.QueueKey) {
	for _, topic := range topics {
		ids := slices.Compact(slices.Sorted(slices.Values(request.Queues)))
		for id := int32(0); len(request.Queues) == 0 && id < topic.ReadQueues; id++ {
			ids = append(ids, id)
		}
		for _, id := range ids {
			keys = append(keys, fsm.NewQueueKey(topic.Broker, request.Group, topic.Name, id))
		}
	}
	return keys
}

// topicsToReset takes a topic on every broker name, if the group has offsets on it on any. It leaves
// a retry topic out unless it is named: its offsets have nothing to do with those of the other topics.
func topicsToReset(state *fsm.State, group string, named topicSet, brokers []string) (topics []fsm.Topic, skipped []fsm.SkippedTopic, _ error) {
	placed := func(name string) []fsm.Topic {
		return slices.DeleteFunc(slices.Collect(state.TopicsNamed(name)), func(t fsm.Topic) bool { return !slices.Contains(brokers, t.Broker) })
	}
	for _, name := range named {
		found := placed(name)
		if len(found) == 0 {
			return nil, nil, fsm.NoTopic(name)
		}
		topics = append(topics, found...)
	}
	if len(named) > 0 {
		return topics, nil, nil
	}
	for _, row := range state.Rows(group) {
		switch _, exists := state.Topic(row.Broker, row.Topic); {
		case !slices.Contains(brokers, row.Broker):
		case fsm.IsRetryOf(group, row.Topic):
			skipped = append(skipped, fsm.SkippedTopic{Broker: row.Broker, Topic: row.Topic, Reason: fsm.SkipRetryTopic})
		case !exists:
			skipped = append(skipped, fsm.SkippedTopic{Broker: row.Broker, Topic: row.Topic, Reason: fsm.SkipNoConfig})
		}
	}
	for _, name := range state.TopicsWithOffsets(group) {
		if !fsm.IsRetryOf(group, name) {
			topics = append(topics, placed(name)...)
		}
	}
	if len(topics) == 0 {
		return nil, nil, NotFound("group " + group + " has no offsets on any topic that could be reset; name a topic")
	}
	return topics, skipped, nil
}
