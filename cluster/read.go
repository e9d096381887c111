package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/cluster/raftnet"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/wait"
)

// This file replaces VerifyLeader. It relies on hashicorp/raft v1.7.3 showing the state
// machine commands and changes of members but no other entry, and on Barrier committing
// an entry of the leader's own term.

const (
	methodReadIndex Method[struct{}, readPoint] = "read-index"
	methodTerm      Method[struct{}, uint64]    = "term"
)

// readPoint is a leader's answer to a read.
type readPoint struct {
	// Visible is the last entry that the reader's state must hold.
	Visible uint64 `json:"visible"`
	// Committed is the leader's commit index. That entry is of the leader's own Term.
	Committed uint64 `json:"committed"`
	Term      uint64 `json:"term"`
}

// readQueue lets all readers that arrived during one round share the next.
type readQueue struct {
	mu   sync.Mutex
	next chan struct{} // closed when the next round ends; nil while nobody waits
	wake chan struct{}
	news chan commitNews
}

// Barrier returns once the local state holds every write that was acknowledged,
// or seen by any reader, before the call. It writes nothing to the log.
func (n *Node) Barrier(ctx context.Context) error {
	q := &n.reads
	q.mu.Lock()
	if q.next == nil {
		q.next = make(chan struct{})
		wait.Nudge(q.wake)
	}
	round := q.next
	q.mu.Unlock()
	select {
	case <-round:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ErrUnavailable, n.explain(ctx))
	case <-n.ctx.Done():
		return fmt.Errorf("%w: %w", ErrUnavailable, context.Cause(n.ctx))
	}
}

func (n *Node) runReads() {
	q := &n.reads
	for {
		select {
		case <-q.wake:
		case news := <-q.news:
			if n.raft.Load().CommitIndex() < news.Point.Committed {
				n.learnCommit(n.ctx, news.Leader, news.Point)
			}
			continue
		case <-n.ctx.Done():
			return
		}
		q.mu.Lock()
		round := q.next
		q.next = nil
		q.mu.Unlock()
		err := n.retryAtLeader(n.ctx, n.catchUpWith)
		if err != nil {
			return // Only the node's end stops the retries.
		}
		n.caughtUp.Store(true)
		close(round)
	}
}

func (n *Node) catchUpWith(ctx context.Context, leader Member) (err error) {
	var point readPoint
	if leader.ID == n.cfg.Self.ID {
		point, err = n.readIndex(ctx)
	} else {
		sent := time.Now()
		point, err = methodReadIndex.Call(ctx, n.cfg.Transport, leader, struct{}{})
		n.counters.reads.count(sent, err == nil)
		if err == nil && n.raft.Load().CommitIndex() < point.Visible {
			n.learnCommit(ctx, leader, point)
		}
	}
	if err != nil {
		return err
	}
	return n.applier.awaitState(ctx, func(s *fsm.State) bool { return s.Index() >= point.Visible })
}

// learnCommit waits for the entry no longer than the leader's own append would take.
func (n *Node) learnCommit(ctx context.Context, leader Member, point readPoint) {
	commit := raftnet.Commit{Leader: raft.ServerID(leader.ID), Address: raft.ServerAddress(leader.Address), Index: point.Committed, Term: point.Term}
	n.network.LearnCommit(ctx, commit, commitTimeout)
}

// catchUp runs the first barrier, even if no client asks for one.
func (n *Node) catchUp() {
	if n.Barrier(n.ctx) == nil {
		n.log.Info("caught up", "index", n.machine.Index())
	}
}

// CaughtUp reports whether the local state has been current at any time since
// this node started. Before that it may be no more than an old snapshot.
func (n *Node) CaughtUp() bool { return n.caughtUp.Load() }

// readIndex returns, on the leader, the index that a read must wait for.
//
// Raft's own VerifyLeader will not do: it counts learners, and replies to calls
// that were sent before the read began.
func (n *Node) readIndex(ctx context.Context) (readPoint, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	r := n.raft.Load()
	term := r.CurrentTerm()
	if !n.leadsIn(term) {
		return readPoint{}, raft.ErrNotLeader
	}
	// A new leader learns the true commit index by committing in its own term.
	if n.provenTerm.Load() != term {
		if err := n.await(ctx, func() raft.Future { return r.Barrier(attemptTimeout) }); err != nil {
			return readPoint{}, err
		}
		if !n.leadsIn(term) {
			return readPoint{}, raft.ErrLeadershipLost
		}
		n.provenAt.Store(new(time.Now()))
		n.provenTerm.Store(term)
	}
	committed := r.CommitIndex()
	if err := n.confirmTerm(ctx, term); err != nil {
		return readPoint{}, err
	}
	visible, err := n.lastVisibleEntry(committed)
	return readPoint{Visible: visible, Committed: committed, Term: term}, err
}

// confirmTerm proves that no later leader existed when it was called: one would
// have raised the term of a majority of the voters.
func (n *Node) confirmTerm(ctx context.Context, term uint64) error {
	voters := n.voters()
	votes := make(chan bool, len(voters))
	for _, voter := range voters {
		if voter.ID == n.cfg.Self.ID {
			votes <- n.leadsIn(term)
			continue
		}
		// The call outlives the majority, or a slow peer would never finish its dial.
		go func() {
			ctx, cancel := context.WithTimeout(n.ctx, n.cfg.ElectionTimeout)
			defer cancel()
			theirs, err := methodTerm.Call(ctx, n.cfg.Transport, voter, struct{}{})
			votes <- err == nil && theirs <= term
		}()
	}
	agreed := 0
	for range voters {
		select {
		case agrees := <-votes:
			if agrees {
				agreed++
			}
			if agreed > len(voters)/2 {
				return nil
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return errors.New("a majority of the nodes did not confirm the leader")
}

// lastVisibleEntry steps back over no-ops and barriers, which never reach the
// state machine, so that waiting for them would never end on an idle cluster.
func (n *Node) lastVisibleEntry(index uint64) (uint64, error) {
	for ; index > n.machine.Index(); index-- {
		var entry raft.Log
		if err := n.raftLog.GetLog(index, &entry); errors.Is(err, raft.ErrLogNotFound) {
			return n.machine.Index(), nil // It is in a snapshot, and so applied.
		} else if err != nil {
			return 0, err
		}
		if entry.Type == raft.LogCommand || entry.Type == raft.LogConfiguration {
			break
		}
	}
	return index, nil
}
