package relay

import (
	"errors"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach/lineage"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
)

// pullSuspension outlasts the broker's own, and is under the 30 s that clients wait.
const pullSuspension = 28 * time.Second

// relayedPull is one on its way to a broker.
type relayedPull struct {
	*session.SuspendedPull
	// mayWait is how long its client lets it be suspended.
	mayWait time.Duration
	// late means that it may have lain in its socket while this node stood still.
	late bool
	// committed is the connection's last commit for the queue when the pull arrived.
	committed int64
}

func (p *relayedPull) request() lineage.Request {
	return lineage.Request{Key: p.Key, Offset: p.Offset, Pull: true}
}

// Pull serves PULL_MESSAGE and LITE_PULL_MESSAGE. It meets the queue's fence, then the guard, then the
// broker. It is listed as suspended meanwhile, so that a reset ends it at once and the broker's late
// answer is dropped.
func (s *Session) Pull(request *remoting.Request) {
	s.link.NoteTraffic()
	pull, ok := s.ReadPull(request)
	if !ok {
		return
	}
	view := s.ViewQueue(pull.Key)
	if view.Untracked {
		s.link.Pass(&request.Command, func(reply *remoting.Command, err error) {
			if err != nil {
				s.passToSlave(pull, err)
			} else {
				s.endPull(pull.Key.Group, s.pullReplyFrom(reply, nil), request.Reply)
			}
		})
		return
	}
	if !s.AdmitPull(pull, view) {
		return
	}
	p := &relayedPull{mayWait: pull.Wait, late: s.IsLate(true), committed: s.LastCommit(pull.Key)}
	pull.Wait = pullSuspension
	switch p.SuspendedPull = s.Suspend(pull, view); {
	case p.SuspendedPull == nil:
	case s.link.MasterHangs():
		s.pullWithoutMaster(p, func() { s.pullWithMaster(p) })
	default:
		s.pullWithMaster(p)
	}
}

func (s *Session) pullWithMaster(p *relayedPull) {
	s.judgePull(p, func(verdict lineage.Verdict) {
		if s.isSteered(p) {
			s.pullFromSlave(p, verdict, false, func() { s.passPull(p, verdict) })
		} else {
			s.passPull(p, verdict)
		}
	})
}

// judgePull answers a pull whose client has messages that the master lacks.
func (s *Session) judgePull(p *relayedPull, pass func(lineage.Verdict)) {
	s.guard.Judge(p.request(), func(verdict lineage.Verdict, err error) {
		switch {
		case err != nil:
			s.pullWithoutMaster(p, func() { p.End(s.pullReplyFrom(nil, err)) })
		case verdict.Offset < p.Offset:
			p.End(sendBack(p.Pull, verdict))
		default:
			pass(verdict)
		}
	})
}

// sendBack moves a client to where its history forked. PULL_OFFSET_MOVED makes it drop what it has
// fetched, so it goes back to what it has consumed. One without a group's offset keeps that.
func sendBack(p session.Pull, verdict lineage.Verdict) *remoting.Command {
	switch fork := verdict.Offset; {
	case p.Commit != fsm.NoOffset:
		return session.PullReply(remoting.PullOffsetMoved, min(fork, p.Commit), fork)
	case verdict.Stored != fsm.NoOffset:
		return session.PullReply(remoting.PullOffsetMoved, min(fork, verdict.Stored), fork)
	default:
		return session.PullReply(remoting.PullRetryImmediately, fork, fork)
	}
}

