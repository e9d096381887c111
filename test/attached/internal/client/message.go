package client

import (
	"encoding/binary"
	"errors"
	"strconv"
	"strings"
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
	queueIDAt        = 12
	queueOffsetAt    = 20
	physicalOffsetAt = 28
	attemptAt        = 72
	bodySizeAt       = 84
	bodyAt           = 88
)

var errBadRecord = errors.New("a reply holds a malformed record")

// record is a message as a broker delivers it.
type record struct {
	Message
	physicalOffset   int64
	queueID, attempt int32
	// receipt is the property POP_CK, which a broker sets on a popped retry.
	receipt string
}

// decodeRecords reads the body of a reply to a pull or a pop.
func decodeRecords(q Queue, data []byte) (records []record, _ error) {
	order := binary.BigEndian
	for len(data) > 0 {
		if len(data) < bodyAt {
			return nil, errBadRecord
		}
		size, bodyEnd := int(order.Uint32(data)), bodyAt+int(order.Uint32(data[bodySizeAt:]))
		if bodyEnd > size || size > len(data) {
			return nil, errBadRecord
		}
		_, receipt, _ := strings.Cut(string(data[bodyEnd:size]), "POP_CK\x01")
		receipt, _, _ = strings.Cut(receipt, "\x02")
		records = append(records, record{
			Message:        Message{Queue: q, Offset: int64(order.Uint64(data[queueOffsetAt:])), Number: Number(data[bodyAt:bodyEnd])},
			queueID:        int32(order.Uint32(data[queueIDAt:])),
			physicalOffset: int64(order.Uint64(data[physicalOffsetAt:])), attempt: int32(order.Uint32(data[attemptAt:])), receipt: receipt,
		})
		data = data[size:]
	}
	return records, nil
}
