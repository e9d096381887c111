package admin

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"strings"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
)

// fieldReader reads a request's header fields and keeps the first fault, so that
// a handler checks err once.
type fieldReader struct {
	fields remoting.Fields
	broker string
	err    error
}

func (r *fieldReader) note(err error) { r.err = cmp.Or(r.err, err) }

// has is false for a blank field too, which is how Go sends an absent one.
func (r *fieldReader) has(key string) bool { return strings.TrimSpace(r.fields.Get(key)) != "" }

func (r *fieldReader) checked(key string, check func(field, value string) error) string {
	value := r.fields.Get(key)
	r.note(check(key, value))
	return value
}

func (r *fieldReader) text(key string) string  { return r.checked(key, fsm.CheckText) }
func (r *fieldReader) topic(key string) string { return r.checked(key, fsm.CheckTopic) }
func (r *fieldReader) group(key string) string { return r.checked(key, fsm.CheckGroup) }

func (r *fieldReader) optionalTopic(key string) string {
	if !r.has(key) {
		return ""
	}
	return r.topic(key)
}

func (r *fieldReader) number(key string, low, high int64) int64 {
	text := r.fields.Get(key)
	value, err := strconv.ParseInt(text, 10, 64)
	switch {
	case text == "":
		r.note(fsm.Invalid(key, "is missing"))
	case err != nil:
		r.note(fsm.Invalid(key, "is %.40q, which is not a whole number of 64 bits", text))
	case value < low || value > high:
		r.note(fsm.Invalid(key, "is %d; it must be from %d to %d", value, low, high))
	default:
		return value
	}
	return 0
}

func (r *fieldReader) numberOr(key string, absent, low, high int64) int64 {
	if !r.has(key) {
		return absent
	}
	return r.number(key, low, high)
}

func (r *fieldReader) int32(key string) int32 {
	return int32(r.number(key, math.MinInt32, math.MaxInt32))
}

func (r *fieldReader) queueID() int32 { return int32(r.number("queueId", 0, fsm.MaxQueues-1)) }

// commitLogOffset reads a broker's message id: its IPv4 or IPv6 address, its port and the offset, in hex.
func (r *fieldReader) commitLogOffset(key string) int64 {
	text := r.fields.Get(key)
	id, err := hex.DecodeString(text)
	if err != nil || len(id) != 16 && len(id) != 28 {
		r.note(fsm.Invalid(key, "is %.60q, which is not a message id that a broker gave", text))
		return 0
	}
	return int64(binary.BigEndian.Uint64(id[len(id)-8:]))
}

// queue reads the fields that name a group's place in a queue.
func (r *fieldReader) queue() fsm.QueueKey {
	return queueKey(r.broker, r.group("consumerGroup"), r.topic("topic"), r.queueID())
}

func (r *fieldReader) flag(key string) bool {
	text := r.fields.Get(key)
	set := strings.EqualFold(text, "true")
	if !set && text != "" && !strings.EqualFold(text, "false") {
		r.note(fsm.Invalid(key, "is %.40q; it must be true or false", text))
	}
	return set
}

// readBody decodes a request's body over the defaults already in target.
func readBody[Body any](request *remoting.Request, target *Body) error {
	if len(request.Body) == 0 {
		return fsm.Invalid("body", "is missing")
	}
	if err := remoting.UnmarshalBody(request.Body, target); err != nil {
		return fsm.Invalid("body", "cannot be read: %v", err)
	}
	return nil
}
