package admin

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
)

const (
	// A client may have committed through another node after a stall this long. One that waits
	// for a reply does not before it has given up.
	onewayStall, awaitedStall = 250 * time.Millisecond, 2 * time.Second
	// catchUpTimeout outlasts the election that a frozen leader wakes up to.
	catchUpTimeout = 3 * time.Second
)

var errOvertaken = errors.New("this node has stood still, and the offset may have been overtaken since it was sent; send it again")

// isLate reports whether a request may have lain in its socket while this node was frozen.
func (s *session) isLate(oneway bool) bool {
	if oneway {
		return s.service.stalls.Recent() > onewayStall
	}
	return s.service.stalls.Recent() > awaitedStall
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
	backlog
	mu      sync.Mutex
	waiting []lateCommit // not nil while they are being served
}

// unlessOvertaken serves a commit, but a late one only once it is known not to lower the offset.
func (s *session) unlessOvertaken(request *remoting.Request, commit fsm.Commit, serve func()) {
	s.late.mu.Lock()
	busy, stale := s.late.waiting != nil, s.isLate(request.Oneway)
	if busy || stale {
		s.late.waiting = append(s.late.waiting, lateCommit{commit, request, serve, stale})
	}
	s.late.mu.Unlock()
	switch {
	case busy:
	case stale:
		s.late.add()
		s.work(request.Code, s.serveLate)
	default:
		serve()
	}
}

func (s *session) serveLate() {
	defer s.late.done()
	for batch := s.late.take(); len(batch) > 0; batch = s.late.take() {
		var state *fsm.State
		var err error
		if slices.ContainsFunc(batch, func(c lateCommit) bool { return c.stale }) {
			ctx, cancel := context.WithTimeout(s.service.ctx, catchUpTimeout)
			state, err = s.service.view(ctx)
			cancel()
		}
		for _, c := range batch {
			if c.stale && (err != nil || c.Offset < state.Offset(c.QueueKey)) {
				c.request.Reply(errorReply(errOvertaken))
			} else {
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
