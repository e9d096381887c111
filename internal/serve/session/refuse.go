package session

import (
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// misreadsFailure reports whether a request's sender would take a failure for an answer.
func misreadsFailure(request *remoting.Command) bool {
	switch request.Code {
	case remoting.SendMessageBack: // Go up to v2.1.2 then commits past the message.
		return true
	case remoting.UpdateTopic, remoting.DeleteTopicInBroker, remoting.DeleteTopicInNameServer, // as done
		remoting.GetConsumerList: // as "no members"
		return request.Language == "GO"
	case remoting.QueryConsumerOffset: // as "no offset"
		return request.Language == "JAVA" && request.Version < body.FirstVersion5
	default:
		return false
	}
}

// Fail answers with a failure that a broker would not have given. A sender that would
// misread it gets no reply, as from a broker that is down.
func (s *Session) Fail(request *remoting.Request, reply *remoting.Command) {
	if !misreadsFailure(&request.Command) {
		request.Reply(reply)
		return
	}
	s.warnedOfSilence.Do(func() {
		s.Logger.Warn("leaving failed requests unanswered, since the client would misread the reply",
			"client", s.Conn.RemoteAddr(), "code", request.Code, "error", reply.Remark)
	})
	request.Drop()
}

// RefusesMisaddressed fails a request whose header names another broker than its port stands for.
// A broker ignores the name, and would carry the request out on its own queues.
func (s *Session) RefusesMisaddressed(request *remoting.Request) bool {
	for _, field := range request.Fields {
		// "n" is the short form in the headers of sends.
		if named := field.Key == "bname" || field.Key == "brokerName" || field.Key == "n"; named && s.RefusesName(request, field.Value) {
			return true
		}
	}
	return false
}

// RefusesName is RefusesMisaddressed for a name from elsewhere in the request.
func (s *Session) RefusesName(request *remoting.Request, broker string) bool {
	other := broker != s.Broker && broker != "" && s.Broker != ""
	if other {
		s.Fail(request, wire.Failure(remoting.NoPermission, "the request is for broker %.200q, but this port serves %s; get the route again", broker, s.Broker))
	}
	return other
}
