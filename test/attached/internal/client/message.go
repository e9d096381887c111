package client

import (
	"encoding/binary"
	"errors"
	"strconv"
)

// Message is a numbered message in its place. Offsets are used again after a truncation,
// and numbers never are.
type Message struct {
	Queue          Queue
	Offset, Number int64
}

// Body returns the body of the message with a number.
func Body(number int64) []byte { return strconv.AppendInt(nil, number, 10) }

// Number returns the number in a body, or -1 if it holds something else.
func Number(body []byte) int64 {
	if number, err := strconv.ParseInt(string(body), 10, 64); err == nil {
		return number
	}
	return -1
}

// Where a stored record with IPv4 hosts has its fields.
const (
	queueOffsetAt = 20
	bodySizeAt    = 84
	bodyAt        = 88
)

var errBadRecord = errors.New("a pull's reply holds a malformed record")

// decodeMessages reads the body of a pull's reply.
func decodeMessages(q Queue, data []byte) (messages []Message, _ error) {
	for len(data) > 0 {
		if len(data) < bodyAt {
			return nil, errBadRecord
		}
		size, bodyEnd := int(binary.BigEndian.Uint32(data)), bodyAt+int(binary.BigEndian.Uint32(data[bodySizeAt:]))
		if bodyEnd > size || size > len(data) {
			return nil, errBadRecord
		}
		messages = append(messages, Message{Queue: q, Offset: int64(binary.BigEndian.Uint64(data[queueOffsetAt:])), Number: Number(data[bodyAt:bodyEnd])})
		data = data[size:]
	}
	return messages, nil
}
