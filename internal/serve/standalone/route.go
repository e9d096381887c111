package standalone

import (
	"fmt"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// Route serves GET_ROUTEINFO_BY_TOPIC, with the last known route if there is no quorum.
func (s *Session) Route(c *session.Call) (*remoting.Command, error) {
	name := c.Header.Text("topic")
	if c.Header.Err != nil {
		return nil, c.Header.Err
	}
	s.Node.Freshen(c.Ctx)
	var topic fsm.TopicConfig
	var exists bool
	s.Node.Local().Read(func(state *fsm.State) { topic, exists = routedTopic(state, name) })
	if !exists && !s.Node.CaughtUp() {
		return nil, fmt.Errorf("%w: this node has not caught up since it started", cluster.ErrUnavailable)
	}
	if !exists {
		return wire.Failure(remoting.TopicNotExist, "No topic route info in name server for the topic: %s", name), nil
	}
	return wire.SuccessWith(body.Route{
		Brokers: []body.Broker{s.broker()},
		Queues:  []body.Queues{queuesOf(brokerName, topic)},
	})
}

func queuesOf(broker string, topic fsm.TopicConfig) body.Queues {
	return body.Queues{Broker: broker, Perm: topic.Perm, ReadQueues: topic.ReadQueues, WriteQueues: topic.WriteQueues, SysFlag: topic.SysFlag}
}

// ClusterInfo serves GET_BROKER_CLUSTER_INFO.
func (s *Session) ClusterInfo(c *session.Call) (*remoting.Command, error) {
	s.Node.Freshen(c.Ctx)
	return wire.SuccessWith(body.ClusterInfo{
		Brokers:  map[string]body.Broker{brokerName: s.broker()},
		Clusters: map[string][]string{admin.DefaultCluster: {brokerName}},
	})
}

// broker lists every live node under one broker name, so that consumers send
// their heartbeats to all of them.
func (s *Session) broker() body.Broker {
	addresses := []string{s.cfg.Balancer}
	if s.cfg.Balancer == "" {
		addresses = s.Node.Route()
	}
	return body.Broker{Name: brokerName, Cluster: admin.DefaultCluster, Addresses: body.ByBrokerID(addresses)}
}

// routedTopic returns a topic as clients should see it. Admin tools find a group
// through its retry topic, so a group with offsets has one before any heartbeat.
func routedTopic(state *fsm.State, name string) (fsm.TopicConfig, bool) {
	if topic, ok := state.Topic(brokerName, name); ok {
		return topic.TopicConfig, true
	}
	if group, ok := fsm.RetryGroup(name); ok && len(state.Rows(group)) > 0 {
		return state.GroupOrDefaults(brokerName, group).RetryTopicConfig(), true
	}
	return fsm.TopicConfig{}, false
}
