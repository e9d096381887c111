package broker

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/gantrymq/gantry/internal/body"
	"github.com/gantrymq/gantry/remoting"
)

// toolsGroup exists on every broker, for tools that read messages.
const toolsGroup = "TOOLS_CONSUMER"

// Ranges returns a topic's first queues, by id. A store can hold queues that the topic's
// config does not list, or that have no config at all; 202 leaves those out.
func (c *Client) Ranges(ctx context.Context, topic string, queues int32) ([]body.QueueRange, error) {
	stats, err := fetch[body.TopicStats](ctx, c, request(remoting.GetTopicStats, field("topic", topic), field("lo", false)))
	if err != nil && !Refused(err, remoting.TopicNotExist) {
		return nil, err
	}
	listed := map[int32]body.QueueRange{}
	for queue, r := range stats.Queues {
		listed[queue.QueueID] = r
	}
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

// Search returns the offset for a time. 4.x gives the nearest message, which may be the
// last one before it.
func (c *Client) Search(ctx context.Context, topic string, queue int32, unixMillis int64) (int64, error) {
	return c.offset(ctx, request(remoting.SearchOffsetByTimestamp, physical(topic, queue, field("timestamp", unixMillis))...))
}

func (c *Client) offset(ctx context.Context, request *remoting.Command) (int64, error) {
	reply, err := c.call(ctx, request)
	if err != nil {
		return 0, err
	}
	offset, err := strconv.ParseInt(reply.Fields.Get("offset"), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("the reply to request %d has no offset: %w", request.Code, err)
	}
	return max(0, offset), nil
}

// EndAt returns where a queue, which now has the range r, ended at a time by the broker's
// clock. It errs on the low side.
func (c *Client) EndAt(ctx context.Context, topic string, queue int32, r body.QueueRange, unixMillis int64) (int64, error) {
	if r.Max == 0 || 0 < r.UpdatedMillis && r.UpdatedMillis < unixMillis {
		return r.Max, nil
	}
	offset, err := c.Search(ctx, topic, queue, unixMillis)
	if err != nil || offset >= r.Max {
		return min(offset, r.Max), err
	}
	stored, err := c.StoreTime(ctx, topic, queue, offset)
	if Refused(err) { // The topic cannot be read.
		return offset, nil
	}
	if stored < unixMillis {
		offset++
	}
	return offset, err
}

// Where a stored message keeps its offset, its flags and, after an IPv4 born host, its store time.
const (
	offsetAt     = 20
	sysFlagAt    = 36
	storeTimeAt  = 56
	bornHostIPv6 = 1 << 4
)

// StoreTime returns when a message was stored, by the clock of the master that took it.
func (c *Client) StoreTime(ctx context.Context, topic string, queue int32, offset int64) (int64, error) {
	const withSubscription int32 = 4
	reply, err := c.call(ctx, request(remoting.PullMessage,
		field("consumerGroup", toolsGroup), field("topic", topic), field("queueId", queue), field("queueOffset", offset),
		field("maxMsgNums", "1"), field("sysFlag", withSubscription), field("commitOffset", "0"), field("suspendTimeoutMillis", "0"),
		field("subscription", "*"), field("subVersion", "0"), field("expressionType", "TAG")))
	if err != nil {
		return 0, err
	}
	at, message := storeTimeAt, reply.Body
	if len(message) > storeTimeAt && binary.BigEndian.Uint32(message[sysFlagAt:])&bornHostIPv6 != 0 {
		at += 12
	}
	if len(message) < at+8 {
		return 0, fmt.Errorf("a message of topic %s has only %d bytes", topic, len(message))
	}
	if int64(binary.BigEndian.Uint64(message[offsetAt:])) > offset { // A compacted topic gives the next that it has kept.
		return 0, &RefusalError{Request: remoting.PullMessage, Code: remoting.PullOffsetMoved, Remark: "the message is gone"}
	}
	return int64(binary.BigEndian.Uint64(message[at:])), nil
}
