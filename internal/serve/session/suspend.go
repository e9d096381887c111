package session

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
)

// maxSuspendedPulls, per connection, leaves it half of its requests in flight for the rest.
const maxSuspendedPulls = 4096

// SuspendedPull waits out its time, because a client pulls again the moment it has a reply.
// A reset of its queue ends it at once.
type SuspendedPull struct {
	Pull
	session *Session
	// arrival is the queue as it was when the pull came.
	arrival QueueView
	timer   *time.Timer
}

type suspendedPulls struct {
	mu     sync.Mutex
	listed map[*SuspendedPull]bool
}

// Suspend returns nil if the pull has had its reply already.
func (s *Session) Suspend(pull Pull, arrival QueueView) *SuspendedPull {
	p := &SuspendedPull{Pull: pull, session: s, arrival: arrival}
	switch {
	case p.Wait == 0:
		p.answer()
	case !s.Host.pulls.list(p):
		p.Request.Reply(wire.Failure(remoting.SystemBusy, "this connection has %d pulls waiting already", maxSuspendedPulls))
	case p.wasMoved(): // The reset may have come just before the pull was listed.
		p.release()
	default:
		return p
	}
	return nil
}

// End gives a reply, unless the pull has had one or a reset has overtaken it.
func (p *SuspendedPull) End(reply *remoting.Command) {
	switch {
	case !p.unlist():
	case p.wasMoved():
		p.answer()
	default:
		p.Request.Reply(reply)
	}
}

func (p *SuspendedPull) release() {
	if p.unlist() {
		p.answer()
	}
}

// answer gives the offset asked for, which is never out of range in a queue without messages,
// unless the queue was reset meanwhile: a late PULL_NOT_FOUND with the old offset would undo
// the reset in every client.
func (p *SuspendedPull) answer() {
	view := p.session.viewQueueAs(p.Key, fsm.Sender{})
	if p.wasMoved() && view.stored != p.Offset {
		p.session.Passes.Meet(p.Key, view.fence.Epoch)
		p.Request.Reply(view.moved())
	} else {
		p.Request.Reply(PullReply(remoting.PullNotFound, p.Offset, view.end))
	}
}

// wasMoved is false for a reset that the client took before this node heard of it. It is false too
// if the connection has turned out to be a proxy's, since the broker moves those clients.
func (p *SuspendedPull) wasMoved() bool {
	s, then := p.session, p.arrival
	if !then.early && s.Node.Local().LastReset() == then.lastReset {
		return false
	}
	now := s.ViewQueue(p.Key)
	return !now.Untracked && now.fence.Epoch > then.fence.Epoch && (!then.early || now.fence.Blocks)
}

// list reports whether the pull's connection had room for it.
func (all *suspendedPulls) list(p *SuspendedPull) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(p.session.pulls) >= maxSuspendedPulls {
		return false
	}
	if p.session.pulls == nil {
		p.session.pulls = map[*SuspendedPull]bool{}
	}
	all.listed[p], p.session.pulls[p] = true, true
	p.timer = time.AfterFunc(p.Wait, p.release)
	return true
}

// unlist reports whether p was still suspended.
func (p *SuspendedPull) unlist() bool {
	all := &p.session.Host.pulls
	all.mu.Lock()
	defer all.mu.Unlock()
	wasListed := all.listed[p]
	delete(all.listed, p)
	delete(p.session.pulls, p)
	p.timer.Stop()
	return wasListed
}

func (all *suspendedPulls) copy() []*SuspendedPull {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Collect(maps.Keys(all.listed))
}

func (h *Host) releasePullsOnReset() {
	for {
		next := h.Node.Local().NextReset()
		for _, p := range h.pulls.copy() {
			if p.wasMoved() {
				p.release()
			}
		}
		select {
		case <-next:
		case <-h.Ctx.Done():
			return
		}
	}
}

// ReleasePulls answers them all, before their connections are closed.
func (h *Host) ReleasePulls() {
	for _, p := range h.pulls.copy() {
		p.release()
	}
}

// Pulling returns the queues for which the connection has a pull suspended now.
func (s *Session) Pulling() map[fsm.QueueKey]bool {
	s.Host.pulls.mu.Lock()
	defer s.Host.pulls.mu.Unlock()
	keys := map[fsm.QueueKey]bool{}
	for p := range s.pulls {
		keys[p.Key] = true
	}
	return keys
}

func (s *Session) dropPulls() {
	s.Host.pulls.mu.Lock()
	pulls := slices.Collect(maps.Keys(s.pulls))
	s.Host.pulls.mu.Unlock()
	for _, p := range pulls {
		if p.unlist() {
			p.Request.Drop()
		}
	}
}
