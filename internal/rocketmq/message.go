package rocketmq

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"

	"github.com/gantrymq/gantry/remoting"
)

// toolsGroup exists on every broker, for tools that read messages.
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

// The layout of a stored record. Each host takes 8 bytes, or 20 if it is flagged as IPv6.
const (
	offsetAt      = 20
	sysFlagAt     = 36
	bornHostAt    = 48
	bornHostIPv6  = 1 << 4
	storeHostIPv6 = 1 << 5
)

func ipSize(flags, ipv6 uint32) int {
	if flags&ipv6 != 0 {
		return 16
	}
	return 4
}

func readMessage(record []byte) (m Message, ok bool) {
	if len(record) < bornHostAt {
		return m, false
	}
	flags := binary.BigEndian.Uint32(record[sysFlagAt:])
	timeAt, hostSize := bornHostAt+ipSize(flags, bornHostIPv6)+4, ipSize(flags, storeHostIPv6)
	if len(record) < timeAt+8+hostSize+4 {
		return m, false
	}
	host := record[timeAt+8:]
	ip, _ := netip.AddrFromSlice(host[:hostSize])
	return Message{
		Offset: int64(binary.BigEndian.Uint64(record[offsetAt:])), StoreMillis: int64(binary.BigEndian.Uint64(record[timeAt:])),
		StoreHost: netip.AddrPortFrom(ip.Unmap(), binary.BigEndian.Uint16(host[hostSize+2:])),
	}, true
}

// LastMessage returns the last of those in the body of a pull's reply.
func LastMessage(records []byte) (_ Message, ok bool) {
	for len(records) >= bornHostAt {
		size := int(binary.BigEndian.Uint32(records))
		if size < bornHostAt || size >= len(records) {
			break
		}
		records = records[size:]
	}
	return readMessage(records)
}

// Message reads the one at an offset. It fails with a refusal if the topic cannot be read.
func (c *Client) Message(ctx context.Context, topic string, queue int32, offset int64) (Message, error) {
	const withSubscription int32 = 4
	reply, err := c.call(ctx, request(remoting.PullMessage, physical(topic, queue,
		field("consumerGroup", toolsGroup), field("queueOffset", offset),
		field("maxMsgNums", "1"), field("sysFlag", withSubscription), field("commitOffset", "0"), field("suspendTimeoutMillis", "0"),
		field("subscription", "*"), field("subVersion", "0"), field("expressionType", "TAG"))...))
	if Refused(err, remoting.PullNotFound, remoting.PullRetryImmediately, remoting.PullOffsetMoved) {
		// 4.9 answers PULL_RETRY_IMMEDIATELY for a queue that has expired as a whole, and leaves its start
		// where it was.
		if next, _ := number(reply, "nextBeginOffset"); next > offset {
			return Message{}, ErrExpired
		}
		return Message{}, ErrBeyondEnd
	}
	if err != nil {
		return Message{}, err
	}
	switch m, whole := readMessage(reply.Body); {
	case !whole:
		return m, fmt.Errorf("a message of topic %s has only %d bytes", topic, len(reply.Body))
	case m.Offset > offset: // The broker gives the next that it has kept.
		return m, ErrCompacted
	default:
		return m, nil
	}
}
