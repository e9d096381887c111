// Package fence has the rules by which a reset stays: when a connection has taken its new
// position, and when the fence is lifted.
//
// Moving an offset fences its queue, or a live consumer would commit its old position over it.
// The fence itself is replicated, so fsm/fence.go stores it and applies it to commits. What that
// cannot know, a connection's requests and the time, is judged here. Start with [Passes].
package fence

import (
	"slices"
	"sync"

	"github.com/gantrymq/gantry/fsm"
)

// pass is how far a connection has come through one queue's fence.
//
// A commit does not say which position its sender knows, so the connection must
// show it. Reading the offset (QUERY_CONSUMER_OFFSET) is proof. Pulling at the new position is not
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

// Passes is how far one connection has come through each queue's fence. It is safe for concurrent use.
type Passes struct {
	// Report replicates a pass, so that it outlives the connection.
	Report func(key fsm.QueueKey, epoch uint64, provisional bool)

	mu      sync.Mutex
	byQueue map[fsm.QueueKey]pass
	// met holds the epoch of the latest fence that the client has been shown, or has pulled at.
	met map[fsm.QueueKey]uint64
}

func (ps *Passes) of(key fsm.QueueKey) pass {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.byQueue[key]
}

func (ps *Passes) advance(key fsm.QueueKey, p pass) {
	key = key.Clone()
	ps.mu.Lock()
	old := ps.byQueue[key]
	advances := p.epoch > old.epoch || p.epoch == old.epoch && old.provisional
	if advances {
		if ps.byQueue == nil {
			ps.byQueue = map[fsm.QueueKey]pass{}
		}
		ps.byQueue[key] = p
	}
	ps.mu.Unlock()
	if advances {
		ps.Report(key, p.epoch, p.provisional)
	}
}

// Meet notes that the client learns of a fence, and reports whether that is the first time.
func (ps *Passes) Meet(key fsm.QueueKey, epoch uint64) (first bool) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if first = epoch > max(ps.met[key], ps.byQueue[key].epoch); first {
		if ps.met == nil {
			ps.met = map[fsm.QueueKey]uint64{}
		}
		ps.met[key.Clone()] = epoch
	}
	return first
}

// Passed returns the epoch of the latest fence that lets the connection's commits through.
func (ps *Passes) Passed(key fsm.QueueKey) uint64 {
	if p := ps.of(key); !p.provisional {
		return p.epoch
	}
	return 0
}

// Queried notes that the connection was told a queue's offset, under a fence of that epoch or with 0 none.
func (ps *Passes) Queried(key fsm.QueueKey, epoch uint64) {
	if epoch != 0 {
		ps.advance(key, pass{epoch: epoch})
	}
}

// Committing completes a provisional pass if a commit is progress.
func (ps *Passes) Committing(key fsm.QueueKey, offset int64) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p := ps.byQueue[key]; p.provisional && p.isProgress(offset) {
		ps.byQueue[key] = pass{epoch: p.epoch}
	}
}

// Pull is what matters of a pull to a fence.
type Pull struct {
	Key    fsm.QueueKey
	Offset int64
	// Commit is NoOffset if it carries none.
	Commit int64
}

// Admits reports whether a pull may go on. If not, its client must be sent to the stored offset.
func (ps *Passes) Admits(p Pull, f fsm.Fence, stored int64) bool {
	if f.Epoch == 0 {
		return true
	}
	ps.Meet(p.Key, f.Epoch)
	earlier := ps.of(p.Key)
	begun := earlier.epoch == f.Epoch && earlier.provisional
	switch {
	case p.Offset == stored && p.Commit == stored:
		ps.advance(p.Key, pass{epoch: f.Epoch})
	case p.Commit != fsm.NoOffset && p.Commit != stored && !begun:
		// A push consumer that has fetched this far, but not consumed, has not moved.
		return !f.Blocks
	case begun && p.Offset >= earlier.position:
		earlier.fetched = p.Offset
		ps.advance(p.Key, earlier)
	case p.Offset == stored:
		ps.advance(p.Key, pass{epoch: f.Epoch, provisional: true, position: p.Offset, fetched: p.Offset, replaced: f.Replaced})
	default:
		return !f.Blocks
	}
	return true
}
