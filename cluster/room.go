package cluster

import (
	"context"
	"slices"
	"time"
)

const (
	// crowd is how many waiting writes make AwaitRoom wait. More would not fit the next entry anyway.
	crowd = maxBatchWrites
	// admitted is how many callers are let on at a time. All at once would keep Raft from the cores.
	admitted = 64
	// stuckAfter is longer than an election takes.
	stuckAfter = 3 * time.Second
)

// AwaitRoom holds a connection's reader back while this node has more commits than it can replicate, so that
// the rest wait in their sockets. It does not while no write gets through: other requests must go on without a quorum.
func (n *Node) AwaitRoom(ctx context.Context) {
	q := &n.writes
	if !q.crowded.Load() {
		return
	}
	turn := make(chan struct{})
	q.mu.Lock()
	waits := len(q.writes) >= crowd && q.moving()
	if waits {
		q.turns = append(q.turns, turn)
	}
	q.mu.Unlock()
	for waits {
		select {
		case <-turn:
			return
		case <-ctx.Done():
			return
		case <-time.After(stuckAfter / 3):
			q.mu.Lock()
			waits = !q.closed && q.moving()
			q.mu.Unlock()
		}
	}
}

// moving needs the lock.
func (q *writeQueue) moving() bool {
	return len(q.writes) == 0 || time.Until(q.writes[0].deadline) > WriteTimeout-stuckAfter
}

// admit lets the next callers of AwaitRoom on if there is room, and reports whether any are left waiting.
func (q *writeQueue) admit() (left bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.writes) < crowd {
		q.crowded.Store(false)
		count := min(admitted, len(q.turns))
		for _, turn := range q.turns[:count] {
			close(turn)
		}
		q.turns = slices.Delete(q.turns, 0, count)
	}
	return len(q.turns) > 0
}
