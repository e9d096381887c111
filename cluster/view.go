package cluster

import (
	"context"
	"time"

	"github.com/gantrymq/gantry/fsm"
)

// Read runs a short, linearizable read.
func (n *Node) Read(ctx context.Context, read func(*fsm.State)) error {
	if err := n.Barrier(ctx); err != nil {
		return err
	}
	n.Local().Read(read)
	return nil
}

// View returns the current state frozen, for a read that should not hold up writes.
func (n *Node) View(ctx context.Context) (*fsm.State, error) {
	if err := n.Barrier(ctx); err != nil {
		return nil, err
	}
	return n.Local().View(), nil
}

// freshenTimeout is well inside the 3 s that clients wait for a route.
const freshenTimeout = time.Second

// Freshen brings the local state up to date if that can be done at once, and reports
// whether it did. It serves what must work without a quorum.
func (n *Node) Freshen(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, freshenTimeout)
	defer cancel()
	return n.Leader() != "" && n.Barrier(ctx) == nil
}
