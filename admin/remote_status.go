package admin

import (
	"fmt"
	"strings"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/internal/security/auth"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

const (
	// runningInfoTimeout is the broker's.
	runningInfoTimeout = 10 * time.Second
	// firstVersionWithRunningInfo is the ordinal of V3_1_8_SNAPSHOT.
	firstVersionWithRunningInfo = 62
	// maxRemarkBytes keeps a remark well inside a header.
	maxRemarkBytes = remoting.MaxHeaderSize / 8
)

// consumerStatus serves 223. Unlike a broker, it asks all clients at once and names
// those that it missed. The field clientAddr holds a client id.
func (c *call) consumerStatus() (*remoting.Command, error) {
	query := StatusQuery{Group: c.fields.group("group"), Topic: c.fields.optionalTopic("topic")}
	if c.fields.has("clientAddr") {
		query.ClientID = c.fields.text("clientAddr")
	}
	if c.fields.err != nil {
		return nil, c.fields.err
	}
	status, err := c.service.ConsumerStatus(c.ctx, query)
	if err != nil {
		return nil, err
	}
	table := body.ConsumerStatus{Clients: map[string]body.QueueOffsets{}}
	for _, client := range status.Clients {
		offsets := body.QueueOffsets{}
		for _, o := range client.Offsets {
			offsets[wireQueue(o.Queue)] = o.Offset
		}
		table.Clients[client.ClientID] = offsets
	}
	reply, err := successWith(table)
	reply.Remark = sentences(roster{missedNodes: status.UnreachableNodes, missedBrokers: status.UnreachableBrokers}.describeMissed(), describeMissed(status.Missed))
	return reply, err
}

func describeMissed(missed []api.MissedClient) string {
	var text strings.Builder
	for i, m := range missed {
		switch {
		case text.Len() > maxRemarkBytes:
			return fmt.Sprintf("%s, and %d more", text.String(), len(missed)-i)
		case i == 0:
			text.WriteString("missed clients: ")
		default:
			text.WriteString(", ")
		}
		fmt.Fprintf(&text, "%q (%s)", m.ClientID, m.Reason)
	}
	return text.String()
}

// runningInfo serves 307 by passing it to the client, and its reply back unchanged.
func (c *call) runningInfo() (*remoting.Command, error) {
	group, clientID, withStack := c.fields.group("consumerGroup"), c.fields.text("clientId"), c.fields.flag("jstackEnable")
	if c.fields.err != nil {
		return nil, c.fields.err
	}
	return c.askConsumer(group, clientID, runningInfoQuestion(group, clientID, withStack))
}

// consumeDirectly serves 309. Gantry reads the message itself, since the broker would not
// take the request unsigned.
func (c *call) consumeDirectly() (*remoting.Command, error) {
	group, clientID, position := c.fields.group("consumerGroup"), c.fields.text("clientId"), c.fields.commitLogOffset("msgId")
	if c.fields.err != nil {
		return nil, c.fields.err
	}
	view := &remoting.Command{Code: remoting.ViewMessage, Fields: remoting.Fields{numberField("offset", position)}}
	if c.fields.has("topic") {
		view.Fields = append(view.Fields, remoting.Field{Key: "topic", Value: c.Fields.Get("topic")})
	}
	message, err := c.link.Call(c.ctx, view)
	if err != nil {
		return c.unreachable(remoting.SystemError, err), nil
	}
	if message.Code != remoting.Success {
		return message, nil
	}
	fields := auth.Unsigned(&c.Command).Fields
	fields = append(fields, remoting.Field{Key: "brokerName", Value: c.broker})
	return c.askConsumer(group, clientID, channels.Question{Code: c.Code, Fields: fields, Body: message.Body})
}

func (c *call) askConsumer(group, clientID string, question channels.Question) (*remoting.Command, error) {
	roster := c.service.members(c.ctx, group)
	members := roster.Only(clientID)
	if len(members) == 0 {
		return nil, notFoundError(sentences(fmt.Sprintf("The Consumer <%s> <%s> not online", group, clientID), roster.describeMissed()))
	}
	if members[0].Version < firstVersionWithRunningInfo {
		return failure(remoting.SystemError, "client %q is too old for request type %d", clientID, question.Code), nil
	}
	answer := c.service.ask(c.ctx, members, question, runningInfoTimeout)[0]
	switch {
	case answer.Silent:
		return failure(remoting.ConsumeTimeout, "client %q: %s", clientID, answer.Missed), nil
	case answer.Missed != "":
		return failure(remoting.SystemError, "client %q: %s", clientID, answer.Missed), nil
	default:
		return &remoting.Command{Code: answer.Code, Remark: answer.Remark, Body: answer.Body}, nil
	}
}

// consumerConnections serves 203, for the members on all nodes.
func (c *call) consumerConnections() (*remoting.Command, error) {
	group := c.fields.group("consumerGroup")
	if c.fields.err != nil {
		return nil, c.fields.err
	}
	roster := c.service.members(c.ctx, group)
	members := roster.Members
	if len(members) == 0 {
		return failure(remoting.ConsumerNotOnline, "%s", sentences("the consumer group["+group+"] not online", roster.describeMissed())), nil
	}
	subscriptions := members.Subscriptions()
	for topic, s := range subscriptions {
		subscriptions[topic] = s.ForJava()
	}
	reply, err := successWith(body.ConsumerConnections{
		Connections: c.connections(members), ConsumeMode: members[0].Mode.Known(c.Version), Subscriptions: subscriptions,
	})
	reply.Remark = roster.describeMissed()
	return reply, err
}

// producerConnections serves 204, for the producers on all nodes.
func (c *call) producerConnections() (*remoting.Command, error) {
	group := channels.Group{Name: c.fields.text("producerGroup"), Producer: true}
	if c.fields.err != nil {
		return nil, c.fields.err
	}
	direct, missedBrokers := c.service.directProducers(c.ctx, group)
	unreachable := roster{missedNodes: c.service.channels.Refresh(c.ctx), missedBrokers: missedBrokers}.describeMissed()
	members := c.service.channels.Members(group).With(direct)
	if len(members) == 0 {
		return nil, notFoundError(sentences("the producer group["+group.Name+"] not exist", unreachable))
	}
	reply, err := successWith(body.ProducerConnections{Connections: c.connections(members)})
	reply.Remark = unreachable
	return reply, err
}

func (c *call) connections(members channels.Members) []body.Connection {
	connections := make([]body.Connection, len(members))
	for i, m := range members {
		connections[i] = body.Connection{
			Address: m.Address, ClientID: m.ClientID, Language: body.KnownLanguage(m.Language, c.Version), Version: max(0, m.Version),
		}
	}
	return connections
}
