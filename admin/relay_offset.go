package admin

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach"
	"github.com/gantrymq/gantry/internal/attach/lineage"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/remoting"
)

const (
	// orderTimeout bounds a query's wait for the commits before it, and brokerQueryTimeout
	// its wait for the broker. Go gives a query 3 s.
	orderTimeout       = 700 * time.Millisecond
	brokerQueryTimeout = 2200 * time.Millisecond
	queryTries         = 4
)

var errForked = errors.New("the queue has been truncated, and this offset may count messages that are lost; it was stored only up to the truncation point")

var errUnregistered = errors.New("the offset went to the broker, and is not replicated: the master has changed, and the offsets are being checked against it")

var errAnswerOutdated = errors.New("the offset may have been put right on the broker since it was asked")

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
func (s *session) fateOf(commit fsm.Commit, inTurn bool) (fate commitFate) {
	claim := fsm.ClaimGroup{Broker: commit.Broker, Group: commit.Group}
	var verified, claimed bool
	fate.commit, verified = s.guard.Storable(commit, inTurn)
	s.service.node.Local().Read(func(state *fsm.State) {
		_, adopted := state.Topic(commit.Broker, commit.Topic)
		fate.fenced = state.EffectOf(commit) == fsm.Fenced
		fate.pop = state.Ownership(commit.Broker, commit.Group).Owner == fsm.OwnerPOP
		fate.stored = adopted && verified && !fate.pop && rocketmq.AdoptsGroup(commit.Group)
		claimed = !claim.Needed(state)
	})
	if fate.stored && !claimed && !commit.Sender.Tool {
		s.service.claim(claim)
	}
	return fate
}

// claim makes Gantry a group's owner at its first relayed commit, not at the next poll.
func (s *Service) claim(command fsm.ClaimGroup) {
	command.Group = strings.Clone(command.Group)
	if _, underWay := s.claims.LoadOrStore(command, true); underWay {
		return
	}
	s.workers.Go(func() {
		defer s.claims.Delete(command)
		_, _ = s.node.Propose(s.ctx, command) // The next commit tries again.
	})
}

// relayCommit serves 15: the offset goes to the log and to the broker side by side. It is
// acknowledged once it is in the log, whether or not the broker is up.
func (s *session) relayCommit(request *remoting.Request) {
	commit, ok := s.readCommit(request)
	switch {
	case !ok:
	case s.isStatic(commit.Topic):
		s.pass(request, remoting.SystemError)
	default:
		s.unlessOvertaken(request, commit, func() { s.storeAndPass(request, commit) })
	}
}

