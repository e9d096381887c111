package wire

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// ProtocolVersion is the ordinal of RocketMQ 5.5.0, which replies carry. Java
// turns features on by it.
const ProtocolVersion = 513

// Success is a reply without a body.
func Success(fields ...remoting.Field) *remoting.Command {
	return &remoting.Command{Code: remoting.Success, Fields: fields}
}

// SuccessWith is a reply with one.
func SuccessWith[Body any](body Body, fields ...remoting.Field) (*remoting.Command, error) {
	data, err := fastjson.Marshal(body)
	return &remoting.Command{Code: remoting.Success, Fields: fields, Body: data}, err
}

// NumberField is a header field.
func NumberField(key string, value int64) remoting.Field {
	return remoting.Field{Key: key, Value: strconv.FormatInt(value, 10)}
}

// Failure is a reply with a remark.
func Failure(code remoting.Code, format string, args ...any) *remoting.Command {
	return &remoting.Command{Code: code, Remark: fmt.Sprintf(format, args...)}
}

// ReplyTo is success for no error.
func ReplyTo(err error) *remoting.Command {
	if err != nil {
		return ErrorReply(err)
	}
	return Success()
}

// ErrorReply maps every error to its response code. Code 2 promises that nothing
// was done.
func ErrorReply(err error) *remoting.Command {
	code := remoting.SystemError
	switch _, invalid := errors.AsType[*fsm.InvalidError](err); {
	case invalid:
		code = remoting.InvalidParameter
	case fsm.Refused(err, fsm.NoSuchTopic):
		code = remoting.TopicNotExist
	case errors.Is(err, cluster.ErrUnavailable):
		code = remoting.SystemBusy
	}
	return &remoting.Command{Code: code, Remark: err.Error()}
}

// NumberIn returns a field's value, or NoOffset if that is no number.
func NumberIn(reply *remoting.Command, key string) int64 {
	if number, err := strconv.ParseInt(reply.Fields.Get(key), 10, 64); err == nil {
		return number
	}
	return fsm.NoOffset
}

// SetField changes a number in a field that is there.
func SetField(reply *remoting.Command, key string, value int64) {
	if i := slices.IndexFunc(reply.Fields, func(f remoting.Field) bool { return f.Key == key }); i >= 0 {
		reply.Fields[i].Value = strconv.FormatInt(value, 10)
	}
}

// WithField returns a copy of a request that has another number in a field.
func WithField(request *remoting.Command, key string, value int64) *remoting.Command {
	changed := *request
	changed.Fields = slices.Clone(request.Fields)
	SetField(&changed, key, value)
	return &changed
}
