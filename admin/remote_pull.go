package admin

import (
	"math"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
)

// Bits of a pull's sysFlag.
const (
	pullCommits = 1
	pullMayWait = 2
)

// maxPullHold stays under the 30 s after which clients give a pull up.
const maxPullHold = 25 * time.Second

// pullRequest is what matters of a pull to the offsets.
type pullRequest struct {
	key    fsm.QueueKey
	offset int64
	commit int64 // NoOffset if it carries none
	wait   time.Duration
}

func (s *session) readPull(request *remoting.Request) (pullRequest, error) {
	fields := s.reader(request)
	p := pullRequest{key: fields.queue(), offset: fields.number("queueOffset", 0, math.MaxInt64), commit: fsm.NoOffset}
	flags := fields.int32("sysFlag")
	if flags&pullCommits != 0 {
		p.commit = fields.number("commitOffset", fsm.NoOffset, math.MaxInt64)
	}
	if flags&pullMayWait != 0 {
		p.wait = time.Duration(min(fields.number("suspendTimeoutMillis", 0, math.MaxInt64), maxPullHold.Milliseconds())) * time.Millisecond
	}
	return p, fields.err
}

// pull serves 11 and 361. It reads the local state, so that consumers carry on
// without a quorum.
func (s *session) pull(request *remoting.Request) {
	p, err := s.readPull(request)
	if err != nil {
		request.Reply(errorReply(err))
		return
	}
	if s.service.refusePull(p.key) == nil {
		s.acceptPull(request, p)
		return
	}
	s.run(request, func(c *call) {
		s.service.freshen(c.ctx) // This node may only have been behind.
		if refusal := s.service.refusePull(p.key); refusal != nil {
			request.Reply(refusal)
		} else {
			s.acceptPull(request, p)
		}
	})
}

// refusePull makes a broker's checks, in its order, on a state that has been current.
func (s *Service) refusePull(key fsm.QueueKey) (refusal *remoting.Command) {
	if !s.node.CaughtUp() {
		return nil
	}
	s.node.Local().Read(func(state *fsm.State) {
		switch topic, exists := routedTopic(state, key.Topic); {
		case !groupConfig(state, key.Broker, key.Group).ConsumeEnable:
			refusal = failure(remoting.NoPermission, "group %s has consumeEnable off", key.Group)
		case !exists:
			refusal = errorReply(fsm.NoTopic(key.Topic))
		case !topic.Readable():
			refusal = failure(remoting.NoPermission, "topic %s is not readable", key.Topic)
		case key.Queue >= topic.ReadQueues:
			refusal = errorReply(fsm.Invalid("queueId", "is %d, but topic %s has %d read queues", key.Queue, key.Topic, topic.ReadQueues))
		}
	})
	return refusal
}

// admitPull answers a pull that a fence holds back.
func (s *session) admitPull(request *remoting.Request, p pullRequest) (_ queueView, passes bool) {
	view := s.service.queueView(p.key, s.sender(p.key))
	if passes = view.fence.Epoch == 0 || s.passByPull(p, view); !passes {
		request.Reply(view.moved())
	}
	return view, passes
}

func (s *session) acceptPull(request *remoting.Request, p pullRequest) {
	view, passes := s.admitPull(request, p)
	if !passes {
		return
	}
	if p.commit != fsm.NoOffset && !s.isLate(true) { // The next pull has it too.
		s.commit(fsm.Commit{QueueKey: p.key, Offset: p.commit, Sender: s.committer(p.key, p.commit)})
	}
	s.service.holdPull(&heldPull{pullRequest: p, request: request, session: s, epoch: view.fence.Epoch, early: view.early})
}

// passByPull reports whether a pull on a fenced queue may go on.
func (s *session) passByPull(p pullRequest, view queueView) bool {
	epoch, earlier := view.fence.Epoch, s.passOf(p.key)
	begun := earlier.epoch == epoch && earlier.provisional
	switch {
	case p.offset == view.stored && p.commit == view.stored:
		s.setPass(p.key, pass{epoch: epoch})
	case p.commit != fsm.NoOffset && p.commit != view.stored && !begun:
		// A push consumer that has fetched this far, but not consumed, has not moved.
		return !view.fence.Blocks
	case begun && p.offset >= earlier.position:
		earlier.fetched = p.offset
		s.setPass(p.key, earlier)
	case p.offset == view.stored:
		s.setPass(p.key, pass{epoch: epoch, provisional: true, position: p.offset, fetched: p.offset, replaced: view.fence.Replaced})
	default:
		return !view.fence.Blocks
	}
	return true
}

// queueView is what a pull's reply depends on, read at one moment.
type queueView struct {
	stored, end int64
	fence       fsm.Fence
	early       bool
}

func (s *Service) queueView(key fsm.QueueKey, by fsm.Sender) (view queueView) {
	early := !s.node.CaughtUp()
	s.node.Local().Read(func(state *fsm.State) {
		view = queueView{stored: state.Offset(key), end: state.QueueEnd(key.Broker, key.Topic, key.Queue), fence: state.Fence(key, by)}
	})
	if early { // Its log has fences that clients passed long ago.
		view.fence, view.early = fsm.Fence{}, true
	}
	return view
}

// moved sends a client to the stored offset. Code 19 would not do: a client takes
// a lower offset from it as its place to pull, but not as its offset to commit.
func (v queueView) moved() *remoting.Command { return v.pullReply(remoting.PullOffsetMoved, v.stored) }

func (v queueView) pullReply(code remoting.Code, next int64) *remoting.Command {
	return &remoting.Command{Code: code, Fields: remoting.Fields{
		numberField("nextBeginOffset", next), numberField("minOffset", 0),
		numberField("maxOffset", max(v.end, next)), numberField("suggestWhichBrokerId", 0),
	}}
}

// refuseSend serves 10, 36, 310 and 320.
func (c *call) refuseSend() (*remoting.Command, error) {
	return failure(remoting.NoPermission, "Gantry stores no messages: send them to a RocketMQ broker"), nil
}
