package rocketmq

import (
	"context"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// Consumers returns a group's connections, which are none if it is offline.
func (c *Client) Consumers(ctx context.Context, group string) (body.ConsumerConnections, error) {
	list, err := fetch[body.ConsumerConnections](ctx, c, request(remoting.GetConsumerConnections, field("consumerGroup", group)))
	if Refused(err, remoting.ConsumerNotOnline) {
		err = nil
	}
	return list, err
}

// Producers returns a producer group's connections.
func (c *Client) Producers(ctx context.Context, group string) ([]body.Connection, error) {
	list, err := fetch[body.ProducerConnections](ctx, c, request(remoting.GetProducerConnections, field("producerGroup", group)))
	if Refused(err, remoting.SystemError) { // Its way of saying that there are none.
		err = nil
	}
	return list.Connections, err
}

// ClientOffsets has the broker ask one client for the offsets in its memory. The broker
// leaves out a client that does not answer.
func (c *Client) ClientOffsets(ctx context.Context, group, topic, clientID string) (_ body.QueueOffsets, answered bool, _ error) {
	status, err := fetch[body.ConsumerStatus](ctx, c, request(remoting.GetConsumerStatus, field("group", group), field("topic", topic), field("clientAddr", clientID)))
	offsets, answered := status.Clients[clientID]
	return offsets, answered, err
}

// GroupsSetToPOP returns the groups that an operator has switched to POP, on 5.x.
func (c *Client) GroupsSetToPOP(ctx context.Context) (map[string]bool, error) {
	table, err := fetch[body.RequestModes](ctx, c, request(remoting.GetAllRequestModes))
	groups := map[string]bool{}
	for _, byGroup := range table.Topics {
		for group, setting := range byGroup {
			groups[group] = groups[group] || setting.Mode == "POP"
		}
	}
	return groups, err
}

// Subscribes reports whether a group has members on a topic, or on 5.x has pulled or popped there in the
// last ten minutes. A proxy does not register its clients, but their requests leave a subscription.
func (c *Client) Subscribes(ctx context.Context, group, topic string) (bool, error) {
	found, err := fetch[struct {
		Subscription *body.Subscription `json:"subscriptionData"`
	}](ctx, c, request(remoting.GetSubscription, field("group", group), field("topic", topic)))
	if Refused(err, remoting.NotSupported) {
		return false, nil
	}
	return found.Subscription != nil, err
}

// Pops reports whether it has popped in that time, which leaves one to the POP retry topic too.
func (c *Client) Pops(ctx context.Context, group, topic string) (pops bool, err error) {
	for _, retries := range fsm.POPRetryTopics(group, topic) {
		if pops, err = c.Subscribes(ctx, group, retries); pops || err != nil {
			break
		}
	}
	return pops, err
}

// HasPopped reports whether a 5.x broker has stored a POP checkpoint for a group since it
// started. Ordered POP stores none.
func (c *Client) HasPopped(ctx context.Context, group, topic string) (bool, error) {
	_, err := c.call(ctx, request(remoting.GetBrokerStatsData, field("statsName", "GROUP_CK_NUMS"), field("statsKey", topic+"@"+group)))
	if Refused(err, remoting.SystemError) {
		return false, nil
	}
	return err == nil, err
}
