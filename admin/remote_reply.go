package admin

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
)

// ProtocolVersion is the ordinal of RocketMQ 5.5.0, which replies carry. Java
// turns features on by it.
const ProtocolVersion = 513

func success(fields ...remoting.Field) *remoting.Command {
	return &remoting.Command{Code: remoting.Success, Fields: fields}
}

func successWith[Body any](body Body, fields ...remoting.Field) (*remoting.Command, error) {
	data, err := remoting.MarshalBody(body)
	return &remoting.Command{Code: remoting.Success, Fields: fields, Body: data}, err
}

func numberField(key string, value int64) remoting.Field {
	return remoting.Field{Key: key, Value: strconv.FormatInt(value, 10)}
}

func failure(code remoting.Code, format string, args ...any) *remoting.Command {
	return &remoting.Command{Code: code, Remark: fmt.Sprintf(format, args...)}
}

// replyTo is success for no error.
func replyTo(err error) *remoting.Command {
	if err != nil {
		return errorReply(err)
	}
	return success()
}

// errorReply maps every error to its response code. Code 2 promises that nothing
// was done.
func errorReply(err error) *remoting.Command {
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
