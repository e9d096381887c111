package admin

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach"
	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/remoting"
)

const (
	// orderTimeout bounds a query's wait for the commits before it, and brokerQueryTimeout
	// its wait for the broker. Go gives a query 3 s.
	orderTimeout       = 700 * time.Millisecond
	brokerQueryTimeout = 2200 * time.Millisecond
)

// commitFate is what is to become of a relayed commit.
type commitFate struct {
	fenced, pop bool
	// stored is false for a commit that only goes to the broker.
	stored bool
}

// fateOf keeps out of the log what the stored offsets could not be compared with: a topic
// that has yet to be adopted, or a master whose cuts have yet to be recorded.
func (s *session) fateOf(commit fsm.Commit) (fate commitFate) {
	claim := fsm.ClaimGroup{Broker: commit.Broker, Group: commit.Group}
	reached, up := s.link.Master()
	unchecked := up && !s.service.attached.Checked(s.broker, reached)
	var claimed bool
	s.service.node.Local().Read(func(state *fsm.State) {
		_, adopted := state.Topic(commit.Broker, commit.Topic)
		fate.fenced = state.EffectOf(commit) == fsm.Fenced
		fate.pop = state.Authorship(commit.Broker, commit.Group).Author == fsm.AuthorPOP
		fate.stored = adopted && !unchecked && !fate.pop && broker.AdoptsGroup(commit.Group)
		claimed = !claim.Needed(state)
	})
	if fate.stored && !claimed && !commit.Sender.Tool {
		s.service.claim(claim)
	}
	return fate
}

// claim makes Gantry a group's author at its first relayed commit, not at the next look.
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
	if !ok {
		return
	}
	switch fate := s.fateOf(commit); {
	case fate.fenced:
		request.Reply(errorReply(cluster.ErrFenced))
	case fate.pop && commit.Sender.Tool:
		request.Reply(errorReply(popRefusal(commit.Group, commit.Broker)))
	case !fate.stored:
		s.writeThrough(request, request.Reply)
	default:
		s.writeThrough(request, func(*remoting.Command) {})
		s.commitFor(request, commit, func(err error) {
			if errors.Is(err, cluster.ErrUnavailable) { // Its code would promise that nothing was done.
				err = errors.New("the offset went to the broker, and is not replicated: " + err.Error())
			}
			request.Reply(replyTo(err))
		})
	}
}

// writeThrough asks for a reply even to a one-way commit, so that a query can wait for it.
func (s *session) writeThrough(request *remoting.Request, done func(*remoting.Command)) {
	command := request.Command
	command.Oneway = false
	s.writesThrough.add()
	s.link.Pass(&command, func(reply *remoting.Command, err error) {
		s.writesThrough.done()
		if err != nil {
			reply = s.unreachable(remoting.SystemError, err)
		}
		done(reply)
	})
}

// relayQueryOffset serves 14 from both sides. The broker is asked first, since reaching a
// new master waits until its losses are known.
func (c *call) relayQueryOffset() (*remoting.Command, error) {
	key := c.fields.queue()
	if c.fields.err != nil {
		return nil, c.fields.err
	}
	ordered, cancel := context.WithTimeout(c.ctx, orderTimeout)
	defer cancel()
	_ = c.awaitCommits(ordered) // They went to the broker too, which must do without a quorum.
	c.writesThrough.wait(ordered)
	await := c.link.Start(&c.Command)
	asked, cancel := context.WithTimeout(c.ctx, brokerQueryTimeout)
	defer cancel()
	reply, err := await(asked)
	if reply, err = c.judgeOffset(key, reply, err); !errors.Is(err, remoting.ErrTimeout) {
		return reply, err
	}
	// Only the broker can tell, and a late answer is better than none.
	reply, err = await(c.ctx)
	return c.judgeOffset(key, reply, err)
}

// judgeOffset chooses between the stored offset and the broker's answer, if it gave one.
func (c *call) judgeOffset(key fsm.QueueKey, reply *remoting.Command, err error) (*remoting.Command, error) {
	if err == nil && reply.Code != remoting.Success && reply.Code != remoting.QueryNotFound {
		err = &broker.RefusalError{Request: c.Code, Code: reply.Code, Remark: reply.Remark}
	}
	current := c.service.freshen(c.ctx)
	var known knownOffset
	c.service.node.Local().Read(func(state *fsm.State) { known = c.service.knownOffset(state, key) })
	switch {
	case err != nil && (!current || !known.overrides && !known.ours):
		return nil, err
	case err != nil, known.overrides, known.ours && known.stored > offsetIn(reply):
		reply = success(numberField("offset", known.stored))
	}
	if known.fence != 0 {
		c.setPass(key, pass{epoch: known.fence})
	}
	return reply, nil
}

// knownOffset is how a stored offset stands to the broker's.
type knownOffset struct {
	stored int64
	fence  uint64
	// overrides means that the broker's is wrong. With ours, it is wrong if it is lower.
	overrides, ours bool
}

func (s *Service) knownOffset(state *fsm.State, key fsm.QueueKey) knownOffset {
	known := knownOffset{stored: state.Offset(key), fence: state.Fence(key, fsm.Sender{}).Epoch}
	if b, _ := state.Broker(key.Broker); known.stored != fsm.NoOffset && s.attached.Held(b) == "" {
		_, lost := state.Loss(key)
		known.ours = state.Authorship(key.Broker, key.Group).Author == fsm.AuthorGantry
		known.overrides = lost || state.Undelivered(key.RowKey) || known.ours && attach.Fenced(state, key.RowKey)
	}
	return known
}

func offsetIn(reply *remoting.Command) int64 { return numberIn(reply, "offset") }

func numberIn(reply *remoting.Command, key string) int64 {
	if number, err := strconv.ParseInt(reply.Fields.Get(key), 10, 64); err == nil {
		return number
	}
	return fsm.NoOffset
}
