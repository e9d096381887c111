package tool

import (
	"fmt"
	"strings"
	"time"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/internal/words"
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

// ConsumerStatus serves INVOKE_BROKER_TO_GET_CONSUMER_STATUS. Unlike a broker, it asks all clients at
// once and names those that it missed. The field clientAddr holds a client id.
func (s *Session) ConsumerStatus(c *session.Call) (*remoting.Command, error) {
	query := admin.StatusQuery{Group: c.Header.Group("group"), Topic: c.Header.OptionalTopic("topic")}
	if c.Header.Has("clientAddr") {
		query.ClientID = c.Header.Text("clientAddr")
	}
	if c.Header.Err != nil {
		return nil, c.Header.Err
	}
	status, err := s.Admin.ConsumerStatus(c.Ctx, query)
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
	reply, err := wire.SuccessWith(table)
	reply.Remark = words.Sentences(admin.Missed{Nodes: status.UnreachableNodes, Brokers: status.UnreachableBrokers}.String(), describeMissed(status.Missed))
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

// RunningInfo serves GET_CONSUMER_RUNNING_INFO by passing it to the client, and its reply back unchanged.
func (s *Session) RunningInfo(c *session.Call) (*remoting.Command, error) {
	group, clientID, withStack := c.Header.Group("consumerGroup"), c.Header.Text("clientId"), c.Header.Flag("jstackEnable")
	if c.Header.Err != nil {
		return nil, c.Header.Err
	}
	return s.AskConsumer(c, group, clientID, admin.RunningInfoQuestion(group, clientID, withStack))
}

// AskConsumer puts a question to one client, wherever it is connected, and returns its reply.
func (s *Session) AskConsumer(c *session.Call, group, clientID string, question channels.Question) (*remoting.Command, error) {
	members, missed := s.Admin.Consumers(c.Ctx, group)
	members = members.Only(clientID)
	if len(members) == 0 {
		return nil, admin.NotFound(words.Sentences(fmt.Sprintf("The Consumer <%s> <%s> not online", group, clientID), missed.String()))
	}
	if members[0].Version < firstVersionWithRunningInfo {
		return wire.Failure(remoting.SystemError, "client %q is too old for request type %d", clientID, question.Code), nil
	}
	answer := s.Admin.Ask(c.Ctx, members, question, runningInfoTimeout)[0]
	switch {
	case answer.Silent:
		return wire.Failure(remoting.ConsumeTimeout, "client %q: %s", clientID, answer.Missed), nil
	case answer.Missed != "":
		return wire.Failure(remoting.SystemError, "client %q: %s", clientID, answer.Missed), nil
	default:
		return &remoting.Command{Code: answer.Code, Remark: answer.Remark, Body: answer.Body}, nil
	}
}

// ConsumerConnections serves GET_CONSUMER_CONNECTION_LIST, for the members on all nodes.
func (s *Session) ConsumerConnections(c *session.Call) (*remoting.Command, error) {
	group := c.Header.Group("consumerGroup")
	if c.Header.Err != nil {
		return nil, c.Header.Err
	}
	members, missed := s.Admin.Consumers(c.Ctx, group)
	if len(members) == 0 {
		return wire.Failure(remoting.ConsumerNotOnline, "%s", words.Sentences("the consumer group["+group+"] not online", missed.String())), nil
	}
	subscriptions := members.Subscriptions()
	for topic, subscription := range subscriptions {
		subscriptions[topic] = subscription.ForJava()
	}
	reply, err := wire.SuccessWith(body.ConsumerConnections{
		Connections: connections(members, c.Version), ConsumeMode: members[0].Mode.Known(c.Version), Subscriptions: subscriptions,
	})
	reply.Remark = missed.String()
	return reply, err
}

// ProducerConnections serves GET_PRODUCER_CONNECTION_LIST, for the producers on all nodes.
func (s *Session) ProducerConnections(c *session.Call) (*remoting.Command, error) {
	group := c.Header.Text("producerGroup")
	if c.Header.Err != nil {
		return nil, c.Header.Err
	}
	members, missed := s.Admin.Producers(c.Ctx, group)
	if len(members) == 0 {
		return nil, admin.NotFound(words.Sentences("the producer group["+group+"] not exist", missed.String()))
	}
	reply, err := wire.SuccessWith(body.ProducerConnections{Connections: connections(members, c.Version)})
	reply.Remark = missed.String()
	return reply, err
}

func connections(members channels.Members, toolVersion int32) []body.Connection {
	connections := make([]body.Connection, len(members))
	for i, m := range members {
		connections[i] = body.Connection{
			Address: m.Address, ClientID: m.ClientID, Language: body.KnownLanguage(m.Language, toolVersion), Version: max(0, m.Version),
		}
	}
	return connections
}
