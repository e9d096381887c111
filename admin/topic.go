package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/lag"
	"github.com/gantrymq/gantry/fsm"
)

// Topics lists all topics.
func (s *Service) Topics(ctx context.Context) (api.Topics, error) {
	state, err := s.node.View(ctx)
	if err != nil {
		return api.Topics{}, err
	}
	return api.Topics{Topics: s.surveyOf(state, s.brokers.Health(ctx, state)).describeTopics(slices.Collect(state.Topics()))}, nil
}

func (v survey) describeTopics(topics []fsm.Topic) []api.Topic {
	list, readers := make([]api.Topic, len(topics)), v.state.Readers()
	for i, t := range topics {
		list[i] = describeTopic(t)
		for _, group := range readers[t.Name] {
			if v.state.HasOffsets(fsm.RowKey{Group: group, Broker: t.Broker, Topic: t.Name}) {
				list[i].Groups++
			}
		}
		for _, q := range v.ranges(t) {
			if list[i].Messages = new(q.End - q.Start + *cmp.Or(list[i].Messages, new(int64))); q.LastMessage.After(list[i].LastMessage) {
				list[i].LastMessage = q.LastMessage
			}
		}
	}
	return list
}

func describeTopic(t fsm.Topic) api.Topic {
	return api.Topic{
		Name: t.Name, Broker: t.Broker, ReadQueues: t.ReadQueues, WriteQueues: t.WriteQueues,
		Perm: t.Perm, Order: t.Order, FilterType: t.FilterType, SysFlag: t.SysFlag, Attributes: t.Attributes,
	}
}

// ranges costs the brokers no request: a queue's newest anchor is its last message.
func (v survey) ranges(t fsm.Topic) (ranges []api.QueueRange) {
	for id, end := range v.state.KnownEnds(t.Broker, t.Name).Offsets {
		queue := fsm.Queue{Broker: t.Broker, Topic: t.Name, ID: int32(id)}
		r := api.QueueRange{
			Queue: api.Queue{Broker: t.Broker, Topic: t.Name, ID: queue.ID}, Start: min(end, v.brokers[t.Broker].Start(t.Name, queue.ID)), End: end,
			Written: t.Writable() && queue.ID < t.WriteQueues,
		}
		if newest := v.state.Lineage(queue).Newest(); newest.StoreMillis > 0 {
			r.LastMessage = time.UnixMilli(newest.StoreMillis).UTC()
		}
		ranges = append(ranges, r)
	}
	return ranges
}

// held counts a topic's messages on a broker name.
func (v survey) held(broker, topic string) (count int64) {
	for _, r := range v.ranges(fsm.Topic{Broker: broker, TopicConfig: fsm.TopicConfig{Name: topic}}) {
		count += r.End - r.Start
	}
	return count
}

func (v survey) unread(selected func(fsm.Queue) bool) lag.Unread {
	return lag.UnreadIn(v.state, v.brokers, selected)
}

// DescribeTopic returns a topic's settings, queues and groups.
func (s *Service) DescribeTopic(ctx context.Context, name string) (api.TopicDescription, error) {
	state, err := s.node.View(ctx)
	if err := cmp.Or(fsm.CheckText("topic", name), err); err != nil {
		return api.TopicDescription{}, err
	}
	topics := slices.Collect(state.TopicsNamed(name))
	if len(topics) == 0 {
		return api.TopicDescription{}, fsm.NoTopic(name)
	}
	v := s.surveyOf(state, s.brokers.Health(ctx, state))
	d := api.TopicDescription{Name: name, Brokers: v.describeTopics(topics), Queues: []api.QueueRange{}, Groups: []api.TopicReader{}, Differences: topicDisagreements(topics)}
	for _, t := range topics {
		d.Queues = append(d.Queues, v.ranges(t)...)
		d.Pending = append(d.Pending, pendingDeliveries(state, t.Broker, func(d fsm.Delivery) bool { return d.Subject == fsm.TopicSubject(t.Broker, name) })...)
	}
	for _, group := range state.Readers()[name] {
		reader := api.TopicReader{Name: group, Members: s.countMembers(state, group)}
		if total := lag.Sum(slices.DeleteFunc(v.queuesOf(group, nil), func(q lag.Queue) bool { return q.Topic != name })); total.Counted.Whole() {
			reader.Lag = &total.Messages
		}
		d.Groups = append(d.Groups, reader)
	}
	for _, j := range v.jobs {
		if slices.ContainsFunc(j.Reshape.Shrinks, func(k fsm.Shrink) bool { return k.Topic == name && k.Due(state) }) {
			d.Jobs = append(d.Jobs, describeJob(j))
		}
	}
	return d, nil
}
