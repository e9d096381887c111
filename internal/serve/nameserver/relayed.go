package nameserver

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// adoptTimeout is what a route may wait for a new topic to be adopted, so that its first
// commits are replicated.
const adoptTimeout = 500 * time.Millisecond

const permWrite = 2

// Relayed is the Router that sends clients to the nodes' relay ports.
type Relayed struct {
	node    *cluster.Node
	brokers *attach.Reconciler
	routes  *routes
}

// StartRelayed returns a Router that follows every known topic's route until Close.
func StartRelayed(node *cluster.Node, transport cluster.Transport, brokers *attach.Reconciler) *Relayed {
	return &Relayed{node: node, brokers: brokers, routes: startRoutes(routesConfig{Node: node, Transport: transport, NameServers: brokers.Directory})}
}

// Close stops following.
func (r *Relayed) Close() { r.routes.close() }

// Route serves GET_ROUTEINFO_BY_TOPIC with the real name servers' route, which knows best what can be
// written now. If none answers, it is the last that they gave.
func (r *Relayed) Route(c *session.Call) (*remoting.Command, error) {
	topic := c.Header.Text("topic")
	if c.Header.Err != nil {
		return nil, c.Header.Err
	}
	reply, err := r.routes.get(c.Ctx, &c.Command)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", cluster.ErrUnavailable, err)
	}
	if reply.Code != remoting.Success {
		return reply, nil
	}
	var route body.Route
	if err := fastjson.Unmarshal(reply.Body, &route); err != nil {
		return nil, fmt.Errorf("the name server's route cannot be read: %w", err)
	}
	if len(route.Static) > 0 {
		return wire.Failure(remoting.NoPermission, "%s is a static topic, which Gantry does not relay; use the real name servers", topic), nil
	}
	if r.awaitsAdoption(topic, route) {
		r.brokers.Poll(c.Ctx, "", adoptTimeout) // Otherwise the next poll adopts it.
	}
	r.node.Freshen(c.Ctx)
	if route = r.throughRelays(route); len(route.Brokers) == 0 {
		return nil, fmt.Errorf("%w: no node has a port for this topic's brokers yet", cluster.ErrUnavailable)
	}
	return wire.SuccessWith(route)
}

func (r *Relayed) awaitsAdoption(topic string, route body.Route) (awaits bool) {
	r.node.Local().Read(func(state *fsm.State) {
		awaits = slices.ContainsFunc(route.Brokers, func(b body.Broker) bool {
			known, _ := state.Broker(b.Name)
			_, adopted := state.Topic(b.Name, topic)
			return !adopted && known.Held == "" && rocketmq.Name{Broker: b.Name, Cluster: b.Cluster}.Adopts(topic)
		})
	})
	return awaits
}

// throughRelays leaves out a broker name that has no port yet, rather than let a client
// bypass Gantry. Producers pass over one that has no master, as they would without it.
func (r *Relayed) throughRelays(theirs body.Route) body.Route {
	route := body.Route{OrderConfig: theirs.OrderConfig}
	for _, b := range theirs.Brokers {
		masterless := b.Addresses[0] == ""
		if b.Addresses = body.ByBrokerID(r.brokers.Relays(b.Name)); len(b.Addresses) == 0 {
			continue
		}
		route.Brokers = append(route.Brokers, b)
		if i := slices.IndexFunc(theirs.Queues, func(q body.Queues) bool { return q.Broker == b.Name }); i >= 0 {
			if masterless {
				theirs.Queues[i].Perm &^= permWrite
			}
			route.Queues = append(route.Queues, theirs.Queues[i])
		}
	}
	return route
}

// ClusterInfo serves GET_BROKER_CLUSTER_INFO with only id 0. Only tools read it, and they take any other id for a slave.
// The real slaves are left out too, since a tool may have neither a way to them nor an account there.
func (r *Relayed) ClusterInfo(c *session.Call) (*remoting.Command, error) {
	reply, err := ask(c, r.brokers)
	if err != nil || reply.Code != remoting.Success {
		return reply, err
	}
	var theirs body.ClusterInfo
	if err := fastjson.Unmarshal(reply.Body, &theirs); err != nil {
		return nil, fmt.Errorf("the name server's reply cannot be read: %w", err)
	}
	r.node.Freshen(c.Ctx)
	info := body.ClusterInfo{Brokers: map[string]body.Broker{}, Clusters: map[string][]string{}}
	for _, b := range r.throughRelays(body.Route{Brokers: slices.Collect(maps.Values(theirs.Brokers))}).Brokers {
		b.Addresses = map[int64]string{0: b.Addresses[0]}
		info.Brokers[b.Name], info.Clusters[b.Cluster] = b, append(info.Clusters[b.Cluster], b.Name)
	}
	return wire.SuccessWith(info)
}

// SystemTopics serves GET_SYSTEM_TOPIC_LIST_FROM_NS, whose reply names any one broker to ask for the rest.
func (r *Relayed) SystemTopics(c *session.Call) (*remoting.Command, error) {
	reply, err := ask(c, r.brokers)
	if err != nil || reply.Code != remoting.Success {
		return reply, err
	}
	var list body.TopicList
	if err := fastjson.Unmarshal(reply.Body, &list); err != nil {
		return nil, fmt.Errorf("the name server's reply cannot be read: %w", err)
	}
	list.BrokerAddress = ""
	for _, name := range r.brokers.Directory.Names() {
		if relays := r.brokers.Relays(name); len(relays) > 0 && r.brokers.MasterAddress(name) != "" {
			list.BrokerAddress = relays[0]
			break
		}
	}
	return wire.SuccessWith(list)
}