func (s *session) storeAndPass(request *remoting.Request, commit fsm.Commit) {
	fate := s.fateOf(commit, false)
	switch {
	case fate.fenced:
		request.Reply(errorReply(cluster.ErrFenced))
		return
	case fate.pop && commit.Sender.Tool:
		request.Reply(errorReply(popRefusal(commit.Group, commit.Broker)))
		return
	}
	// The broker is asked for a reply even to a one-way commit, so that a query can wait for it.
	command, logged, early := request.Command, fate.stored, false
	command.Oneway = false
	s.writesThrough.add()
	finish := func(reply *remoting.Command, err error) {
		s.writesThrough.done()
		if err != nil {
			reply = s.unreachable(remoting.SystemError, err)
		} else if early && reply.Code == remoting.Success {
			reply = errorReply(errUnregistered)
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
					finish(errorReply(cluster.ErrFenced), nil)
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
func (s *session) passCommit(command *remoting.Command, commit fsm.Commit, verdict lineage.Verdict, done func(*remoting.Command, error)) {
	s.guard.Committed(commit.QueueKey, verdict, verdict.Offset)
	if verdict.Offset == commit.Offset {
		s.passOn(verdict, command, done)
		return
	}
	s.passOn(verdict, withField(command, "commitOffset", verdict.Offset), func(_ *remoting.Command, err error) { done(errorReply(errForked), err) })
}

func (s *session) logCommit(request *remoting.Request, asked int64, commit fsm.Commit) {
	s.commitFor(request, commit, func(err error) {
		if err == nil && commit.Offset < asked {
			err = errForked
		}
		if errors.Is(err, cluster.ErrUnavailable) { // Its code would promise that nothing was done.
			err = errors.New("the offset went to the broker, and is not replicated: " + err.Error())
		}
		request.Reply(replyTo(err))
	})
}

// relayQueryOffset serves 14 from both sides.
func (c *call) relayQueryOffset() (*remoting.Command, error) {
	key := c.fields.queue()
	if c.fields.err != nil {
		return nil, c.fields.err
	}
	if c.isStatic(key.Topic) {
		return c.link.Call(c.ctx, &c.Command)
	}
	ordered, cancel := context.WithTimeout(c.ctx, orderTimeout)
	defer cancel()
	c.writesThrough.wait(ordered)
	_ = c.awaitCommits(ordered) // They went to the broker too, which must do without a quorum.
	asked, cancel := context.WithTimeout(c.ctx, brokerQueryTimeout)
	defer cancel()
	reply, err := c.judgeOffset(key, c.askBroker(asked, key), false)
	// Only the broker can tell, and a late answer is better than none.
	for try := 2; try <= queryTries && (errors.Is(err, remoting.ErrTimeout) && try == 2 || errors.Is(err, errAnswerOutdated)); try++ {
		reply, err = c.judgeOffset(key, c.askBroker(c.ctx, key), try == queryTries)
	}
	return reply, err
}

// brokerAnswer is a master's reply to 14.
type brokerAnswer struct {
	conn  lineage.Conn
	reply *remoting.Command
	err   error
	// revision is that of the broker's record when it was asked.
	revision uint64
}

func (c *call) askBroker(ctx context.Context, key fsm.QueueKey) (a brokerAnswer) {
	c.service.node.Local().Read(func(state *fsm.State) {
		b, _ := state.Broker(key.Broker)
		a.revision = b.Revision
	})
	client, master, err := c.link.Connect(ctx)
	if a.conn, a.err = (lineage.Conn{Broker: client, Master: master}), err; err == nil {
		a.reply, a.err = c.link.CallOn(ctx, client, &c.Command)
	}
	if a.err == nil && a.reply.Code != remoting.Success && a.reply.Code != remoting.QueryNotFound {
		a.err = &rocketmq.RefusalError{Request: c.Code, Code: a.reply.Code, Remark: a.reply.Remark}
	}
	return a
}

// judgeOffset chooses between the stored offset and the broker's answer, if it gave one.
func (c *call) judgeOffset(key fsm.QueueKey, a brokerAnswer, lastTry bool) (*remoting.Command, error) {
	reconciler, seen := c.service.attached, fsm.NoOffset
	current := c.service.freshen(c.ctx)
	if a.err == nil {
		if seen = offsetIn(a.reply); current && !reconciler.Checked(key.Broker, a.conn.Master) {
			reconciler.AwaitCheck(c.ctx, key.Broker, a.conn.Master)
		}
	}
	var facts attach.OffsetFacts
	var fence uint64
	verified, outdated := true, false
	c.service.node.Local().Read(func(state *fsm.State) {
		b, attached := state.Broker(key.Broker)
		outdated = a.err == nil && b.Revision != a.revision
		facts, fence = reconciler.FactsOf(state, key, seen), state.Fence(key, fsm.Sender{}).Epoch
		if a.err != nil {
			a.conn.Master = cmp.Or(state.Lineage(key.OnBroker()).Unverified, b.Master)
		} else if facts.Vouch(state, reconciler.Relayed.Commit(key), a.conn.Master); attached {
			verified = lineage.Verified(state, key.OnBroker(), a.conn.Master)
		}
	})
	facts.Stale = !current
	if !verified {
		point, err := c.guard.Prove(c.ctx, key, a.conn, max(facts.Stored, seen))
		if err != nil && !rocketmq.Refused(err) {
			return nil, err
		}
		if facts.NewRun, verified = true, err == nil; verified {
			facts.Stored, facts.Proved, facts.Ours = min(facts.Stored, point), point, true
		}
	}
	decision := facts.Decide()
	if outdated && decision.Offset != facts.Stored {
		if !lastTry {
			return nil, errAnswerOutdated
		} else if facts.Stored != fsm.NoOffset {
			decision.Offset = min(decision.Offset, facts.Stored)
		}
	}
	decision.Offset = min(decision.Offset, c.guard.Limit(key, !current))
	if a.err != nil && (!current || decision.Offset == fsm.NoOffset) {
		return nil, a.err
	}
	if fence != 0 {
		c.setPass(key, pass{epoch: fence})
	}
	if verified {
		c.guard.Grant(key, decision.Offset, a.conn.Master)
	}
	if a.err == nil && decision.Offset == seen {
		return a.reply, nil
	}
	return success(numberField("offset", decision.Offset)), nil
}

func offsetIn(reply *remoting.Command) int64 { return numberIn(reply, "offset") }

func numberIn(reply *remoting.Command, key string) int64 {
	if number, err := strconv.ParseInt(reply.Fields.Get(key), 10, 64); err == nil {
		return number
	}
	return fsm.NoOffset
}
