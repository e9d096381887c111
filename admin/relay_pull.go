package admin

import (
	"slices"
	"strconv"
	"time"

	"github.com/gantrymq/gantry/fsm"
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
	view, passes := s.admitPull(request, p)
	if !passes {
		return
	}
	// Without a leader these would only pile up. The broker still gets the commit.
	if p.commit != fsm.NoOffset && s.service.node.Leader() != "" {
		if commit := (fsm.Commit{QueueKey: p.key, Offset: p.commit, Sender: s.committer(p.key, p.commit)}); s.fateOf(commit).stored {
			s.commit(commit)
		}
	}
	p.wait = relayedPullHold
	held := &heldPull{pullRequest: p, request: request, session: s, epoch: view.fence.Epoch}
	if !s.service.holdPull(held) {
		return
	}
	s.link.Pass(&request.Command, func(reply *remoting.Command, err error) {
		switch {
		case !s.service.pulls.unlist(held):
		case s.service.wasMoved(held):
			s.service.answerPull(held)
		case err != nil:
			request.Reply(s.unreachable(remoting.SystemError, err))
		default:
			request.Reply(s.vetPullReply(p, reply))
		}
	})
}

func (s *session) vetPullReply(p pullRequest, reply *remoting.Command) *remoting.Command {
	if reply.Code == remoting.PullOffsetMoved {
		s.service.node.Local().Read(func(state *fsm.State) { reply = vetMove(state, p, reply) })
	}
	// The ids in Gantry's routes are nodes, and commits are sent only to id 0.
	setField(reply, "suggestWhichBrokerId", 0)
	return reply
}

// vetMove corrects a broker's 21 where it would skip messages, or move a client twice.
func vetMove(state *fsm.State, p pullRequest, reply *remoting.Command) *remoting.Command {
	next, start, end := numberIn(reply, "nextBeginOffset"), numberIn(reply, "minOffset"), numberIn(reply, "maxOffset")
	d, _ := state.Delivery(p.key.RowKey)
	sent, wasSent := d.Queue(p.key.Queue)
	stored := state.Offset(p.key)
	switch {
	case p.offset <= end:
		// That reset was for the direct members. It went to the start if its offset had expired.
		if wasSent && d.Online && sent.Sent <= next && next <= max(sent.Sent, start) && p.offset >= start {
			reply.Code = remoting.PullRetryImmediately
			setField(reply, "nextBeginOffset", p.offset)
		}
	case end < state.KnownEnd(p.key.Broker, p.key.Topic, p.key.Queue):
		return failure(remoting.SystemError, "the queue has been cut short, and Gantry is about to move its consumers")
	case stored <= end: // The broker would send the client to the end, past messages that it has not seen.
		setField(reply, "nextBeginOffset", max(start, stored))
	}
	return reply
}

// isOwnReset reports whether a broker's 220 comes from Gantry's delivery to the direct
// members. The relayed ones have been moved already.
func (s *session) isOwnReset(request *remoting.Request) (own bool) {
	const within = 10 * time.Second
	s.service.node.Local().Read(func(state *fsm.State) {
		d, _ := state.Delivery(fsm.RowKey{Group: request.Fields.Get("group"), Broker: s.broker, Topic: request.Fields.Get("topic")})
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
