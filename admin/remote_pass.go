package admin

import (
	"slices"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
)

// pass is how far a connection has come through one queue's fence.
//
// A commit does not say which position its sender knows, so the connection must
// show it. Reading the offset (14) is proof. Pulling at the new position is not
// quite: a lite-pull consumer then still commits its old offset until it has
// consumed a message.
type pass struct {
	epoch uint64
	// provisional is set while the connection has only pulled, from position to fetched.
	provisional       bool
	position, fetched int64
	replaced          []int64
}

// isProgress reports whether a committed offset cannot be a leftover from before the
// reset. A leftover is a replaced offset or, after a rewind, any beyond it, since the
// consumer may have been ahead of its last commit. It is progress again once the
// consumer has fetched that far.
func (p pass) isProgress(offset int64) bool {
	leftover := slices.ContainsFunc(p.replaced, func(old int64) bool { return offset == old || p.position < old && old < offset })
	return offset >= p.position && (offset <= p.fetched || !leftover)
}

// sender describes this connection to a queue's fence.
func (s *session) sender(key fsm.QueueKey) fsm.Sender {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.senderLocked(key)
}

func (s *session) senderLocked(key fsm.QueueKey) fsm.Sender {
	sender := fsm.Sender{Client: s.clientIDs[channels.Group{Name: key.Group}]}
	if s.toolAddress != "" && sender.Client == "" {
		sender.Tool, sender.Address = true, s.toolAddress
	}
	if p := s.passes[key]; !p.provisional {
		sender.Passed = p.epoch
	}
	return sender
}

// committer is sender for a commit, which completes a provisional pass if it is progress.
func (s *session) committer(key fsm.QueueKey, offset int64) fsm.Sender {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.passes[key]; p.provisional && p.isProgress(offset) {
		s.passes[key] = pass{epoch: p.epoch}
	}
	return s.senderLocked(key)
}

func (s *session) passOf(key fsm.QueueKey) pass {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.passes[key]
}

// setPass notes progress through a fence. It is replicated as well,
// so that it outlives this connection.
func (s *session) setPass(key fsm.QueueKey, p pass) {
	key = key.Clone()
	s.mu.Lock()
	old := s.passes[key]
	advances := p.epoch > old.epoch || p.epoch == old.epoch && old.provisional
	if advances {
		if s.passes == nil {
			s.passes = map[fsm.QueueKey]pass{}
		}
		s.passes[key] = p
	}
	sender := s.senderLocked(key)
	s.mu.Unlock()
	if advances && sender.Client != "" {
		sender.Passed, sender.Provisional = p.epoch, p.provisional
		// If this fails, the connection's next commit records the pass.
		s.commit(fsm.Commit{QueueKey: key, Offset: fsm.NoOffset, Sender: sender})
	}
}
