package play

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/test/attached/internal/history"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/attached/internal/schedule"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/simulator"
)

// nodeFaults is the one that is in effect, if any.
type nodeFaults struct {
	// ends undo it, in order.
	ends []func()
	// outages end once the cluster has recovered.
	outages []func()
}

func (p *Player) faultNodes(step schedule.Step) bool {
	kill := func(n *scene.Node) { n.Kill(); p.untilHealed(n.Start) }
	freeze := func(n *scene.Node) { n.Freeze(); p.untilHealed(n.Thaw) }
	partition := func(n *scene.Node) { n.CutOff(); p.untilHealed(n.Rejoin) }
	switch step.Action {
	case schedule.KillNode:
		p.strike(kill, p.node(step.Node))
	case schedule.FreezeNode:
		p.strike(freeze, p.node(step.Node))
	case schedule.PartitionNode:
		p.strike(partition, p.node(step.Node))
	case schedule.KillOthers:
		p.strike(kill, p.others(p.node(step.Node))...)
	case schedule.KillAll:
		p.strike(kill, p.others()...)
	case schedule.FreezeAll:
		p.strike(freeze, p.others()...)
	case schedule.PartitionAll:
		p.strike(partition, p.others()...)
	case schedule.BlindNode:
		p.blind(p.node(step.Node))
	case schedule.MoveLeader:
		next := p.node(schedule.Follower)
		defer p.outage(p.Nodes)()
		p.MoveLeader(next)
	case schedule.HealNodes:
		p.healNodes()
	default:
		return false
	}
	return true
}

func (p *Player) untilHealed(end func()) { p.nodes.ends = append(p.nodes.ends, end) }

// others ends the last fault, and returns all nodes but some.
func (p *Player) others(spared ...*scene.Node) []*scene.Node {
	p.healNodes()
	return slices.DeleteFunc(slices.Clone(p.Nodes), func(n *scene.Node) bool { return slices.Contains(spared, n) })
}

// node ends the last fault, and returns the node in a role.
func (p *Player) node(role schedule.Role) (chosen *scene.Node) {
	p.healNodes()
	switch role {
	case schedule.Leader:
		chosen = p.Leader()
	case schedule.Follower:
		chosen = p.Followers()[0]
	case schedule.RelayingNode:
		p.Await("a node at id 0", func() bool {
			var list api.Brokers
			if p.Leader().Get("/v1/brokers", &list) == http.StatusOK && len(list.Brokers[0].Relays) > 0 {
				b := list.Brokers[0]
				chosen = p.Nodes[slices.IndexFunc(p.Nodes, func(n *scene.Node) bool { return n.Relay(b.Name) == b.Relays[0] })]
			}
			return chosen != nil
		})
	}
	p.note("the %s is %s", role, chosen.ID)
	return chosen
}

// strike records the victims as without a quorum until they are healed. So are the others,
// if they are too few, or until they have a leader.
func (p *Player) strike(fault func(*scene.Node), victims ...*scene.Node) {
	rest, leader := p.others(victims...), p.Leader()
	p.nodes.outages = append(p.nodes.outages, p.outage(victims))
	switch {
	case len(rest) < len(victims):
		p.nodes.outages = append(p.nodes.outages, p.outage(rest))
	case leader == victims[0]:
		elected := p.outage(rest)
		defer func() {
			p.nodes.outages = append(p.nodes.outages, p.Go(func(ctx context.Context) {
				defer elected()
				awaitOtherLeader(ctx, rest, leader.ID)
			}))
		}()
	}
	for _, n := range victims {
		fault(n)
	}
}

func awaitOtherLeader(ctx context.Context, nodes []*scene.Node, old string) {
	for _, n := range nodes {
		for leader := (api.Leader{ID: old}); leader.ID == old && ctx.Err() == nil; time.Sleep(harness.Poll) {
			_ = n.Call(ctx, http.MethodGet, "/v1/cluster/leader", nil, &leader) // A failure leaves the old one.
		}
	}
}

// outage begins one. Any goroutine may end it.
func (p *Player) outage(nodes []*scene.Node) (end func()) {
	o := history.Outage{Span: history.Span{From: time.Now()}}
	for _, n := range nodes {
		for _, b := range p.Simulator.Brokers() {
			o.Relays = append(o.Relays, n.Relay(b.Name()))
		}
	}
	return func() {
		o.To = time.Now()
		p.write(func(h *history.History) { h.Outages = append(h.Outages, o) })
	}
}

func (p *Player) blind(n *scene.Node) {
	for _, b := range p.Simulator.Brokers() {
		p.brokerFails(b)
		for _, r := range b.Replicas() {
			r.Block(func(c simulator.Call) bool { return c.Account() == n.ID })
			p.untilHealed(r.Unblock)
		}
	}
}

func (p *Player) healNodes() {
	faults := p.nodes
	if len(faults.ends) == 0 {
		return
	}
	p.nodes = nodeFaults{}
	// A node that returns with a higher term forces an election.
	defer p.outage(p.Nodes)()
	for _, end := range faults.ends {
		end()
	}
	p.Start()
	for _, end := range faults.outages {
		end()
	}
}
