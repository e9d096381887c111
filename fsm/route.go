package fsm

import "cmp"

// RouteNode is a live node as clients reach it.
type RouteNode struct {
	ID      string `json:"id"`
	Address string `json:"address"`
}

// Route returns the nodes that clients are sent to. Their positions are the
// broker ids.
func (s *State) Route() []RouteNode { return s.meta.Route }

// SetRoute replaces the route.
type SetRoute struct {
	Nodes []RouteNode `json:"nodes"`
}

func (SetRoute) kind() kind { return kindSetRoute }
func (SetRoute) level() int { return 0 }

// Validate implements Command.
func (c SetRoute) Validate() error {
	return checkEach(c.Nodes, func(n RouteNode) error {
		return cmp.Or(CheckText("id", n.ID), CheckText("address", n.Address))
	})
}

func (c SetRoute) apply(s *State) Result {
	s.meta.Route = c.Nodes
	return Result{}
}
