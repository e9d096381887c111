package session

import (
	"context"
	"errors"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
)

const (
	// A client may have committed through another node after a stall this long. One that waits
	// for a reply does not before it has given up.
	onewayStall, awaitedStall = 250 * time.Millisecond, 2 * time.Second
	// catchUpTimeout outlasts the election that a frozen leader wakes up to.
	catchUpTimeout = 3 * time.Second
	// maxRemembered bounds the queues of one connection whose commits can be told for advances.
	maxRemembered = 1 << 14
)

var errOvertaken = errors.New("this node has stood still, and the offset may have been overtaken since it was sent; send it again")

// IsLate reports whether a request may have lain in its socket while this node was frozen.
func (s *Session) IsLate(oneway bool) bool {
	if oneway {
		return s.Host.Stalls.Recent() > onewayStall
	}
	return s.Host.Stalls.Recent() > awaitedStall
}

// lateCommit is one that waits to be compared with the current state.
type lateCommit struct {
	fsm.Commit
	request *remoting.Request
	serve   func()
	// stale is false for one that only waits its turn.
	stale bool
}

// lateLine keeps a connection's commits in order while some of them wait.
type lateLine struct {
	Backlog
	mu      sync.Mutex
	waiting []lateCommit // not nil while they are being served
	// last is the connection's latest commit for each queue, which the state may not have yet. It goes by
	// the hash of the queue's key, which takes a sixth of the memory and none of the collector's time.
	last map[uint64]int64
	seed maphash.Seed
}

// remember reports whether a commit is known to be no lower than the connection's last.
func (l *lateLine) remember(commit fsm.Commit) (advances bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last == nil {
		l.last, l.seed = map[uint64]int64{}, maphash.MakeSeed()
	}
	key := maphash.Comparable(l.seed, commit.QueueKey)
	last, known := l.last[key]
	if !known && len(l.last) == maxRemembered {
		return false
	}
	l.last[key] = commit.Offset
	return commit.Offset >= last
}

// LastCommit returns the offset that the connection last committed for a queue, or NoOffset.
func (s *Session) LastCommit(key fsm.QueueKey) int64 {
	l := &s.late
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last != nil {
		if offset, known := l.last[maphash.Comparable(l.seed, key)]; known {
			return offset
		}
	}
	return fsm.NoOffset
}

// markAdvance keeps a one-way commit that is held up inside Gantry, by a freeze or a partition,
// from undoing one that was made through another node meanwhile.
func (s *Session) markAdvance(commit fsm.Commit) fsm.Commit {
	if commit.Offset != fsm.NoOffset && s.late.remember(commit) && !commit.Sender.Tool {
		s.Node.Local().Read(func(state *fsm.State) {
			commit.Advance = state.Level() >= fsm.AdvanceLevel && commit.Offset >= state.Offset(commit.QueueKey)
		})
	}
	return commit
}

// UnlessOvertaken serves a commit, but a late one only once it is known not to lower the offset.
func (s *Session) UnlessOvertaken(request *remoting.Request, commit fsm.Commit, serve func()) {
	s.late.mu.Lock()
	busy, stale := s.late.waiting != nil, s.IsLate(request.Oneway)
	if busy || stale {
		s.late.waiting = append(s.late.waiting, lateCommit{commit, request, serve, stale})
	}
	s.late.mu.Unlock()
	switch {
	case busy:
	case stale:
		s.late.Add()
		s.Work(request.Code, s.serveLate)
	default:
		serve()
	}
}

func (s *Session) serveLate() {
	defer s.late.Done()
	for batch := s.late.take(); len(batch) > 0; batch = s.late.take() {
		var err error
		if slices.ContainsFunc(batch, func(c lateCommit) bool { return c.stale }) {
			ctx, cancel := context.WithTimeout(s.Host.Ctx, catchUpTimeout)
			err = s.Node.Barrier(ctx)
			cancel()
		}
		for _, c := range batch {
			overtaken := c.stale && err != nil
			if c.stale && err == nil {
				s.Node.Local().Read(func(state *fsm.State) { overtaken = c.Offset < state.Offset(c.QueueKey) })
			}
			if overtaken {
				c.request.Reply(wire.ErrorReply(errOvertaken))
			} else {
				s.Node.AwaitRoom(s.Host.Ctx)
				c.serve()
			}
		}
	}
}

func (l *lateLine) take() []lateCommit {
	l.mu.Lock()
	defer l.mu.Unlock()
	batch := l.waiting
	if l.waiting = []lateCommit{}; len(batch) == 0 {
		l.waiting = nil
	}
	return batch
}
