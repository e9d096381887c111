package relay

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach"
	"github.com/gantrymq/gantry/internal/attach/lineage"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
)

const (
	// orderTimeout bounds a query's wait for the commits before it, and brokerQueryTimeout
	// its wait for the broker. Go gives a query 3 s.
	orderTimeout       = 700 * time.Millisecond
	brokerQueryTimeout = 2200 * time.Millisecond
	queryTries         = 4
)

var errAnswerOutdated = errors.New("the offset may have been put right on the broker since it was asked")

// QueryOffset serves QUERY_CONSUMER_OFFSET from both sides.
func (s *Session) QueryOffset(c *session.Call) (*remoting.Command, error) {
	key := c.Header.Queue()
	if c.Header.Err != nil {
		return nil, c.Header.Err
	}
	if s.IsUntracked(key) {
		return s.link.Call(c.Ctx, &c.Command)
	}
	ordered, cancel := context.WithTimeout(c.Ctx, orderTimeout)
	defer cancel()
	s.Relaying.Wait(ordered)
	_ = s.AwaitCommits(ordered) // They went to the broker too, which must do without a quorum.
	asked, cancel := context.WithTimeout(c.Ctx, brokerQueryTimeout)
	defer cancel()
	reply, err := s.judgeOffset(c, key, s.askBroker(asked, c, key), false)
	// Only the broker can tell, and a late answer is better than none.
	for try := 2; try <= queryTries && (errors.Is(err, remoting.ErrTimeout) && try == 2 || errors.Is(err, errAnswerOutdated)); try++ {
		reply, err = s.judgeOffset(c, key, s.askBroker(c.Ctx, c, key), try == queryTries)
	}
	return reply, err
}

// brokerAnswer is a master's reply to an offset query.
type brokerAnswer struct {
	conn  lineage.Conn
	reply *remoting.Command
	err   error
	// revision is that of the broker's record when it was asked.
	revision uint64
}

func (s *Session) askBroker(ctx context.Context, c *session.Call, key fsm.QueueKey) (a brokerAnswer) {
	s.Node.Local().Read(func(state *fsm.State) {
		b, _ := state.Broker(key.Broker)
		a.revision = b.Revision
	})
	client, master, err := s.link.Connect(ctx)
	if a.conn, a.err = (lineage.Conn{Broker: client, Master: master}), err; err == nil {
		a.reply, a.err = s.link.CallOn(ctx, client, &c.Command)
	}
	if a.err == nil && a.reply.Code != remoting.Success && a.reply.Code != remoting.QueryNotFound {
		a.err = &rocketmq.RefusalError{Request: c.Code, Code: a.reply.Code, Remark: a.reply.Remark}
	}
	return a
}

// judgeOffset chooses between the stored offset and the broker's answer, if it gave one.
func (s *Session) judgeOffset(c *session.Call, key fsm.QueueKey, a brokerAnswer, lastTry bool) (*remoting.Command, error) {
	reconciler, seen := s.relay.brokers, fsm.NoOffset
	current := s.Node.Freshen(c.Ctx)
	if a.err == nil {
		if seen = wire.NumberIn(a.reply, "offset"); current && !reconciler.Checked(key.Broker, a.conn.Master) {
			reconciler.AwaitCheck(c.Ctx, key.Broker, a.conn.Master)
		}
	}
	var facts attach.OffsetFacts
	var fence uint64
	verified, outdated := true, false
	s.Node.Local().Read(func(state *fsm.State) {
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
		point, err := s.guard.Prove(c.Ctx, key, a.conn, max(facts.Stored, seen))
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
	decision.Offset = min(decision.Offset, s.guard.Limit(key, !current))
	if a.err != nil && (!current || decision.Offset == fsm.NoOffset) {
		return nil, a.err
	}
	s.Passes.Queried(key, fence)
	if verified {
		s.guard.Grant(key, decision.Offset, a.conn.Master)
	}
	if a.err == nil && decision.Offset == seen {
		return a.reply, nil
	}
	return wire.Success(wire.NumberField("offset", decision.Offset)), nil
}
