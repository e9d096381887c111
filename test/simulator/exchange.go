package simulator

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// Codes that Gantry has no use for.
const (
	wipeWritePerm      remoting.Code = 205
	cleanExpiredQueues remoting.Code = 306
	addWritePerm       remoting.Code = 327

	messageIllegal        remoting.Code = 13
	subscriptionNotExist  remoting.Code = 24
	subscriptionNotLatest remoting.Code = 25
	noMessage             remoting.Code = 208
	notLeaderForQueue     remoting.Code = 501
)

// Call is a request as a server received it.
type Call struct {
	remoting.Command
	// Server is the Addr of the server, even if the request came to its VIP port.
	Server string
	// Broker is blank on a name server.
	Broker string
}

// Account returns the access key that the request is signed with.
func (c Call) Account() string { return c.Fields.Get("AccessKey") }

// Topic returns the topic that the request names, if any.
func (c Call) Topic() string {
	if c.Code == remoting.SendMessageV2 || c.Code == remoting.SendBatchMessage {
		return c.Fields.Get("b")
	}
	return c.Fields.Get("topic")
}

// Group returns the consumer group that the request names, if any.
func (c Call) Group() string {
	if c.Code == remoting.UpdateGroup {
		var config struct {
			Name string `json:"groupName"`
		}
		_ = fastjson.Unmarshal(c.Body, &config) // A malformed body names none.
		return config.Name
	}
	return cmp.Or(c.Fields.Get("consumerGroup"), c.Fields.Get("group"), c.Fields.Get("groupName"), c.Fields.Get("destGroup"))
}

// numberOr returns a field, or fallback if it is absent or malformed.
func (c Call) numberOr(key string, fallback int64) int64 {
	if number, err := strconv.ParseInt(c.Fields.Get(key), 10, 64); err == nil {
		return number
	}
	return fallback
}

func (c Call) number(key string) int64 { return c.numberOr(key, 0) }
func (c Call) flag(key string) bool    { return c.Fields.Get(key) == "true" }
func (c Call) queue() queueKey         { return queueKey{c.Topic(), int32(c.number("queueId"))} }
func (c Call) offsetKey() OffsetKey {
	return OffsetKey{Group: c.Group(), Topic: c.Topic(), Queue: c.queue().id}
}

// exchange is a request that has yet to be answered.
type exchange struct {
	Call
	// raised is for the journal.
	raised bool
	session
	request *remoting.Request
	// divert takes the reply in place of the caller, if a trap has set it.
	divert func(*remoting.Command)
}

// serve carries the request out.
func (x *exchange) serve() {
	reply := x.server.handle(x)
	x.server.cluster.record(x, reply)
	if reply != nil {
		x.answer(reply)
	}
}

func (x *exchange) answer(reply *remoting.Command) {
	if x.divert != nil {
		x.divert(reply)
	} else {
		x.request.Reply(reply)
	}
}

// resume runs a task in the process that took the request. It is for callers without the lock.
func (x *exchange) resume(task func()) {
	defer x.server.cluster.lock()()
	x.server.within(x.process, task)
}

func success(fields ...remoting.Field) *remoting.Command { return &remoting.Command{Fields: fields} }

func refusal(code remoting.Code, format string, args ...any) *remoting.Command {
	return &remoting.Command{Code: code, Remark: fmt.Sprintf(format, args...)}
}

func unsupported(x *exchange) *remoting.Command {
	return refusal(remoting.NotSupported, " request type %d not supported", x.Code)
}

func withBody[Body any](body Body, fields ...remoting.Field) *remoting.Command {
	data, err := fastjson.Marshal(body)
	if err != nil {
		return refusal(remoting.SystemError, "%v", err)
	}
	return &remoting.Command{Fields: fields, Body: data}
}

func field[T string | int | int32 | int64 | bool](key string, value T) remoting.Field {
	return remoting.Field{Key: key, Value: fmt.Sprint(value)}
}
