package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/gantrymq/gantry/fsm"
)

// idleLinger is how long commits that look unchanged, and that nobody waits for, gather
// for one read barrier. A barrier for each client would cost more than reading the commits.
const idleLinger = 100 * time.Millisecond

// gatherIdle extends a batch of such commits. Any other write ends the wait at once.
func (b *batcher) gatherIdle(batch []write) []write {
	if !b.allUnhurried(batch) {
		return batch
	}
	q, due, over := &b.node.writes, time.After(idleLinger), false
	q.setGathering(true)
	defer q.setGathering(false)
	for {
		room := maxBatchWrites - len(batch)
		fresh := q.take(func(taken int, next write) bool { return taken < room && next.proposal == nil })
		batch = append(batch, fresh...)
		unhurried := b.allUnhurried(fresh)
		q.recycle(fresh)
		q.admit()
		if over || !unhurried || len(batch) == maxBatchWrites || q.commandIsNext() {
			return batch
		}
		select {
		case <-q.wake:
		case <-due:
			over = true
		}
	}
}

func (q *writeQueue) setGathering(on bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.gathering = on
}

// dropSuperseded finishes each carried commit that only raises an offset which the next of its queue raises further.
func dropSuperseded(batch []write) []write {
	if !slices.ContainsFunc(batch, func(w write) bool { return w.carried }) {
		return batch
	}
	next := map[fsm.QueueKey]*fsm.Commit{}
	for i := range slices.Backward(batch) {
		w := &batch[i]
		later := next[w.commit.QueueKey]
		switch {
		case w.proposal != nil: // It may read the offsets as they are at its turn.
			clear(next)
		case w.carried && w.commit.Advance && later != nil && later.Offset >= w.commit.Offset && later.Sender == w.commit.Sender && later.Basis == w.commit.Basis:
			w.finish(nil)
			w.committed = nil
		default:
			next[w.commit.QueueKey] = &w.commit
		}
	}
	return slices.DeleteFunc(batch, func(w write) bool { return w.proposal == nil && w.committed == nil })
}

func (b *batcher) allUnhurried(batch []write) (all bool) {
	if slices.ContainsFunc(batch, func(w write) bool { return !w.unawaited }) {
		return false
	}
	b.node.machine.Read(func(s *fsm.State) {
		all = !slices.ContainsFunc(batch, func(w write) bool { return !w.carried && s.EffectOf(w.commit) == fsm.Changes })
	})
	return all
}

// dropIdleCommits finishes the commits that would change nothing, which idle
// consumers resend every 5 s, and returns the other writes. That takes a read
// barrier, so it is done only if it at least halves the batch.
func (b *batcher) dropIdleCommits(ctx context.Context, batch []write) ([]write, error) {
	if b.stray || !b.mostlyIdle(batch) {
		return batch, nil
	}
	if err := b.node.Barrier(ctx); err != nil {
		return batch, err
	}
	var needed, unchanged, fenced []write
	b.node.machine.Read(func(s *fsm.State) {
		pending := map[fsm.QueueKey]bool{}
		for i, w := range batch {
			if w.proposal != nil { // A command may change any queue.
				needed = append(needed, batch[i:]...)
				return
			}
			switch effect := s.EffectOf(w.commit); {
			case effect == fsm.Changes || pending[w.commit.QueueKey]:
				pending[w.commit.QueueKey] = true
				needed = append(needed, w)
			case effect == fsm.Fenced:
				fenced = append(fenced, w)
			default:
				unchanged = append(unchanged, w)
			}
		}
	})
	finishAll(unchanged, nil)
	finishAll(fenced, ErrFenced)
	return needed, nil
}

// mostlyIdle guesses from a sample of the batch and the local state.
func (b *batcher) mostlyIdle(batch []write) bool {
	const samples = 32
	balance := 0
	b.node.machine.Read(func(s *fsm.State) {
		for i := 0; i < len(batch); i += 1 + len(batch)/samples {
			if batch[i].proposal == nil && s.EffectOf(batch[i].commit) != fsm.Changes {
				balance++
			} else {
				balance--
			}
		}
	})
	return balance > 0
}
