package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/wait"
)

const methodDrain Method[time.Duration, struct{}] = "drain"

var errDrained = errors.New("this node was drained")

// DrainMember has a member leave the route, serve on for linger while clients
// notice, and stop. It returns once the member is out of the route.
func (n *Node) DrainMember(ctx context.Context, id string, linger time.Duration) error {
	member, err := n.member(ctx, id)
	if err != nil {
		return err
	}
	var voters, staying int
	for _, m := range n.quickSurvey(ctx) {
		if m.Voter {
			voters++
		}
		if m.ID != id && m.canLead() {
			staying++
		}
		if m.ID == id && m.Err != nil {
			return refusal("%s is unreachable: %v", id, m.Err)
		}
	}
	if staying <= voters/2 {
		return refusal("stopping %s would lose the quorum: %d of %d voters would stay up, and %d must", id, staying, voters, voters/2+1)
	}
	if id == n.cfg.Self.ID {
		_, err = n.serveDrain(ctx, linger)
	} else {
		_, err = methodDrain.Call(ctx, n.cfg.Transport, member, linger)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	return nil
}

func (n *Node) serveDrain(ctx context.Context, linger time.Duration) (struct{}, error) {
	ctx, cancel := context.WithTimeout(ctx, WriteTimeout)
	defer cancel()
	n.log.Info("draining", "linger", linger)
	if err := n.Drain(ctx); err != nil {
		n.draining.Store(false)
		return struct{}{}, err
	}
	// The extra moment lets the reply out first.
	time.AfterFunc(linger+routeTableInterval, func() { n.retire(errDrained) })
	return struct{}{}, nil
}

// Drain hands leadership over and takes this node out of the route. The node goes
// on serving. With nobody to take over, it does neither.
func (n *Node) Drain(ctx context.Context) error {
	n.draining.Store(true)
	for n.Leader() != "" || n.hasQuorum() {
		var routed bool
		n.machine.Read(func(s *fsm.State) { routed = n.routed(s) })
		leading := n.Leader() == n.cfg.Self.ID
		if !leading && !routed || !slices.Contains(n.Members(), n.cfg.Self) {
			break
		}
		successor, ok := n.successor(ctx, n.cfg.Self.ID)
		if !ok {
			break
		}
		if leading {
			if err := n.transferTo(ctx, successor); err != nil {
				n.log.Warn("could not hand leadership over", "to", successor.ID, "error", err)
			}
		}
		if !wait.Pause(ctx, retryPause) {
			return fmt.Errorf("drain: %w", context.Cause(ctx))
		}
	}
	return nil
}

// Relieved reports whether the routes send clients to other nodes, of which at least one is staying.
func (n *Node) Relieved() bool {
	route := n.RouteNodes()
	return !slices.ContainsFunc(route, func(r fsm.RouteNode) bool { return r.ID == n.cfg.Self.ID }) &&
		slices.ContainsFunc(route, func(r fsm.RouteNode) bool {
			status, dead := n.healthOf(r.ID)
			return !dead && status != nil && !status.Draining
		})
}

// successor returns the voter that is best placed to lead instead of another. Raft
// would choose by log position alone, perhaps a dead node.
func (n *Node) successor(ctx context.Context, insteadOf string) (best Member, ok bool) {
	var furthest uint64
	for _, m := range n.quickSurvey(ctx) {
		if m.ID != insteadOf && m.canLead() && (!ok || m.Status.AppliedIndex > furthest) {
			best, furthest, ok = m.Member, m.Status.AppliedIndex, true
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
