package session

import (
	"context"
	"math"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
)

// ReadCommit answers an UPDATE_CONSUMER_OFFSET that is faulty, or has nothing to store.
func (s *Session) ReadCommit(request *remoting.Request) (_ fsm.Commit, ok bool) {
	fields := s.Reader(request)
	key, offset := fields.Queue(), fields.Number("commitOffset", fsm.NoOffset, math.MaxInt64)
	if fields.Err != nil || offset == fsm.NoOffset {
		request.Reply(wire.ReplyTo(fields.Err))
		return fsm.Commit{}, false
	}
	s.Node.AwaitRoom(s.Host.Ctx)
	return s.NewCommit(key, offset), true
}

// CommitFor stores the commit that an UPDATE_CONSUMER_OFFSET makes.
func (s *Session) CommitFor(request *remoting.Request, commit fsm.Commit, done func(error)) {
	s.commits.Add(1)
	finish := func(err error) {
		s.commits.Add(-1)
		done(err)
	}
	if request.Oneway {
		s.Node.CommitOneway(s.markAdvance(commit), finish)
	} else {
		s.late.remember(commit)
		s.Node.Commit(commit, finish)
	}
}

// Commit stores one that gets no reply of its own.
func (s *Session) Commit(commit fsm.Commit) { s.commitBy(s.Node.CommitOneway, commit) }

// CommitCarried stores one that a pull takes to a real broker too.
func (s *Session) CommitCarried(commit fsm.Commit) { s.commitBy(s.Node.CommitCarried, commit) }

func (s *Session) commitBy(queue func(fsm.Commit, func(error)), commit fsm.Commit) {
	s.commits.Add(1)
	queue(s.markAdvance(commit), func(error) { s.commits.Add(-1) })
}

// AwaitCommits fails if one of the connection's commits may still be waiting.
func (s *Session) AwaitCommits(ctx context.Context) error {
	if s.late.Wait(ctx); s.commits.Load() == 0 {
		return nil
	}
	return s.Node.Flush(ctx)
}

// sender describes this connection to a queue's fence.
func (s *Session) sender(key fsm.QueueKey) fsm.Sender {
	passed := s.Passes.Passed(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	sender := fsm.Sender{Client: s.clientIDs[channels.Group{Name: key.Group}], Passed: passed}
	switch {
	case sender.Client != "":
		sender.Address = s.address
	case s.toolAddress != "":
		sender.Tool, sender.Address = true, s.toolAddress
	default:
		sender.Address = s.namedAddress
	}
	return sender
}

// NewCommit returns a commit as this connection makes it.
func (s *Session) NewCommit(key fsm.QueueKey, offset int64) fsm.Commit {
	s.Passes.Committing(key, offset)
	return fsm.Commit{QueueKey: key, Offset: offset, Sender: s.sender(key)}
}

// reportPass may fail. The connection's next commit then records the pass.
func (s *Session) reportPass(key fsm.QueueKey, epoch uint64, provisional bool) {
	if sender := s.sender(key); sender.Client != "" {
		sender.Passed, sender.Provisional = epoch, provisional
		s.Commit(fsm.Commit{QueueKey: key, Offset: fsm.NoOffset, Sender: sender})
	}
}
