package cluster

import (
	"context"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/fsm"
)

// Drain hands leadership over and takes this node out of the route, for good.
// The node goes on serving. With nobody to take over, it does neither.
func (n *Node) Drain(ctx context.Context) error {
	n.draining.Store(true)
	for {
		successor, ok := n.successor(ctx)
		if !ok || n.Leader() == "" && !n.hasQuorum() {
			return nil
		}
		var routed bool
		n.machine.Read(func(s *fsm.State) { routed = n.routed(s) })
		if n.Leader() == n.cfg.Self.ID {
			if err := n.transferTo(ctx, successor); err != nil {
				n.log.Warn("could not hand leadership over", "to", successor.ID, "error", err)
			}
		} else if !routed {
			return nil
		}
		if !pause(ctx, retryPause) {
			return fmt.Errorf("drain: %w", context.Cause(ctx))
		}
	}
}

// successor returns the other voter that serves and is furthest along. Raft
// would choose by log position alone, perhaps a dead node.
func (n *Node) successor(ctx context.Context) (best Member, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, n.cfg.ElectionTimeout)
	defer cancel()
	var furthest uint64
	for _, member := range n.survey(ctx, statusRequest{}) {
		s := member.Status
		if s != nil && member.Voter && member.ID != n.cfg.Self.ID && s.CaughtUp && !s.Draining && (!ok || s.AppliedIndex > furthest) {
			best, furthest, ok = member.Member, s.AppliedIndex, true
		}
	}
	return best, ok
}

func (n *Node) hasQuorum() bool {
	voters, alive := n.voters(), 0
	for _, voter := range voters {
		if _, dead := n.healthOf(voter.ID); !dead {
			alive++
		}
	}
	return alive > len(voters)/2
}

func (n *Node) transferTo(ctx context.Context, to Member) error {
	return n.await(ctx, func() raft.Future {
		return n.raft.Load().LeadershipTransferToServer(raft.ServerID(to.ID), raft.ServerAddress(to.Address))
	})
}
