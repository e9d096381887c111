package standalone

import (
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
)

// Pull serves PULL_MESSAGE and LITE_PULL_MESSAGE. It stores the commit that the pull carries, and
// finds nothing new.
func (s *Session) Pull(request *remoting.Request) {
	p, ok := s.ReadPull(request)
	if !ok {
		return
	}
	if s.refusePull(p.Key) == nil {
		s.acceptPull(p)
		return
	}
	s.Run(request, func(c *session.Call) {
		s.Node.Freshen(c.Ctx) // This node may only have been behind.
		if refusal := s.refusePull(p.Key); refusal != nil {
			request.Reply(refusal)
		} else {
			s.acceptPull(p)
		}
	})
}

func (s *Session) acceptPull(p session.Pull) {
	view := s.ViewQueue(p.Key)
	if !s.AdmitPull(p, view) {
		return
	}
	if p.Commit != fsm.NoOffset && !s.IsLate(true) { // The next pull has it too.
		s.Commit(s.NewCommit(p.Key, p.Commit))
	}
	s.Suspend(p, view)
}

// refusePull makes a broker's checks, in its order, on a state that has been current.
func (s *Session) refusePull(key fsm.QueueKey) (refusal *remoting.Command) {
	if !s.Node.CaughtUp() {
		return nil
	}
	s.Node.Local().Read(func(state *fsm.State) {
		switch topic, exists := routedTopic(state, key.Topic); {
		case !state.GroupOrDefaults(key.Broker, key.Group).ConsumeEnable:
			refusal = wire.Failure(remoting.NoPermission, "group %s has consumeEnable off", key.Group)
		case !exists:
			refusal = wire.ErrorReply(fsm.NoTopic(key.Topic))
		case !topic.Readable():
			refusal = wire.Failure(remoting.NoPermission, "topic %s is not readable", key.Topic)
		case key.Queue >= topic.ReadQueues:
			refusal = wire.ErrorReply(fsm.Invalid("queueId", "is %d, but topic %s has %d read queues", key.Queue, key.Topic, topic.ReadQueues))
		}
	})
	return refusal
}

// RefuseSend serves SEND_MESSAGE, CONSUMER_SEND_MSG_BACK, SEND_MESSAGE_V2 and SEND_BATCH_MESSAGE.
func (s *Session) RefuseSend(*session.Call) (*remoting.Command, error) {
	return wire.Failure(remoting.NoPermission, "Gantry stores no messages: send them to a RocketMQ broker"), nil
}
