package rocketmq

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// Ranges returns a topic's first queues by id, or with 0 those of its config. A store can hold queues that the topic's
// config does not list, or that have no config at all; GET_TOPIC_STATS_INFO leaves those out.
func (c *Client) Ranges(ctx context.Context, topic string, queues int32) ([]body.QueueRange, error) {
	stats, err := fetch[body.TopicStats](ctx, c, request(remoting.GetTopicStats, field("topic", topic), field("lo", false)))
	if err != nil && !Refused(err, remoting.TopicNotExist) {
		return nil, err
	}
	listed := map[int32]body.QueueRange{}
	for queue, r := range stats.Queues {
		listed[queue.QueueID] = r
	}
	queues = cmp.Or(queues, int32(len(listed)))
	ranges := make([]body.QueueRange, queues)
	for id := range queues {
		r, found := listed[id]
		if !found {
			if r.Max, err = c.End(ctx, topic, id); err != nil {
				return nil, err
			}
		}
		r.Max = max(0, r.Max)
		ranges[id] = r
	}
	return ranges, nil
}

// Start returns the offset of a queue's oldest message.
func (c *Client) Start(ctx context.Context, topic string, queue int32) (int64, error) {
	return c.offset(ctx, request(remoting.GetMinOffset, physical(topic, queue)...))
}

// End returns the offset that a queue's next message will get.
func (c *Client) End(ctx context.Context, topic string, queue int32) (int64, error) {
	return c.offset(ctx, request(remoting.GetMaxOffset, physical(topic, queue)...))
}

func (c *Client) offset(ctx context.Context, request *remoting.Command) (int64, error) {
	reply, err := c.call(ctx, request)
	if err != nil {
		return 0, err
	}
	offset, err := number(reply, "offset")
	if err != nil {
		return 0, fmt.Errorf("the reply to request %d has no offset: %w", request.Code, err)
	}
	return max(0, offset), nil
}

func number(reply *remoting.Command, key string) (int64, error) {
	return strconv.ParseInt(reply.Fields.Get(key), 10, 64)
}

// Range returns one queue's, without the time of its last message.
func (c *Client) Range(ctx context.Context, topic string, queue int32) (r body.QueueRange, err error) {
	if r.Min, err = c.Start(ctx, topic, queue); err == nil {
		r.Max, err = c.End(ctx, topic, queue)
	}
	return r, err
}
