// Package wire reads a request's fields and body, and makes replies. It maps every error to its response code.
package wire

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"strings"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// Reader reads a request's header fields and keeps the first fault, so that
// a handler checks Err once.
type Reader struct {
	fields remoting.Fields
	broker string
	Err    error
}

// NewReader reads the fields of a request to a broker name.
func NewReader(fields remoting.Fields, broker string) Reader {
	return Reader{fields: fields, broker: broker}
}

// Note keeps a fault unless there is one already.
func (r *Reader) Note(err error) { r.Err = cmp.Or(r.Err, err) }

// Has is false for a blank field too, which is how Go sends an absent one.
func (r *Reader) Has(key string) bool { return strings.TrimSpace(r.fields.Get(key)) != "" }

func (r *Reader) checked(key string, check func(field, value string) error) string {
	value := r.fields.Get(key)
	r.Note(check(key, value))
	return value
}

// Text reads free text.
func (r *Reader) Text(key string) string { return r.checked(key, fsm.CheckText) }

// Topic reads a topic's name.
func (r *Reader) Topic(key string) string { return r.checked(key, fsm.CheckTopic) }

// Group reads a group's name.
func (r *Reader) Group(key string) string { return r.checked(key, fsm.CheckGroup) }

// OptionalTopic returns "" for an absent one.
func (r *Reader) OptionalTopic(key string) string {
	if !r.Has(key) {
		return ""
	}
	return r.Topic(key)
}

// Number reads a whole number from low to high.
func (r *Reader) Number(key string, low, high int64) int64 {
	text := r.fields.Get(key)
	value, err := strconv.ParseInt(text, 10, 64)
	switch {
	case text == "":
		r.Note(fsm.Invalid(key, "is missing"))
	case err != nil:
		r.Note(fsm.Invalid(key, "is %.40q, which is not a whole number of 64 bits", text))
	case value < low || value > high:
		r.Note(fsm.Invalid(key, "is %d; it must be from %d to %d", value, low, high))
	default:
		return value
	}
	return 0
}

// NumberOr is Number for a field that may be absent.
func (r *Reader) NumberOr(key string, absent, low, high int64) int64 {
	if !r.Has(key) {
		return absent
	}
	return r.Number(key, low, high)
}

// Int32 reads a number of 32 bits.
func (r *Reader) Int32(key string) int32 {
	return int32(r.Number(key, math.MinInt32, math.MaxInt32))
}

// QueueID reads the field queueId.
func (r *Reader) QueueID() int32 { return int32(r.Number("queueId", 0, fsm.MaxQueues-1)) }

// CommitLogOffset reads a broker's message id: its IPv4 or IPv6 address, its port and the offset, in hex.
func (r *Reader) CommitLogOffset(key string) int64 {
	text := r.fields.Get(key)
	id, err := hex.DecodeString(text)
	if err != nil || len(id) != 16 && len(id) != 28 {
		r.Note(fsm.Invalid(key, "is %.60q, which is not a message id that a broker gave", text))
		return 0
	}
	return int64(binary.BigEndian.Uint64(id[len(id)-8:]))
}

// Queue reads the fields that name a group's place in a queue.
func (r *Reader) Queue() fsm.QueueKey {
	return fsm.NewQueueKey(r.broker, r.Group("consumerGroup"), r.Topic("topic"), r.QueueID())
}

// Flag is false for an absent one.
func (r *Reader) Flag(key string) bool {
	text := r.fields.Get(key)
	set := strings.EqualFold(text, "true")
	if !set && text != "" && !strings.EqualFold(text, "false") {
		r.Note(fsm.Invalid(key, "is %.40q; it must be true or false", text))
	}
	return set
}

// ReadBody decodes a request's body over the defaults already in target.
func ReadBody[Body any](request *remoting.Request, target *Body) error {
	if len(request.Body) == 0 {
		return fsm.Invalid("body", "is missing")
	}
	if err := fastjson.Unmarshal(request.Body, target); err != nil {
		return fsm.Invalid("body", "cannot be read: %v", err)
	}
	return nil
}
