package relay

import (
	"slices"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/security/auth"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// Pass relays a request and its reply unchanged.
func (s *Session) Pass(request *remoting.Request) { s.pass(request, remoting.SystemError) }

// Send is Pass for a message. If the broker is down, a synchronous send tries another.
func (s *Session) Send(request *remoting.Request) {
	s.link.NoteTraffic()
	s.pass(request, remoting.ServiceNotAvailable)
}

// Pop is Pass for a request that shows which node relays a client. The broker keeps all of a POP group's state.
func (s *Session) Pop(request *remoting.Request) {
	s.link.NoteTraffic()
	s.Pass(request)
}

// Lock serves LOCK_BATCH_MQ and UNLOCK_BATCH_MQ, whose bodies name the broker.
func (s *Session) Lock(request *remoting.Request) {
	var locks body.LockRequest
	_ = fastjson.Unmarshal(request.Body, &locks) // The broker reports a faulty body.
	if !slices.ContainsFunc(locks.Queues, func(q body.MessageQueue) bool { return s.RefusesName(request, q.BrokerName) }) {
		s.Pass(request)
	}
}

// pass fails with the code unreachable if the broker gives no reply.
func (s *Session) pass(request *remoting.Request, unreachable remoting.Code) {
	s.link.Pass(&request.Command, func(reply *remoting.Command, err error) {
		if err != nil {
			s.Fail(request, s.unreachable(unreachable, err))
		} else {
			request.Reply(reply)
		}
	})
}

func (s *Session) unreachable(code remoting.Code, err error) *remoting.Command {
	return wire.Failure(code, "Gantry cannot reach broker %s: %v", s.Broker, err)
}

// Search serves SEARCH_OFFSET_BY_TIMESTAMP, GET_MAX_OFFSET and GET_MIN_OFFSET.
func (s *Session) Search(request *remoting.Request) {
	fields := s.Reader(request)
	if queue := (fsm.Queue{Broker: s.Broker, Topic: fields.Topic("topic"), ID: fields.QueueID()}); fields.Err == nil {
		s.guard.Searched(queue)
	}
	s.Pass(request)
}

// ConsumeDirectly serves CONSUME_MESSAGE_DIRECTLY. Gantry reads the message itself, since the broker would not
// take the request unsigned.
func (s *Session) ConsumeDirectly(c *session.Call) (*remoting.Command, error) {
	group, clientID, position := c.Header.Group("consumerGroup"), c.Header.Text("clientId"), c.Header.CommitLogOffset("msgId")
	if c.Header.Err != nil {
		return nil, c.Header.Err
	}
	view := &remoting.Command{Code: remoting.ViewMessage, Fields: remoting.Fields{wire.NumberField("offset", position)}}
	if c.Header.Has("topic") {
		view.Fields = append(view.Fields, remoting.Field{Key: "topic", Value: c.Fields.Get("topic")})
	}
	message, err := s.link.Call(c.Ctx, view)
	if err != nil {
		return s.unreachable(remoting.SystemError, err), nil
	}
	if message.Code != remoting.Success {
		return message, nil
	}
	fields := auth.Unsigned(&c.Command).Fields
	fields = append(fields, remoting.Field{Key: "brokerName", Value: s.Broker})
	return s.AskConsumer(c, group, clientID, channels.Question{Code: c.Code, Fields: fields, Body: message.Body})
}