func (s *Session) passPull(p *relayedPull, verdict lineage.Verdict) {
	s.passOn(verdict, s.takeCommit(p, verdict), func(reply *remoting.Command, err error) {
		if err != nil {
			p.End(s.pullReplyFrom(nil, err))
			return
		}
		s.steering.note(p.Key, wire.NumberIn(reply, "suggestWhichBrokerId"))
		moved := reply.Code == remoting.PullOffsetMoved
		overran := moved && p.Offset > wire.NumberIn(reply, "maxOffset")
		if moved && !overran && !s.IsUntracked(p.Key) {
			s.Node.Local().Read(func(state *fsm.State) { vetMove(state, p.Pull, reply) })
		}
		s.guard.Accept(p.Key, verdict, lineage.Reply{Next: wire.NumberIn(reply, "nextBeginOffset"), Records: reply.Body, Overran: overran}, func(err error) {
			switch {
			case errors.Is(err, lineage.ErrPullAgain):
				p.End(session.PullReply(remoting.PullRetryImmediately, p.Offset, p.Offset))
			case err == nil && overran:
				s.judgePull(p, func(verdict lineage.Verdict) {
					p.End(s.pullReplyFrom(notPastUnread(reply, verdict.Stored), nil))
				})
			default:
				s.endPull(p.Key.Group, s.pullReplyFrom(reply, err), p.End)
			}
		})
	})
}

// endPull leaves the messages of any group but the tools' as they are.
func (s *Session) endPull(group string, reply *remoting.Command, end func(*remoting.Command)) {
	if group == toolsGroup {
		s.show(remoting.PullMessage, reply, end)
	} else {
		end(reply)
		reply.Recycle()
	}
}

// takeCommit stores the commit that a pull carries, and returns the pull as the master is to get it.
func (s *Session) takeCommit(p *relayedPull, verdict lineage.Verdict) *remoting.Command {
	request := &p.Request.Command
	switch {
	case p.Commit == fsm.NoOffset:
		return request
	case s.storeCommit(p, verdict):
		s.guard.Committed(p.Key, verdict, p.Commit)
		return request
	default:
		return wire.WithField(request, "sysFlag", wire.NumberIn(request, "sysFlag")&^session.PullCommits)
	}
}

// storeCommit reports whether a pull carries a commit that counts.
func (s *Session) storeCommit(p *relayedPull, verdict lineage.Verdict) bool {
	// A client that was sent back may go on committing where it had been.
	if p.Commit == fsm.NoOffset || p.late || verdict.Forked && p.Commit > p.Offset {
		return false
	}
	// A commit that came while the pull waited for the master is the newer one.
	if last := s.LastCommit(p.Key); last != p.committed && last > p.Commit {
		return false
	}
	// Without a leader these would only pile up. The broker still gets the commit.
	if s.Node.Leader() != "" {
		if fate := s.fateOf(s.NewCommit(p.Key, p.Commit), true); fate.stored {
			s.CommitCarried(fate.commit)
		}
	}
	return true
}

func (s *Session) pullReplyFrom(reply *remoting.Command, err error) *remoting.Command {
	if err != nil {
		return s.unreachable(remoting.SystemError, err)
	}
	// The ids in Gantry's routes are nodes, and commits are sent only to id 0.
	wire.SetField(reply, "suggestWhichBrokerId", 0)
	return reply
}

// notPastUnread corrects the reply to a pull beyond the end, which would send a group to the end.
func notPastUnread(reply *remoting.Command, stored int64) *remoting.Command {
	if stored != fsm.NoOffset && stored <= wire.NumberIn(reply, "maxOffset") {
		wire.SetField(reply, "nextBeginOffset", max(wire.NumberIn(reply, "minOffset"), stored))
	}
	return reply
}

// vetMove keeps a reset that was for the direct members from moving a relayed one again.
func vetMove(state *fsm.State, p session.Pull, reply *remoting.Command) {
	next, start := wire.NumberIn(reply, "nextBeginOffset"), wire.NumberIn(reply, "minOffset")
	d, _ := state.Delivery(p.Key.Subject())
	// It went to the start if its offset had expired.
	if sent, wasSent := d.Queue(p.Key.Queue); wasSent && d.Online && sent.Sent <= next && next <= max(sent.Sent, start) && p.Offset >= start {
		reply.Code = remoting.PullRetryImmediately
		wire.SetField(reply, "nextBeginOffset", p.Offset)
	}
}
