package admin

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// adoptTimeout is what a route may wait for a new topic to be adopted, so that its first
// commits are replicated.
const adoptTimeout = 500 * time.Millisecond

const permWrite = 2

// nameServerSession is a connection to the main port of an attached node.
type nameServerSession struct{ *session }

// Serve is the table of the name server, with the admin requests that concern all brokers.
func (s nameServerSession) Serve(request *remoting.Request) {
	switch request.Code {
	case remoting.GetRoute:
		s.spawn(request, (*call).attachedRoute)
	case remoting.GetClusterInfo:
		s.spawn(request, (*call).attachedClusterInfo)
	case remoting.GetTopicList, remoting.GetTopicsByCluster, remoting.GetSystemTopicsFromNameServer, remoting.GetKVConfig, remoting.GetKVList:
		s.spawn(request, (*call).askNameServer)
	case remoting.PutKVConfig, remoting.DeleteKVConfig, remoting.DeleteTopicInNameServer:
		s.spawn(request, (*call).tellNameServers)
	case remoting.CloneGroupOffset, remoting.ResetOffset, remoting.GetConsumerStatus, remoting.GetConsumerRunningInfo,
		remoting.GetConsumerConnections, remoting.GetProducerConnections:
		s.spawnTool(request, toolHandler(request.Code))
	default:
		request.Reply(failure(remoting.NotSupported, "request type %d not supported: this port is only a name server; routes give each broker's address", request.Code))
	}
}

func (c *call) askNameServer() (*remoting.Command, error) {
	reply, err := c.service.attached.Directory.Ask(c.ctx, &c.Command)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", cluster.ErrUnavailable, err)
	}
	return reply, nil
}

func (c *call) tellNameServers() (*remoting.Command, error) {
	if err := c.service.checkManaged(); err != nil {
		return nil, err
	}
	return success(), c.service.attached.Directory.Tell(c.ctx, &c.Command)
}

// attachedRoute serves 105 with the real name servers' route, which knows best what can be
// written now. If none answers, it is the last that they gave.
func (c *call) attachedRoute() (*remoting.Command, error) {
	s, topic := c.service, c.fields.text("topic")
	if c.fields.err != nil {
		return nil, c.fields.err
	}
	if !s.cfg.Manage {
		return c.askNameServer()
	}
	reply, err := s.routes.Get(c.ctx, &c.Command)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", cluster.ErrUnavailable, err)
	}
	if reply.Code != remoting.Success {
		return reply, nil
	}
	var route body.Route
	if err := remoting.UnmarshalBody(reply.Body, &route); err != nil {
		return nil, fmt.Errorf("the name server's route cannot be read: %w", err)
	}
	if len(route.Static) > 0 {
		return failure(remoting.NoPermission, "%s is a static topic, which Gantry does not relay; use the real name servers", topic), nil
	}
	if s.awaitsAdoption(topic, route) {
		_, _ = s.attached.Sync(c.ctx, "", adoptTimeout) // Otherwise the next poll adopts it.
	}
	s.freshen(c.ctx)
	if route = s.throughRelays(route); len(route.Brokers) == 0 {
		return nil, fmt.Errorf("%w: no node has a port for this topic's brokers yet", cluster.ErrUnavailable)
	}
	return successWith(route)
}

func (s *Service) awaitsAdoption(topic string, route body.Route) (awaits bool) {
	s.node.Local().Read(func(state *fsm.State) {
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
func (s *Service) throughRelays(theirs body.Route) body.Route {
	route := body.Route{OrderConfig: theirs.OrderConfig}
	for _, b := range theirs.Brokers {
		masterless := b.Addresses[0] == ""
		if b.Addresses = byBrokerID(s.relayAddresses(b.Name)); len(b.Addresses) == 0 {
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

// attachedClusterInfo serves 106.
func (c *call) attachedClusterInfo() (*remoting.Command, error) {
	reply, err := c.askNameServer()
	if err != nil || !c.service.cfg.Manage || reply.Code != remoting.Success {
		return reply, err
	}
	var theirs body.ClusterInfo
	if err := remoting.UnmarshalBody(reply.Body, &theirs); err != nil {
		return nil, fmt.Errorf("the name server's reply cannot be read: %w", err)
	}
	c.service.freshen(c.ctx)
	info := body.ClusterInfo{Brokers: map[string]body.Broker{}, Clusters: map[string][]string{}}
	for _, b := range c.service.throughRelays(body.Route{Brokers: slices.Collect(maps.Values(theirs.Brokers))}).Brokers {
		info.Brokers[b.Name], info.Clusters[b.Cluster] = b, append(info.Clusters[b.Cluster], b.Name)
	}
	return successWith(info)
}

// relayAddresses returns what stands for a broker name in routes, by broker id. Behind a
// balancer, the ports after its own go by slot.
func (s *Service) relayAddresses(name string) (addresses []string) {
	nodes := s.node.RouteNodes()
	s.node.Local().Read(func(state *fsm.State) {
		b, known := state.Broker(name)
		if host, port, err := net.SplitHostPort(s.cfg.Balancer); known && err == nil {
			first, _ := strconv.Atoi(port)
			addresses = []string{net.JoinHostPort(host, strconv.Itoa(first+1+b.Slot))}
			return
		}
		for _, node := range nodes {
			if address := state.RelayAddress(name, node.ID); address != "" {
				addresses = append(addresses, address)
			}
		}
	})
	return addresses
}
