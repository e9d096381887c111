package cluster

import (
	"context"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/internal/wait"
)

// maxPromotionLag is small enough for a new voter not to hold up commits.
const maxPromotionLag = 1000

// tendLearners is the leader's duty to admit learners and promote them.
//
// An empty node is told of the cluster only when the committed membership lists
// it as a learner, so it can never vote in the name of a node that it replaces.
func (n *Node) tendLearners(ctx context.Context) {
	for wait.Pause(ctx, healthInterval) {
		servers := n.servers()
		if len(servers) == 1 && memberOf(servers[0]) != n.cfg.Self {
			// A lone node may move freely, but those added later must find it.
			_ = n.makeVoter(ctx, n.cfg.Self) // The next round tries again.
		}
		for _, server := range servers {
			if server.Suffrage == raft.Voter {
				continue
			}
			if err := n.tend(ctx, server); err != nil {
				n.log.Debug("a learner is not ready", "learner", server.ID, "error", err)
			}
		}
	}
}

func (n *Node) tend(ctx context.Context, server raft.Server) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	learner := memberOf(server)
	status, err := n.statusOf(ctx, learner, statusRequest{})
	if err != nil {
		// The barrier shows that the entry which made it a learner has committed.
		if answer, err := n.introduce(ctx, learner, introduction{}); err != nil || answer.Identity.Cluster != "" {
			return err
		}
		if err := n.await(ctx, func() raft.Future { return n.raft.Load().Barrier(attemptTimeout) }); err != nil {
			return err
		}
		_, err := n.introduce(ctx, learner, introduction{Admit: n.ClusterID()})
		return err
	}
	n.changingMembers.Lock()
	defer n.changingMembers.Unlock()
	if !status.CaughtUp || status.AppliedIndex+maxPromotionLag < n.machine.Index() || !slices.Contains(n.servers(), server) {
		return nil
	}
	n.log.Info("promoting a learner that has caught up", "learner", learner.ID)
	return n.makeVoter(ctx, learner)
}

func (n *Node) makeVoter(ctx context.Context, member Member) error {
	return n.await(ctx, func() raft.Future {
		return n.raft.Load().AddVoter(raft.ServerID(member.ID), raft.ServerAddress(member.Address), 0, attemptTimeout)
	})
}

// AwaitVoter reports whether a member became a voter before ctx ended.
func (n *Node) AwaitVoter(ctx context.Context, id string) bool {
	for n.Barrier(ctx) == nil {
		if indexOf(n.voters(), id) >= 0 {
			return true
		}
		wait.Pause(ctx, routeTableInterval)
	}
	return false
}
