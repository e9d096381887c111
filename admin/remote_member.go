package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

const (
	maxHeartbeatBytes      = 1 << 20
	maxGroupsPerConnection = 4096
	// ensureTimeout keeps a heartbeat well inside its 3 s. A group that it could
	// not create is created by the next.
	ensureTimeout = time.Second
)

// heartbeat serves 34. Membership needs no quorum.
func (s *session) heartbeat(request *remoting.Request) {
	if beat, joined := s.joinByHeartbeat(request); joined {
		s.spawn(request, func(c *call) (*remoting.Command, error) {
			c.ensureGroups(beat)
			return success(), nil
		})
	}
}

// joinByHeartbeat answers a heartbeat that is faulty.
func (s *session) joinByHeartbeat(request *remoting.Request) (_ body.Heartbeat, joined bool) {
	beat, err := readHeartbeat(request)
	if err == nil {
		err = s.join(request, beat)
	}
	if err != nil {
		request.Reply(errorReply(err))
	}
	return beat, err == nil
}

func readHeartbeat(request *remoting.Request) (beat body.Heartbeat, err error) {
	if size := len(request.Body); size > maxHeartbeatBytes {
		return beat, fsm.Invalid("body", "has %d bytes; the limit for a heartbeat is %d", size, maxHeartbeatBytes)
	}
	if err := readBody(request, &beat); err != nil {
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

func (s *session) join(request *remoting.Request, beat body.Heartbeat) error {
	client := channels.Channel{
		ClientID: beat.ClientID, Address: s.conn.RemoteAddr().String(), Version: request.Version,
		Language: strings.Clone(request.Language[:min(len(request.Language), 32)]),
	}
	if s.link != nil {
		client.Broker = s.broker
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
	for _, channel := range joining {
		s.clientIDs[channel.Group] = beat.ClientID
		s.handle.Join(channel)
	}
	return nil
}

// ensureGroups creates the groups and retry topics that a heartbeat implies.
func (c *call) ensureGroups(beat body.Heartbeat) {
	ctx, cancel := context.WithTimeout(c.ctx, ensureTimeout)
	defer cancel()
	node := c.service.node
	var creating sync.WaitGroup
	for _, consumer := range beat.Consumers {
		command := fsm.EnsureGroup{Audit: c.actor().audit(), Broker: standaloneBroker, Name: consumer.Group}
		var needed bool
		if node.Local().Read(func(state *fsm.State) { needed = command.Needed(state) }); needed {
			creating.Go(func() {
				if _, err := node.Propose(ctx, command); err != nil {
					c.service.cfg.Logger.Debug("could not create a group on its heartbeat", "group", command.Name, "error", err)
				}
			})
		}
	}
	creating.Wait()
}

// unregister serves 35.
func (s *session) unregister(request *remoting.Request) {
	fields := s.reader(request)
	if fields.text("clientID"); fields.err != nil {
		request.Reply(errorReply(fields.err))
		return
	}
	s.storeLastCommits()
	if s.link != nil {
		s.unregisterOnBroker(request)
	}
	s.mu.Lock()
	for _, group := range []channels.Group{
		{Name: request.Fields.Get("consumerGroup")},
		{Name: request.Fields.Get("producerGroup"), Producer: true},
	} {
		delete(s.clientIDs, group)
		s.handle.Leave(group)
	}
	s.mu.Unlock()
	request.Reply(success())
}

// consumerList serves 38, with each client id once.
func (c *call) consumerList() (*remoting.Command, error) {
	members, err := c.listedMembers()
	if err != nil {
		return nil, err
	}
	return listConsumers(c.Fields.Get("consumerGroup"), members)
}

func listConsumers(group string, members channels.Members) (*remoting.Command, error) {
	if len(members) == 0 {
		return failure(remoting.SystemError, "no consumer for this group, %s", group), nil
	}
	return successWith(body.ConsumerList{ClientIDs: members.IDs()})
}

// listedMembers returns those on Gantry's nodes.
func (c *call) listedMembers() (channels.Members, error) {
	group := channels.Group{Name: c.fields.group("consumerGroup")}
	if c.fields.err != nil {
		return nil, c.fields.err
	}
	c.mu.Lock()
	isMember := c.clientIDs[group] != ""
	c.mu.Unlock()
	// A member here gets a notice when this node learns more. Anyone else does not.
	registry := c.service.channels
	if !isMember || !registry.Settled() {
		registry.Refresh(c.ctx)
	}
	return registry.Members(group), nil
}

// checkClientConfig serves 46. No filter is ever evaluated here, so any will do.
func (c *call) checkClientConfig() (*remoting.Command, error) { return success(), nil }
