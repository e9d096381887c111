package admin

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach/lineage"
	"github.com/gantrymq/gantry/remoting"
)

// relayedPullHold outlasts the broker's own hold, and is under the 30 s that clients wait.
const relayedPullHold = 28 * time.Second

// relayPull serves 11 and 361. A pull is listed as held while the broker has it, so that a
// reset ends it at once and the broker's late answer is dropped.
func (s *session) relayPull(request *remoting.Request) {
	p, err := s.readPull(request)
	if err != nil {
		request.Reply(errorReply(err))
		return
	}
	if s.isStatic(p.key.Topic) {
		s.link.Pass(&request.Command, func(reply *remoting.Command, err error) { request.Reply(s.pullReplyFrom(reply, err)) })
		return
	}
	view, passes := s.admitPull(request, p)
	if !passes {
		return
	}
	p.wait = relayedPullHold
	held, late := &heldPull{pullRequest: p, request: request, session: s, epoch: view.fence.Epoch, early: view.early}, s.isLate(true)
	if s.service.holdPull(held) {
		s.judgePull(held, func(verdict lineage.Verdict) { s.passPull(held, verdict, late) })
	}
}

// judgePull answers a pull whose client has messages that the master lacks.
func (s *session) judgePull(p *heldPull, pass func(lineage.Verdict)) {
	s.guard.Judge(lineage.Request{Key: p.key, Offset: p.offset, Pull: true}, func(verdict lineage.Verdict, err error) {
		switch {
		case err != nil:
			s.endPull(p, s.pullReplyFrom(nil, err))
		case verdict.Offset < p.offset:
			s.endPull(p, sendBack(p.pullRequest, verdict))
		default:
			pass(verdict)
		}
	})
}

// sendBack moves a client to where its history forked. A 21 makes it drop what it has fetched,
// so it goes back to what it has consumed. One without a group's offset keeps that, with a 20.
func sendBack(p pullRequest, verdict lineage.Verdict) *remoting.Command {
	view := queueView{end: verdict.Offset}
	switch {
	case p.commit != fsm.NoOffset:
		return view.pullReply(remoting.PullOffsetMoved, min(verdict.Offset, p.commit))
	case verdict.Stored != fsm.NoOffset:
		return view.pullReply(remoting.PullOffsetMoved, min(verdict.Offset, verdict.Stored))
	default:
		return view.pullReply(remoting.PullRetryImmediately, verdict.Offset)
	}
}

func (s *session) passPull(p *heldPull, verdict lineage.Verdict, late bool) {
	s.passOn(verdict, s.takeCommit(p, verdict, late), func(reply *remoting.Command, err error) {
		if err != nil {
			s.endPull(p, s.pullReplyFrom(nil, err))
			return
		}
		moved := reply.Code == remoting.PullOffsetMoved
		overran := moved && p.offset > numberIn(reply, "maxOffset")
		if moved && !overran {
			s.service.node.Local().Read(func(state *fsm.State) { vetMove(state, p.pullRequest, reply) })
		}
		s.guard.Accept(p.key, verdict, lineage.Reply{Next: numberIn(reply, "nextBeginOffset"), Records: reply.Body, Overran: overran}, func(err error) {
			switch {
			case errors.Is(err, lineage.ErrPullAgain):
				s.endPull(p, queueView{end: p.offset}.pullReply(remoting.PullRetryImmediately, p.offset))
			case err == nil && overran:
				s.judgePull(p, func(verdict lineage.Verdict) {
					s.endPull(p, s.pullReplyFrom(notPastUnread(reply, verdict.Stored), nil))
				})
			default:
				s.endPull(p, s.pullReplyFrom(reply, err))
			}
		})
	})
}

// takeCommit stores the commit that a pull carries, and returns the pull as the broker is to get it.
func (s *session) takeCommit(p *heldPull, verdict lineage.Verdict, late bool) *remoting.Command {
	request := &p.request.Command
	if p.commit == fsm.NoOffset {
		return request
	}
	// A client that was sent back may go on committing where it had been.
	if late || verdict.Forked && p.commit > p.offset {
		return withField(request, "sysFlag", numberIn(request, "sysFlag")&^pullCommits)
	}
	// Without a leader these would only pile up. The broker still gets the commit.
	if s.service.node.Leader() != "" {
		if fate := s.fateOf(fsm.Commit{QueueKey: p.key, Offset: p.commit, Sender: s.committer(p.key, p.commit)}, true); fate.stored {
			s.commit(fate.commit)
		}
	}
	s.guard.Committed(p.key, verdict, p.commit)
	return request
}

// endPull gives a reply, unless the pull has had one or a reset has overtaken it.
func (s *session) endPull(p *heldPull, reply *remoting.Command) {
	switch {
	case !s.service.pulls.unlist(p):
	case s.service.wasMoved(p):
		s.service.answerPull(p)
	default:
		p.request.Reply(reply)
	}
}

func (s *session) pullReplyFrom(reply *remoting.Command, err error) *remoting.Command {
	if err != nil {
		return s.unreachable(remoting.SystemError, err)
	}
	// The ids in Gantry's routes are nodes, and commits are sent only to id 0.
	setField(reply, "suggestWhichBrokerId", 0)
	return reply
}

// notPastUnread corrects the 21 for a pull beyond the end, which would send a group to the end.
func notPastUnread(reply *remoting.Command, stored int64) *remoting.Command {
	if stored != fsm.NoOffset && stored <= numberIn(reply, "maxOffset") {
		setField(reply, "nextBeginOffset", max(numberIn(reply, "minOffset"), stored))
	}
	return reply
}

// vetMove keeps a reset that was for the direct members from moving a relayed one again.
func vetMove(state *fsm.State, p pullRequest, reply *remoting.Command) {
	next, start := numberIn(reply, "nextBeginOffset"), numberIn(reply, "minOffset")
	d, _ := state.Delivery(p.key.Subject())
	// It went to the start if its offset had expired.
	if sent, wasSent := d.Queue(p.key.Queue); wasSent && d.Online && sent.Sent <= next && next <= max(sent.Sent, start) && p.offset >= start {
		reply.Code = remoting.PullRetryImmediately
		setField(reply, "nextBeginOffset", p.offset)
	}
}

// isOwnReset reports whether a broker's 220 comes from Gantry's delivery to the direct
// members. The relayed ones have been moved already.
func (s *session) isOwnReset(request *remoting.Request) (own bool) {
	const within = 10 * time.Second
	s.service.node.Local().Read(func(state *fsm.State) {
		d, _ := state.Delivery(fsm.RowKey{Group: request.Fields.Get("group"), Broker: s.broker, Topic: request.Fields.Get("topic")}.Subject())
		own = d.AtMillis != nil && strconv.FormatInt(*d.AtMillis, 10) == request.Fields.Get("timestamp") &&
			(d.Stage == fsm.Waiting || time.Since(time.UnixMilli(d.StageMillis)) < within)
	})
	return own
}

func setField(reply *remoting.Command, key string, value int64) {
	if i := slices.IndexFunc(reply.Fields, func(f remoting.Field) bool { return f.Key == key }); i >= 0 {
		reply.Fields[i] = numberField(key, value)
	}
}
