package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/record"
)

// toolsGroup exists on every broker, for tools that read messages. A pull under a real group's
// name would take that group's pending reset.
const toolsGroup = "TOOLS_CONSUMER"

// Message is what tells one stored message from any other at its offset.
type Message struct {
	Offset int64 `json:"offset"`
	// StoreMillis and StoreHost are the clock and the address of the master that took it.
	StoreMillis int64          `json:"storeMillis"`
	StoreHost   netip.AddrPort `json:"storeHost"`
}

// The reasons for which a broker has no message at an offset.
var (
	ErrExpired   = errors.New("the message has expired")
	ErrCompacted = errors.New("the message has been compacted away")
	ErrBeyondEnd = errors.New("the queue is not that long")
)

func messageOf(h record.Head, whole bool) (Message, bool) {
	return Message{Offset: h.Offset, StoreMillis: h.StoreMillis, StoreHost: h.StoreHost}, whole
}

// LastMessage returns the last of those in the body of a pull's reply.
func LastMessage(records []byte) (_ Message, ok bool) { return messageOf(record.Last(records)) }

// Message reads the one at an offset. It fails with a refusal if the topic cannot be read.
func (c *Client) Message(ctx context.Context, topic string, queue int32, offset int64) (Message, error) {
	records, _, err := c.pull(ctx, topic, queue, offset, 1)
	if err != nil {
		return Message{}, err
	}
	switch m, whole := messageOf(record.First(records)); {
	case !whole:
		return m, fmt.Errorf("a message of topic %s has only %d bytes", topic, len(records))
	case m.Offset > offset: // The broker gives the next that it has kept.
		return m, ErrCompacted
	default:
		return m, nil
	}
}

// Read returns up to so many messages from an offset on, and where to go on. It returns none
// where they have expired, and at the end.
func (c *Client) Read(ctx context.Context, topic string, queue int32, offset int64, most int32) (_ []record.Record, next int64, _ error) {
	data, next, err := c.pull(ctx, topic, queue, offset, most)
	if errors.Is(err, ErrExpired) || errors.Is(err, ErrBeyondEnd) {
		return nil, next, nil
	} else if err != nil {
		return nil, offset, err
	}
	records, err := record.ReadAll(data)
	return records, next, err
}

func (c *Client) pull(ctx context.Context, topic string, queue int32, offset int64, most int32) (records []byte, next int64, _ error) {
	const withSubscription int32 = 4
	reply, err := c.call(ctx, request(remoting.PullMessage, physical(topic, queue,
		field("consumerGroup", toolsGroup), field("queueOffset", offset),
		field("maxMsgNums", most), field("sysFlag", withSubscription), field("commitOffset", "0"), field("suspendTimeoutMillis", "0"),
		field("subscription", "*"), field("subVersion", "0"), field("expressionType", "TAG"))...))
	if err != nil && !Refused(err, remoting.PullNotFound, remoting.PullRetryImmediately, remoting.PullOffsetMoved) {
		return nil, offset, err
	}
	switch next, _ = number(reply, "nextBeginOffset"); {
	case err == nil:
		return reply.Body, next, nil
	case next > offset: // 4.9 answers PULL_RETRY_IMMEDIATELY for a queue that has expired as a whole, and leaves its start where it was.
		return nil, next, ErrExpired
	default:
		return nil, offset, ErrBeyondEnd
	}
}
