package attach

import (
	"net"
	"slices"
	"strconv"

	"github.com/gantrymq/gantry/fsm"
)

// spreadLevel is the first at which every node gives the same id 0 for each broker name.
const spreadLevel = 3

// Relays returns what stands for a broker name in routes, by broker id. Behind a
// balancer, the ports after its own go by slot.
func (rc *Reconciler) Relays(name string) (addresses []string) {
	if !rc.cfg.Manage {
		return nil
	}
	nodes := rc.cfg.Node.LiveRouteNodes()
	rc.cfg.Node.Local().Read(func(state *fsm.State) {
		b, known := state.Broker(name)
		if host, port, err := net.SplitHostPort(rc.cfg.Balancer); known && err == nil {
			first, _ := strconv.Atoi(port)
			addresses = []string{net.JoinHostPort(host, strconv.Itoa(first+1+b.Slot))}
			return
		}
		for _, node := range relayNodes(state, nodes, b) {
			addresses = append(addresses, state.RelayAddress(name, node.ID))
		}
	})
	return addresses
}

// IsEntry reports whether this node is id 0 for a broker name, and so gets the clients' traffic.
func (rc *Reconciler) IsEntry(name string) (is bool) {
	nodes := rc.cfg.Node.LiveRouteNodes()
	rc.cfg.Node.Local().Read(func(state *fsm.State) {
		if b, known := state.Broker(name); known {
			relaying := relayNodes(state, nodes, b)
			is = len(relaying) > 0 && relaying[0].ID == rc.cfg.Node.Self().ID
		}
	})
	return is
}

// relayNodes returns those that have a port for a broker name. The names take turns at the nodes for id 0,
// so that a producer's retry on another name meets another node.
func relayNodes(state *fsm.State, route []fsm.RouteNode, b fsm.Broker) []fsm.RouteNode {
	nodes := slices.DeleteFunc(slices.Clone(route), func(n fsm.RouteNode) bool { return state.RelayAddress(b.Name, n.ID) == "" })
	if len(nodes) == 0 || state.Level() < spreadLevel {
		return nodes
	}
	turn := 0
	for other := range state.Brokers() {
		if other.Slot < b.Slot {
			turn++
		}
	}
	turn %= len(nodes)
	return slices.Concat(nodes[turn:], nodes[:turn])
}
