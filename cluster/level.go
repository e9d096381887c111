package cluster

import (
	"context"
	"fmt"

	"github.com/gantrymq/gantry/fsm"
)

// commonLevel returns a level that every member is known to have right now.
func (n *Node) commonLevel() int {
	level := fsm.Level
	for _, member := range n.Members() {
		status, dead := n.healthOf(member.ID)
		if status == nil || dead {
			return 0
		}
		level = min(level, status.Level)
	}
	return level
}

// awaitLevel makes a command wait until every member can apply it.
func (n *Node) awaitLevel(ctx context.Context, level int) error {
	ctx, cancel := context.WithTimeout(ctx, WriteTimeout)
	defer cancel()
	err := n.applier.awaitState(ctx, func(s *fsm.State) bool { return s.Level() >= level })
	switch {
	case err == nil:
		return nil
	case n.CaughtUp() && n.Leader() != "":
		return fmt.Errorf("%w: this change needs every member to be up with command level %d; start or upgrade the others", ErrUnavailable, level)
	default:
		return fmt.Errorf("%w: %w", ErrUnavailable, n.explain(ctx))
	}
}
