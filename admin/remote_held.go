package admin

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
)

// maxHeldPulls, per connection, leaves it half of its requests in flight for the rest.
const maxHeldPulls = 4096

// heldPull waits out its time, because a client pulls again the moment it has a reply.
type heldPull struct {
	pullRequest
	request *remoting.Request
	session *session
	epoch   uint64 // of the queue's fence when the pull arrived
	// early means that the node had yet to catch up, and so to know of any fence.
	early bool
	timer *time.Timer
}

type heldPulls struct {
	mu   sync.Mutex
	held map[*heldPull]bool
}

// holdPull reports whether p is still unanswered.
func (s *Service) holdPull(p *heldPull) bool {
	if p.wait == 0 {
		s.answerPull(p)
		return false
	}
	s.pulls.mu.Lock()
	full := len(p.session.pulls) >= maxHeldPulls
	if !full {
		if p.session.pulls == nil {
			p.session.pulls = map[*heldPull]bool{}
		}
		s.pulls.held[p], p.session.pulls[p] = true, true
		p.timer = time.AfterFunc(p.wait, func() { s.releasePull(p) })
	}
	s.pulls.mu.Unlock()
	switch {
	case full:
		p.request.Reply(failure(remoting.SystemBusy, "this connection has %d pulls waiting already", maxHeldPulls))
	case s.wasMoved(p): // The reset may have come just before the pull was listed.
		s.releasePull(p)
	default:
		return true
	}
	return false
}

// unlist reports whether p was still held.
func (h *heldPulls) unlist(p *heldPull) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	wasHeld := h.held[p]
	delete(h.held, p)
	delete(p.session.pulls, p)
	p.timer.Stop()
	return wasHeld
}

func (h *heldPulls) all() []*heldPull {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(h.held))
}

func (s *Service) releasePull(p *heldPull) {
	if s.pulls.unlist(p) {
		s.answerPull(p)
	}
}

// answerPull gives the offset asked for, which is never out of range in a queue
// without messages, unless the queue was reset meanwhile: a late 19 with the old
// offset would undo the reset in every client.
func (s *Service) answerPull(p *heldPull) {
	view := s.queueView(p.key, fsm.Sender{})
	if s.wasMoved(p) && view.stored != p.offset {
		p.request.Reply(view.moved())
	} else {
		p.request.Reply(view.pullReply(remoting.PullNotFound, p.offset))
	}
}

// wasMoved is false for a reset that the client took before this node heard of it.
func (s *Service) wasMoved(p *heldPull) bool {
	return s.queueView(p.key, fsm.Sender{}).fence.Epoch > p.epoch && (!p.early || s.queueView(p.key, p.session.sender(p.key)).fence.Blocks)
}

func (s *Service) releasePullsOnReset() {
	for {
		next := s.node.Local().NextReset()
		for _, p := range s.pulls.all() {
			if s.wasMoved(p) {
				s.releasePull(p)
			}
		}
		select {
		case <-next:
		case <-s.ctx.Done():
			return
		}
	}
}

func (s *Service) releaseAllPulls() {
	for _, p := range s.pulls.all() {
		s.releasePull(p)
	}
}

func (s *Service) dropPulls(of *session) {
	s.pulls.mu.Lock()
	pulls := slices.Collect(maps.Keys(of.pulls))
	s.pulls.mu.Unlock()
	for _, p := range pulls {
		if s.pulls.unlist(p) {
			p.request.Drop()
		}
	}
}
