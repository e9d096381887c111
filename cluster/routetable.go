package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/wait"
)

const routeTableInterval = 50 * time.Millisecond

// keepRouteTable is the leader's duty to publish which nodes serve clients, and
// which commands all members understand.
func (n *Node) keepRouteTable(ctx context.Context) {
	for ok := true; ok; ok = wait.Pause(ctx, routeTableInterval) {
		var route []fsm.RouteNode
		var level int
		n.machine.Read(func(s *fsm.State) { route, level = s.Route(), s.Level() })
		var err error
		if common := n.commonLevel(); common > level {
			_, err = n.Propose(ctx, fsm.RaiseLevel{Level: common})
		} else if next := n.nextRoute(route); len(next) > 0 && !slices.Equal(next, route) {
			n.log.Info("changing the route", "nodes", next)
			_, err = n.Propose(ctx, fsm.SetRoute{Nodes: next})
		}
		if err != nil && ctx.Err() == nil {
			n.log.Warn("could not update the route table", "error", err)
		}
	}
}

// nextRoute keeps the nodes that still serve in their order, since clients take
// 30 s to notice that id 0 has moved, and appends newcomers.
func (n *Node) nextRoute(route []fsm.RouteNode) []fsm.RouteNode {
	members := n.Members()
	position := func(id string) int {
		if i := slices.IndexFunc(route, func(r fsm.RouteNode) bool { return r.ID == id }); i >= 0 {
			return i
		}
		return len(route)
	}
	slices.SortStableFunc(members, func(a, b Member) int { return position(a.ID) - position(b.ID) })
	var next []fsm.RouteNode
	for _, member := range members {
		status, dead := n.healthOf(member.ID)
		switch i := position(member.ID); {
		case dead:
		case status == nil && i < len(route):
			next = append(next, route[i])
		case status != nil && !status.Draining && (status.CaughtUp || i < len(route)):
			next = append(next, fsm.RouteNode{ID: member.ID, Address: status.ClientAddress})
		}
	}
	return next
}

// Route returns the addresses that clients should use; a position is a broker id.
// Without a leader it is the last route, with this node in place of an id 0
// that it cannot reach.
func (n *Node) Route() []string {
	route := n.RouteNodes()
	addresses := make([]string, len(route))
	for i, node := range route {
		addresses[i] = node.Address
	}
	return addresses
}

// RouteNodes is Route with the nodes' ids.
func (n *Node) RouteNodes() []fsm.RouteNode {
	var route []fsm.RouteNode
	n.machine.Read(func(s *fsm.State) { route = slices.Clone(s.Route()) })
	self := fsm.RouteNode{ID: n.cfg.Self.ID, Address: n.cfg.ClientAddress}
	if len(route) == 0 {
		route = append(route, self)
	} else if _, dead := n.healthOf(route[0].ID); dead && n.Leader() == "" {
		others := slices.DeleteFunc(route[1:], func(r fsm.RouteNode) bool { return r.ID == self.ID })
		route = append([]fsm.RouteNode{self}, others...)
	}
	return route
}

// LiveRouteNodes is RouteNodes, but without a leader it leaves out every node that this one cannot reach.
func (n *Node) LiveRouteNodes() []fsm.RouteNode {
	route := n.RouteNodes()
	if n.Leader() != "" {
		return route
	}
	return slices.DeleteFunc(route, func(r fsm.RouteNode) bool {
		_, dead := n.healthOf(r.ID)
		return dead && r.ID != route[0].ID
	})
}

func (n *Node) routed(s *fsm.State) bool {
	return slices.Contains(s.Route(), fsm.RouteNode{ID: n.cfg.Self.ID, Address: n.cfg.ClientAddress})
}

// Ready reports why this node should not be sent clients, or nil.
func (n *Node) Ready(ctx context.Context) error {
	if n.draining.Load() {
		return errors.New("this node is draining")
	}
	if n.Leader() == "" {
		return errNoLeader
	}
	if err := n.Barrier(ctx); err != nil {
		return fmt.Errorf("this node has not caught up: %w", err)
	}
	var err error
	n.machine.Read(func(s *fsm.State) {
		if s.Level() == 0 {
			err = errors.New("the cluster is new, and its leader has not yet heard from every member")
		} else if !n.routed(s) {
			err = errors.New("this node is not in the route yet")
		}
	})
	return err
}
