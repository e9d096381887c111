package rocketmq

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

func (c *Client) do(ctx context.Context, request *remoting.Command) error {
	_, err := c.call(ctx, request)
	return err
}

// PutTopic makes a topic, which now has the attributes old, equal to topic.
func (c *Client) PutTopic(ctx context.Context, topic fsm.TopicConfig, old fsm.Attributes) error {
	var changes []string
	signed := attributeChange(old, topic.Attributes)
	for _, key := range slices.Sorted(maps.Keys(signed)) {
		changes = append(changes, strings.TrimSuffix(key+"="+signed[key], "="))
	}
	return c.do(ctx, request(remoting.UpdateTopic,
		field("topic", topic.Name), field("defaultTopic", "TBW102"), field("readQueueNums", topic.ReadQueues), field("writeQueueNums", topic.WriteQueues),
		field("perm", topic.Perm), field("topicFilterType", topic.FilterType), field("topicSysFlag", topic.SysFlag), field("order", topic.Order),
		field("attributes", strings.Join(changes, ","))))
}

// PutGroup is PutTopic for a group.
func (c *Client) PutGroup(ctx context.Context, group fsm.GroupConfig, old fsm.Attributes) error {
	group.Attributes = attributeChange(old, group.Attributes)
	data, err := fastjson.Marshal(group)
	if err != nil {
		return err
	}
	return c.do(ctx, &remoting.Command{Code: remoting.UpdateGroup, Body: data})
}

// attributeChange names only what differs: a broker refuses to set a fixed attribute again.
func attributeChange(old, next fsm.Attributes) fsm.Attributes {
	change := fsm.Attributes{}
	for key, value := range next {
		if old[key] != value {
			change["+"+key] = value
		}
	}
	for key := range old {
		if _, kept := next[key]; !kept {
			change["-"+key] = ""
		}
	}
	return change
}

// DeleteTopic destroys a topic's queues. After an error reply it goes by what the broker holds.
func (c *Client) DeleteTopic(ctx context.Context, topic string) error {
	err := c.do(ctx, request(remoting.DeleteTopicInBroker, field("topic", topic)))
	if !Refused(err) || Untouched(err) {
		return err
	}
	table, unread := fetch[body.TopicTable[fsm.TopicConfig]](ctx, c, request(remoting.GetAllTopicConfig))
	if _, remains := table.Topics[topic]; remains || unread != nil {
		return err
	}
	return nil
}

// OfferGroup names a group as a consumer would, so that a 5.x broker creates it if, and as,
// its own settings say.
func (c *Client) OfferGroup(ctx context.Context, group string) error {
	return c.do(ctx, request(remoting.GetGroupConfig, field("group", group)))
}

// DeleteGroup spells its flag both as 4.x and as 5.x reads it.
func (c *Client) DeleteGroup(ctx context.Context, group string, withOffsets bool) error {
	return c.do(ctx, request(remoting.DeleteGroup, field("groupName", group), field("removeOffset", withOffsets), field("cleanOffset", withOffsets)))
}

func queueFields(key fsm.QueueKey, more ...remoting.Field) []remoting.Field {
	return physical(key.Topic, key.Queue, append(more, field("consumerGroup", key.Group))...)
}

// physical names a queue as the broker's offset table does. For a static topic, a broker
// otherwise takes offsets to count across all the brokers that have held the queue.
func physical(topic string, queue int32, more ...remoting.Field) []remoting.Field {
	return append(more, field("topic", topic), field("queueId", queue), field("lo", false))
}

// Commit stores an offset, which a live consumer will overwrite.
func (c *Client) Commit(ctx context.Context, key fsm.QueueKey, offset int64) error {
	return c.do(ctx, request(remoting.UpdateConsumerOffset, queueFields(key, field("commitOffset", offset))...))
}

// Committed returns the offset from which a consumer would start.
func (c *Client) Committed(ctx context.Context, key fsm.QueueKey) (int64, error) {
	return c.offset(ctx, request(remoting.QueryConsumerOffset, queueFields(key)...))
}

// ResetQueue stores an offset and sends the queue's next pull there. It is only for a broker
// whose Settings have ResetsOnServer: any other ignores the offset, and rewinds the whole topic.
// The broker refuses an offset that has expired, so its oldest message stands in for one.
func (c *Client) ResetQueue(ctx context.Context, key fsm.QueueKey, offset int64) error {
	resetTo := func(offset int64) error {
		return c.do(ctx, resetRequest(key.RowKey, field("isForce", true), field("queueId", key.Queue), field("offset", offset)))
	}
	refusal := resetTo(offset)
	if !Refused(refusal, remoting.SystemError) {
		return refusal
	}
	if start, err := c.Start(ctx, key.Topic, key.Queue); err == nil && offset < start {
		return resetTo(start)
	}
	return refusal
}

// PushOffsets has a broker without ResetsOnServer send a group's live consumers to its stored
// offsets, in every write queue, and returns those by id. It asks for a reset to the end that may
// not go forward.
func (c *Client) PushOffsets(ctx context.Context, key fsm.RowKey) (map[int32]int64, error) {
	members, err := c.Consumers(ctx, key.Group)
	if err != nil {
		return nil, err
	}
	reset := resetRequest(key, field("isForce", false))
	// C++ clients need a layout of their own, which the broker picks by the caller's language.
	if !slices.ContainsFunc(members.Connections, func(m body.Connection) bool { return m.Language != "CPP" }) {
		reset.Language = "CPP"
	}
	pushed, err := fetch[body.ResetOffsets](ctx, c, reset)
	offsets := map[int32]int64{}
	for queue, offset := range pushed.Offsets {
		offsets[queue.QueueID] = offset
	}
	return offsets, err
}

func resetRequest(key fsm.RowKey, more ...remoting.Field) *remoting.Command {
	return request(remoting.ResetOffset, append(more, field("group", key.Group), field("topic", key.Topic), field("timestamp", "-1"))...)
}
