package admin

import (
	"fmt"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// route serves 105, with the last known route if there is no quorum.
func (c *call) route() (*remoting.Command, error) {
	name := c.fields.text("topic")
	if c.fields.err != nil {
		return nil, c.fields.err
	}
	c.service.freshen(c.ctx)
	var topic fsm.TopicConfig
	var exists bool
	c.service.node.Local().Read(func(state *fsm.State) { topic, exists = routedTopic(state, name) })
	if !exists && !c.service.node.CaughtUp() {
		return nil, fmt.Errorf("%w: this node has not caught up since it started", cluster.ErrUnavailable)
	}
	if !exists {
		return failure(remoting.TopicNotExist, "No topic route info in name server for the topic: %s", name), nil
	}
	return successWith(body.Route{
		Brokers: []body.Broker{c.service.broker()},
		Queues:  []body.Queues{queuesOf(standaloneBroker, topic)},
	})
}

func queuesOf(broker string, topic fsm.TopicConfig) body.Queues {
	return body.Queues{Broker: broker, Perm: topic.Perm, ReadQueues: topic.ReadQueues, WriteQueues: topic.WriteQueues, SysFlag: topic.SysFlag}
}

// clusterInfo serves 106.
func (c *call) clusterInfo() (*remoting.Command, error) {
	c.service.freshen(c.ctx)
	return successWith(body.ClusterInfo{
		Brokers:  map[string]body.Broker{standaloneBroker: c.service.broker()},
		Clusters: map[string][]string{standaloneCluster: {standaloneBroker}},
	})
}

// broker lists every live node under one broker name, so that consumers send
// their heartbeats to all of them.
func (s *Service) broker() body.Broker {
	addresses := []string{s.cfg.Balancer}
	if s.cfg.Balancer == "" {
		addresses = s.node.Route()
	}
	return body.Broker{Name: standaloneBroker, Cluster: standaloneCluster, Addresses: byBrokerID(addresses)}
}

func byBrokerID(addresses []string) map[int64]string {
	byID := map[int64]string{}
	for id, address := range addresses {
		byID[int64(id)] = address
	}
	return byID
}
