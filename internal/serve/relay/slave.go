package relay

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach/lineage"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting"
)

// A client goes to a slave while the master is down, and for as long as the replies send it there. The
// ids in Gantry's routes are nodes, so the relay does both in its place.

const (
	// slaveTimeout allows for a cold read, which is what a slave is for.
	slaveTimeout = 5 * time.Second
	// slavePause is how long a slave that has failed or refused is left alone.
	slavePause = 3 * time.Second
	// emptyPullTime stands in for a slave's suspension, during which the master's return would go unnoticed.
	emptyPullTime = 500 * time.Millisecond
	// maxSteered bounds the queues that one connection reads from slaves beside a master.
	maxSteered = 1 << 16
)

// steering is where one connection's next pulls are to go.
type steering struct {
	mu sync.Mutex
	// ids holds each queue's last suggestWhichBrokerId, unless that was the master's.
	ids      map[fsm.QueueKey]int64
	failedAt time.Time
}

func (st *steering) note(key fsm.QueueKey, id int64) {
	st.mu.Lock()
	defer st.mu.Unlock()
	switch {
	case id <= 0:
		delete(st.ids, key)
	case st.ids == nil:
		st.ids = map[fsm.QueueKey]int64{key.Clone(): id}
	case st.ids[key] != id && len(st.ids) < maxSteered:
		st.ids[key.Clone()] = id
	}
}

func (st *steering) of(key fsm.QueueKey) int64 {
	st.mu.Lock()
	defer st.mu.Unlock()
	return st.ids[key]
}

func (st *steering) fail() {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.failedAt = time.Now()
}

func (st *steering) paused() bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	return time.Since(st.failedAt) < slavePause
}

// mayReadSlave goes by the state, since a slave hears of a pause late or not at all.
func (s *Session) mayReadSlave(key fsm.QueueKey) (may bool) {
	s.Node.Local().Read(func(state *fsm.State) {
		topic, _ := state.Topic(key.Broker, key.Topic)
		may = topic.Readable() && state.GroupOrDefaults(key.Broker, key.Group).ConsumeEnable
	})
	return may && key.Group != toolsGroup && !s.steering.paused() && s.relay.brokers.SlaveAddress(s.Broker, 0) != ""
}

// pullWithoutMaster calls otherwise if no slave can serve the pull.
func (s *Session) pullWithoutMaster(p *relayedPull, otherwise func()) {
	if !s.mayReadSlave(p.Key) {
		otherwise()
		return
	}
	switch verdict, known := s.guard.JudgeWithoutMaster(p.request()); {
	case !known:
		otherwise()
	case verdict.Offset < p.Offset:
		p.End(sendBack(p.Pull, verdict))
	default:
		s.pullFromSlave(p, verdict, true, otherwise)
	}
}

// isSteered reports whether a slave is to serve a pull, and anchors can vouch for all that it may bring.
func (s *Session) isSteered(p *relayedPull) bool {
	return s.steering.of(p.Key) != 0 && s.mayReadSlave(p.Key) && p.Offset+wire.NumberIn(&p.Request.Command, "maxMsgNums") <= s.guard.Anchored(p.Key)
}

func (s *Session) pullFromSlave(p *relayedPull, verdict lineage.Verdict, masterDown bool, otherwise func()) {
	s.storeCommit(p, verdict)
	s.Work(p.Request.Code, func() {
		ctx, cancel := context.WithTimeout(s.Host.Ctx, slaveTimeout)
		defer cancel()
		slave, reply, err := s.askSlave(ctx, p.Pull)
		if err != nil {
			s.steering.fail()
			otherwise()
			return
		}
		got := lineage.SlaveReply{Next: wire.NumberIn(reply, "nextBeginOffset"), End: wire.NumberIn(reply, "maxOffset"), Records: reply.Body, MasterDown: masterDown}
		further := reply.Code != remoting.PullOffsetMoved && got.Next > p.Offset && wire.NumberIn(reply, "minOffset") <= p.Offset
		switch {
		case further && s.guard.AcceptFromSlave(ctx, p.Key, verdict, slave, got) == nil:
			s.steering.note(p.Key, wire.NumberIn(reply, "suggestWhichBrokerId"))
			p.End(s.pullReplyFrom(reply, nil))
		case further || !masterDown:
			otherwise()
		default:
			wait.Pause(ctx, min(emptyPullTime, p.mayWait))
			p.End(session.PullReply(remoting.PullNotFound, p.Offset, got.End))
		}
	})
}

// askSlave neither commits nor waits for messages. It fails unless the reply is about the queue's messages.
func (s *Session) askSlave(ctx context.Context, p session.Pull) (*rocketmq.Client, *remoting.Command, error) {
	slave, err := s.link.Slave(ctx, s.steering.of(p.Key))
	if err != nil {
		return nil, nil, err
	}
	request := &p.Request.Command
	reply, err := slave.Exchange(ctx, wire.WithField(request, "sysFlag", wire.NumberIn(request, "sysFlag")&^(session.PullCommits|session.PullMayWait)))
	if err == nil && !slices.Contains([]remoting.Code{remoting.Success, remoting.PullNotFound, remoting.PullRetryImmediately, remoting.PullOffsetMoved}, reply.Code) {
		err = &rocketmq.RefusalError{Request: request.Code, Code: reply.Code, Remark: reply.Remark}
	}
	return slave, reply, err
}

// passToSlave serves an untracked pull that the master cannot, if a direct client would go to a slave too.
func (s *Session) passToSlave(p session.Pull, failure error) {
	if !s.relay.brokers.Masterless(s.Broker) || !s.mayReadSlave(p.Key) {
		p.Request.Reply(s.pullReplyFrom(nil, failure))
		return
	}
	s.Work(p.Request.Code, func() {
		ctx, cancel := context.WithTimeout(s.Host.Ctx, slaveTimeout)
		defer cancel()
		_, reply, err := s.askSlave(ctx, p)
		if err != nil || reply.Code != remoting.Success {
			reply, err = nil, failure
		}
		p.Request.Reply(s.pullReplyFrom(reply, err))
	})
}
