package relay

import (
	"errors"
	"strings"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach/lineage"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
)

var errForked = errors.New("the queue has been truncated, and this offset may count messages that are lost; it was stored only up to the truncation point")

var errUnregistered = errors.New("the offset went to the broker, and is not replicated: the master has changed, and the offsets are being checked against it")

// commitFate is what is to become of a relayed commit.
type commitFate struct {
	fenced, pop bool
	// stored is false for a commit that only goes to the broker.
	stored bool
	// commit is as it goes into the log.
	commit fsm.Commit
}

// fateOf keeps out of the log what the stored offsets could not be compared with: a topic
// that has yet to be adopted, or the messages of a master that has yet to be registered.
func (s *Session) fateOf(commit fsm.Commit, inTurn bool) (fate commitFate) {
	claim := fsm.ClaimGroup{Broker: commit.Broker, Group: commit.Group}
	var verified, claimed bool
	fate.commit, verified = s.guard.Storable(commit, inTurn)
	s.Node.Local().Read(func(state *fsm.State) {
		_, adopted := state.Topic(commit.Broker, commit.Topic)
		fate.fenced = state.EffectOf(commit) == fsm.Fenced
		fate.pop = state.Pops(commit.Broker, commit.Group)
		fate.stored = adopted && verified && !fate.pop && rocketmq.AdoptsGroup(commit.Group)
		claimed = !claim.Needed(state)
	})
	if fate.stored && !claimed && !commit.Sender.Tool {
		s.claim(claim)
	}
	return fate
}

// claim makes Gantry a group's owner at its first relayed commit, not at the next poll.
func (s *Session) claim(command fsm.ClaimGroup) {
	command.Group = strings.Clone(command.Group)
	if _, underWay := s.relay.claims.LoadOrStore(command, true); underWay {
		return
	}
	s.Host.Go(func() {
		defer s.relay.claims.Delete(command)
		_, _ = s.Node.Propose(s.Host.Ctx, command) // The next commit tries again.
	})
}

// CommitOffset serves UPDATE_CONSUMER_OFFSET: the offset goes to the log and to the broker side by side. It is
// acknowledged once it is in the log, whether or not the broker is up.
func (s *Session) CommitOffset(request *remoting.Request) {
	commit, ok := s.ReadCommit(request)
	switch {
	case !ok:
	case s.IsUntracked(commit.QueueKey):
		s.Pass(request)
	default:
		s.noteCommit(commit.QueueKey, request)
		s.considerRescue(commit.Group)
		s.UnlessMove(request, commit, func() { s.storeAndPass(request, commit) })
	}
}

func (s *Session) storeAndPass(request *remoting.Request, commit fsm.Commit) {
	fate := s.fateOf(commit, false)
	if fate.fenced {
		request.Reply(wire.ErrorReply(cluster.ErrFenced))
		return
	}
	// The broker is asked for a reply even to a one-way commit, so that a query can wait for it.
	command, logged, early := request.Command, fate.stored, false
	command.Oneway = false
	s.Relaying.Add()
	finish := func(reply *remoting.Command, err error) {
		s.Relaying.Done()
		if err != nil {
			reply = s.unreachable(remoting.SystemError, err)
		} else if early && reply.Code == remoting.Success {
			reply = wire.ErrorReply(errUnregistered)
		}
		if !logged {
			request.Reply(reply)
		}
	}
	if commit.Sender.Tool { // It names an offset of whatever master there is now.
		s.link.Pass(&command, finish)
	} else {
		s.guard.Judge(lineage.Request{Key: commit.QueueKey, Offset: commit.Offset}, func(verdict lineage.Verdict, err error) {
			if !logged {
				now := s.fateOf(commit, true)
				if now.fenced {
					finish(wire.ErrorReply(cluster.ErrFenced), nil)
					return
				}
				if logged = now.stored; logged {
					s.logCommit(request, commit.Offset, now.commit)
				}
				early = verdict.Early && !now.pop
			}
			if err != nil {
				finish(nil, err)
				return
			}
			s.passCommit(&command, commit, verdict, finish)
		})
	}
	if fate.stored {
		s.logCommit(request, commit.Offset, fate.commit)
	}
}

// passCommit gives the broker a commit as far as its verdict allows.
func (s *Session) passCommit(command *remoting.Command, commit fsm.Commit, verdict lineage.Verdict, done func(*remoting.Command, error)) {
	s.guard.Committed(commit.QueueKey, verdict, verdict.Offset)
	if verdict.Offset == commit.Offset {
		s.passOn(verdict, command, done)
		return
	}
	s.passOn(verdict, wire.WithField(command, "commitOffset", verdict.Offset), func(_ *remoting.Command, err error) { done(wire.ErrorReply(errForked), err) })
}

func (s *Session) logCommit(request *remoting.Request, asked int64, commit fsm.Commit) {
	s.CommitFor(request, commit, func(err error) {
		if err == nil && commit.Offset < asked {
			err = errForked
		}
		if errors.Is(err, cluster.ErrUnavailable) { // Its code would promise that nothing was done.
			err = errors.New("the offset went to the broker, and is not replicated: " + err.Error())
		}
		request.Reply(wire.ReplyTo(err))
	})
}
