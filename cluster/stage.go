package cluster

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/gantrymq/gantry/fsm"
)

const methodDecoded Method[fsm.Stamp, struct{}] = "decoded"

// decodeTimeout only decides when commits wait for a member that is slow.
const decodeTimeout = 30 * time.Second

// proposeStaged applies a change of several entries, one change at a time. They have a session
// of their own, so that this node's commits pass between them.
func (n *Node) proposeStaged(ctx context.Context, entries [][]fsm.Command) (fsm.Result, error) {
	var b *batcher
	select {
	case b = <-n.stager:
	case <-ctx.Done():
		return fsm.Result{}, fmt.Errorf("%w: another large change is being applied: %w", ErrUnavailable, n.explain(ctx))
	}
	if err := n.Flush(ctx); err != nil {
		n.stager <- b
		return fsm.Result{}, err
	}
	n.machine.Read(func(s *fsm.State) { entries = s.EnactingApart(entries) })
	var results []fsm.Result
	done := make(chan error, 1)
	n.workers.Go(func() {
		defer func() { n.stager <- b }()
		first, cancel := context.WithTimeout(n.ctx, WriteTimeout)
		defer cancel()
		var err error
		results, err = b.applyEntries(first, entries, 1)
		done <- err
	})
	select {
	case err := <-done:
		if err != nil {
			return fsm.Result{}, err
		}
		return results[0], results[0].Err()
	case <-ctx.Done():
		return fsm.Result{}, fmt.Errorf("%w: %w", ErrOutcomeUnknown, n.explain(ctx))
	}
}

// awaitDecoding waits until the members that are up have read the chunks staged up to a stamp.
func (n *Node) awaitDecoding(stamp fsm.Stamp) {
	ctx, cancel := context.WithTimeout(n.ctx, decodeTimeout)
	defer cancel()
	var asking sync.WaitGroup
	for _, member := range n.Members() {
		asking.Go(func() { // One that fails reads them as it applies.
			if member.ID == n.cfg.Self.ID {
				_, _ = n.serveDecoded(ctx, stamp)
			} else if _, dead := n.healthOf(member.ID); !dead {
				_, _ = methodDecoded.Call(ctx, n.cfg.Transport, member, stamp)
			}
		})
	}
	asking.Wait()
}

func (n *Node) serveDecoded(ctx context.Context, stamp fsm.Stamp) (struct{}, error) {
	caughtUp, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if err := n.Barrier(caughtUp); err != nil {
		return struct{}{}, err
	}
	select {
	case <-n.machine.Decoded(stamp):
	case <-ctx.Done():
	}
	return struct{}{}, nil
}
