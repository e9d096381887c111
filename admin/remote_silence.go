package admin

import "github.com/gantrymq/gantry/remoting"

// firstVersion5 is the ordinal of V5_0_0_SNAPSHOT.
const firstVersion5 = 412

// misreadsFailure reports whether a request's sender would take a failure for an answer.
func misreadsFailure(request *remoting.Command) bool {
	switch request.Code {
	case remoting.SendMessageBack: // Go up to v2.1.2 then commits past the message.
		return true
	case remoting.UpdateTopic, remoting.DeleteTopicInBroker, remoting.DeleteTopicInNameServer, // as done
		remoting.GetConsumerList: // as "no members"
		return request.Language == "GO"
	case remoting.QueryConsumerOffset: // as "no offset"
		return request.Language == "JAVA" && request.Version < firstVersion5
	default:
		return false
	}
}

// fail answers with a failure that a broker would not have given. A sender that would
// misread it gets no reply, as from a broker that is down.
func (s *session) fail(request *remoting.Request, reply *remoting.Command) {
	if !misreadsFailure(&request.Command) {
		request.Reply(reply)
		return
	}
	s.warnedOfSilence.Do(func() {
		s.service.cfg.Logger.Warn("leaving failed requests unanswered, since the client would misread the reply",
			"client", s.conn.RemoteAddr(), "code", request.Code, "error", reply.Remark)
	})
	request.Drop()
}
