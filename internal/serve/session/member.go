package session

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

const (
	maxHeartbeatBytes      = 1 << 20
	maxGroupsPerConnection = 4096
)

// JoinByHeartbeat answers a heartbeat that is faulty. relayedTo is the real broker that the connection
// leads to, if any.
func (s *Session) JoinByHeartbeat(request *remoting.Request, relayedTo string) (_ body.Heartbeat, joined bool) {
	beat, err := readHeartbeat(request)
	if err == nil {
		err = s.join(request, beat, relayedTo)
	}
	if err != nil {
		request.Reply(wire.ErrorReply(err))
	}
	return beat, err == nil
}

func readHeartbeat(request *remoting.Request) (beat body.Heartbeat, err error) {
	if size := len(request.Body); size > maxHeartbeatBytes {
		return beat, fsm.Invalid("body", "has %d bytes; the limit for a heartbeat is %d", size, maxHeartbeatBytes)
	}
	if err := wire.ReadBody(request, &beat); err != nil {
		return beat, err
	}
	beat.NameModes()
	beat.Producers = slices.DeleteFunc(beat.Producers, func(p body.Producer) bool { return p.Group == "" })
	err = fsm.CheckText("clientID", beat.ClientID)
	for _, producer := range beat.Producers {
		err = cmp.Or(err, fsm.CheckText("groupName", producer.Group))
	}
	for _, consumer := range beat.Consumers {
		err = cmp.Or(err, fsm.CheckGroup("groupName", consumer.Group))
		for _, subscription := range consumer.Subscriptions {
			err = cmp.Or(err, fsm.CheckText("topic", subscription.Topic))
		}
		// Clients list them in hash order, which would look like a change.
		slices.SortFunc(consumer.Subscriptions, func(a, b body.Subscription) int { return strings.Compare(a.Topic, b.Topic) })
	}
	return beat, err
}

func (s *Session) join(request *remoting.Request, beat body.Heartbeat, relayedTo string) error {
	client := channels.Channel{
		ClientID: beat.ClientID, Address: s.address, Version: request.Version, Broker: relayedTo,
		Language: strings.Clone(request.Language[:min(len(request.Language), 32)]),
	}
	var joining []channels.Channel
	for _, producer := range beat.Producers {
		client.Group = channels.Group{Name: producer.Group, Producer: true}
		joining = append(joining, client)
	}
	for _, consumer := range beat.Consumers {
		client.Group, client.Mode, client.Subscriptions = channels.Group{Name: consumer.Group}, consumer.ConsumeMode, consumer.Subscriptions
		joining = append(joining, client)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	groups := len(s.clientIDs)
	for _, channel := range joining {
		if s.clientIDs[channel.Group] == "" {
			groups++
		}
	}
	if groups > maxGroupsPerConnection {
		return fsm.Invalid("consumerDataSet", "would put this connection in %d groups; the limit is %d", groups, maxGroupsPerConnection)
	}
	if s.clientIDs == nil {
		s.clientIDs = map[channels.Group]string{}
	}
	s.namedAddress = s.addressAfter(beat.ClientID)
	for _, channel := range joining {
		s.clientIDs[channel.Group] = beat.ClientID
		s.Handle.Join(channel)
	}
	return nil
}

// Leave serves UNREGISTER_CLIENT. It calls tellBroker between storing the last commits and leaving the groups.
func (s *Session) Leave(request *remoting.Request, tellBroker func()) {
	fields := s.Reader(request)
	if fields.Text("clientID"); fields.Err != nil {
		request.Reply(wire.ErrorReply(fields.Err))
		return
	}
	s.storeLastCommits()
	tellBroker()
	s.mu.Lock()
	for _, group := range []channels.Group{
		{Name: request.Fields.Get("consumerGroup")},
		{Name: request.Fields.Get("producerGroup"), Producer: true},
	} {
		delete(s.clientIDs, group)
		s.Handle.Leave(group)
	}
	s.mu.Unlock()
	request.Reply(wire.Success())
}

// ConsumerList is the reply to GET_CONSUMER_LIST_BY_GROUP, with each client id once.
func ConsumerList(group string, members channels.Members) (*remoting.Command, error) {
	if len(members) == 0 {
		return wire.Failure(remoting.SystemError, "no consumer for this group, %s", group), nil
	}
	return wire.SuccessWith(body.ConsumerList{ClientIDs: members.IDs()})
}

// ListedMembers returns those on Gantry's nodes.
func (s *Session) ListedMembers(c *Call) (channels.Members, error) {
	group := channels.Group{Name: c.Header.Group("consumerGroup")}
	if c.Header.Err != nil {
		return nil, c.Header.Err
	}
	s.mu.Lock()
	isMember := s.clientIDs[group] != ""
	s.mu.Unlock()
	// A member here gets a notice when this node learns more. Anyone else does not.
	registry := s.Channels
	if !isMember || !registry.Settled() {
		registry.Refresh(c.Ctx)
	}
	return registry.Members(group), nil
}
