package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/wait"
)

// WriteTimeout is how long a write waits for a leader and a quorum.
const WriteTimeout = 10 * time.Second

const (
	maxQueuedWrites = 1 << 18
	// markerReserve is room that only Flush may take, so that it can wait behind a full queue.
	markerReserve    = 1 << 16
	maxBatchWrites   = 8192
	maxBatchCommands = 128
	maxEntryBytes    = 512 << 10
)

// ErrFenced means that a commit was dropped, because its sender has not yet
// taken the position that an operator set.
var ErrFenced = errors.New("the queue's offset was just reset, and this connection has not yet read the new position")

// write is one queued commit, or one queued command.
type write struct {
	deadline time.Time

	commit    fsm.Commit
	committed func(error)
	unawaited bool
	// carried means that the broker has it too.
	carried bool

	proposal *proposal
}

type proposal struct {
	command fsm.Command // nil for a marker, which only waits for its turn
	// claimed is won either by the batch that takes it or by a caller giving up.
	claimed atomic.Bool
	result  fsm.Result
	done    chan error
}

func (w write) isMarker() bool { return w.proposal != nil && w.proposal.command == nil }

func (w write) finish(err error) {
	if w.proposal != nil {
		w.proposal.done <- err
	} else {
		w.committed(err)
	}
}

// writeQueue holds this node's writes in the order that they will apply.
type writeQueue struct {
	mu        sync.Mutex
	writes    []write
	spare     []write // empty; saves growing a slice for every batch
	closed    bool
	gathering bool
	wake      chan struct{}

	// crowded spares AwaitRoom the lock, and turns are its callers in order.
	crowded atomic.Bool
	turns   []chan struct{}
}

// Commit queues an offset and never blocks. done is called once and must not
// block either. Of this node's writes, those queued earlier apply first.
func (n *Node) Commit(commit fsm.Commit, done func(error)) {
	n.queueCommit(write{commit: commit, committed: done})
}

// CommitOneway is Commit for a sender that does not wait. If the offset looks
// unchanged, done may come up to 100 ms later, though no later than for the next write.
func (n *Node) CommitOneway(commit fsm.Commit, done func(error)) {
	n.queueCommit(write{commit: commit, committed: done, unawaited: true})
}

// CommitCarried is CommitOneway for the commit in a relayed pull. It waits up to 100 ms whatever its offset, and
// is left out if the next for its queue comes meanwhile.
func (n *Node) CommitCarried(commit fsm.Commit, done func(error)) {
	n.queueCommit(write{commit: commit, committed: done, unawaited: true, carried: true})
}

func (n *Node) queueCommit(w write) {
	if err := w.commit.Validate(); err != nil {
		w.committed(err)
		return
	}
	n.writes.add(w)
}

// Propose applies a command and returns its result. If the state refuses it, the
// error is the result's Refusal.
func (n *Node) Propose(ctx context.Context, command fsm.Command) (fsm.Result, error) {
	if err := command.Validate(); err != nil {
		return fsm.Result{}, err
	}
	entries, err := fsm.Split([]fsm.Command{command}, maxEntryBytes)
	if err != nil {
		return fsm.Result{}, err
	}
	if err := n.awaitLevel(ctx, fsm.LevelOf(command)); err != nil {
		return fsm.Result{}, err
	}
	if len(entries) > 1 {
		return n.proposeStaged(ctx, entries)
	}
	p := &proposal{command: command, done: make(chan error, 1)}
	n.writes.add(write{proposal: p})
	select {
	case err := <-p.done:
		return p.result, cmp.Or(err, p.result.Err())
	case <-ctx.Done():
		if p.claimed.CompareAndSwap(false, true) {
			return fsm.Result{}, fmt.Errorf("%w: %w", ErrUnavailable, n.explain(ctx))
		}
		return fsm.Result{}, fmt.Errorf("%w: %w", ErrOutcomeUnknown, n.explain(ctx))
	}
}

// explain names the likeliest reason why ctx ended before the work did.
func (n *Node) explain(ctx context.Context) error {
	if n.Leader() == "" {
		return errNoLeader
	}
	return context.Cause(ctx)
}

// Flush waits until the writes queued so far have finished; each reports its own failure.
// An error wraps ErrUnavailable, and means that some may still be waiting.
func (n *Node) Flush(ctx context.Context) error {
	marker := &proposal{done: make(chan error, 1)}
	n.writes.add(write{proposal: marker})
	select {
	case err := <-marker.done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("%w: earlier writes are still waiting: %w", ErrUnavailable, n.explain(ctx))
	}
}

func (q *writeQueue) add(w write) {
	w.deadline = time.Now().Add(WriteTimeout)
	limit := maxQueuedWrites
	if w.isMarker() {
		limit += markerReserve
	}
	q.mu.Lock()
	// The batcher needs no waking for each of the commits that it would only gather.
	closed, full, first := q.closed, len(q.writes) >= limit, len(q.writes) == 0 && !q.gathering
	if !closed && !full {
		if q.writes == nil {
			q.writes, q.spare = q.spare, nil
		}
		if q.writes = append(q.writes, w); len(q.writes) == crowd {
			q.crowded.Store(true)
		}
	}
	q.mu.Unlock()
	switch {
	case closed:
		w.finish(fmt.Errorf("%w: %w", ErrUnavailable, errStopping))
	case full:
		w.finish(fmt.Errorf("%w: %d writes are waiting already", ErrUnavailable, limit))
	default:
		if !w.carried || first {
			wait.Nudge(q.wake)
		}
	}
}

// take removes the longest run of writes from the front that fits.
func (q *writeQueue) take(fits func(taken int, next write) bool) []write {
	q.mu.Lock()
	defer q.mu.Unlock()
	count := 0
	for count < len(q.writes) && fits(count, q.writes[count]) {
		count++
	}
	taken := q.writes
	if count == len(taken) {
		q.writes = nil
		return taken
	}
	q.writes = taken[count:]
	return taken[:count:count]
}

// recycle takes back a batch that has finished.
func (q *writeQueue) recycle(batch []write) {
	if len(batch) == 0 || cap(batch) > 2*maxBatchWrites {
		return
	}
	clear(batch)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.spare = batch[:0]
}

func (q *writeQueue) takeBatch() []write {
	commands := 0
	return q.take(func(taken int, next write) bool {
		if taken == maxBatchWrites || commands == maxBatchCommands {
			return false
		}
		if next.proposal != nil {
			commands++
		}
		return true
	})
}

func (q *writeQueue) commandIsNext() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.writes) > 0 && q.writes[0].proposal != nil
}

// oldest returns the deadline of the first write.
func (q *writeQueue) oldest() (deadline time.Time, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.writes) == 0 {
		return deadline, false
	}
	return q.writes[0].deadline, true
}

func (q *writeQueue) close() []write {
	q.mu.Lock()
	defer q.mu.Unlock()
	left := q.writes
	q.writes, q.closed = nil, true
	return left
}

// finishAll ends writes that have left the queue. A marker among them has had its turn.
func finishAll(writes []write, err error) {
	for _, w := range writes {
		if w.isMarker() {
			w.finish(nil)
		} else {
			w.finish(err)
		}
	}
}
