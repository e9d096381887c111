package cluster

import (
	"context"
	"errors"

	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/internal/wait"
)

var errLeaderChanged = errors.New("the leader changed")

// leaderView is who leads, as far as this node knows. Its context ends when
// that changes, which ends calls to a leader that fell silent.
type leaderView struct {
	Member // blank if there is no leader
	ctx    context.Context
	end    context.CancelCauseFunc
}

// Leader returns the id of the leader, or "" if none is known.
func (n *Node) Leader() string { return n.leader.Load().ID }

// ConfirmedLeader waits for a leader that a majority confirms.
func (n *Node) ConfirmedLeader(ctx context.Context) (string, error) {
	for {
		if err := n.Barrier(ctx); err != nil {
			return "", err
		}
		if id := n.Leader(); id != "" {
			return id, nil
		}
	}
}

func (n *Node) leadsIn(term uint64) bool {
	r := n.raft.Load()
	return r != nil && r.State() == raft.Leader && r.CurrentTerm() == term
}

func (n *Node) leadsOthers() bool {
	r := n.raft.Load()
	return r != nil && r.State() == raft.Leader && len(n.voters()) > 1
}

func (n *Node) watchLeader() {
	r := n.raft.Load()
	changes := make(chan raft.Observation, 1) // One pending is enough: the handler asks Raft afresh.
	r.RegisterObserver(raft.NewObserver(changes, false, func(o *raft.Observation) bool {
		_, isChange := o.Data.(raft.LeaderObservation)
		return isChange
	}))
	var countedTerm uint64
	refresh := func() {
		address, id := r.LeaderWithID()
		if term := r.CurrentTerm(); id != "" && term != countedTerm {
			countedTerm = term
			n.counters.leaders.Add(1)
		}
		view := &leaderView{Member: Member{ID: string(id), Address: string(address)}}
		view.ctx, view.end = context.WithCancelCause(n.ctx)
		n.leader.Swap(view).end(errLeaderChanged)
	}
	refresh()
	n.workers.Go(func() {
		for {
			select {
			case <-changes:
				refresh()
				n.log.Info("leader changed", "leader", n.Leader(), "term", r.CurrentTerm())
			case <-n.ctx.Done():
				return
			}
		}
	})
}

// awaitLeader returns as soon as a leader is known.
func (n *Node) awaitLeader(ctx context.Context) (*leaderView, error) {
	for {
		view := n.leader.Load()
		if view.ID != "" {
			return view, nil
		}
		select {
		case <-view.ctx.Done():
			if n.ctx.Err() != nil {
				return nil, context.Cause(n.ctx)
			}
		case <-ctx.Done():
			return nil, errNoLeader
		}
	}
}

// retryAtLeader repeats attempt, against whoever leads, until it succeeds or
// ctx ends. It returns the last failure.
func (n *Node) retryAtLeader(ctx context.Context, attempt func(context.Context, Member) error) error {
	for {
		view, err := n.awaitLeader(ctx)
		if err != nil {
			return err
		}
		bounded, cancel := context.WithTimeout(ctx, attemptTimeout)
		untilChange, release := endingWith(bounded, view.ctx)
		err = attempt(untilChange, view.Member)
		release()
		cancel()
		if err == nil {
			return nil
		}
		n.log.Debug("will ask the leader again", "leader", view.ID, "error", err)
		if wait.Pause(view.ctx, retryPause); ctx.Err() != nil || n.ctx.Err() != nil {
			return err
		}
	}
}

// WhileLeading runs duty each time this node becomes the leader and has caught
// up, with a context that ends with that leadership. It returns when ctx ends.
func (n *Node) WhileLeading(ctx context.Context, duty func(context.Context)) {
	for ctx.Err() == nil && n.ctx.Err() == nil {
		view := n.leader.Load()
		term, release := endingWith(ctx, view.ctx)
		if view.ID == n.cfg.Self.ID && n.Barrier(term) == nil {
			duty(term)
		}
		<-term.Done()
		release()
	}
}

// endingWith returns a child of ctx that also ends when other does.
func endingWith(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	release := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		release()
		cancel(nil)
	}
}
