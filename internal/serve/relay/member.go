package relay

import (
	"fmt"
	"time"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// membershipTimeout keeps a heartbeat, a goodbye or a member list inside its 3 s.
const membershipTimeout = 1500 * time.Millisecond

// Heartbeat serves HEART_BEAT, and answers once the broker has it, or the first pull would
// race it. A broker that is down gets it when it is back. The broker's own reply would
// invite heartbeats without subscriptions.
func (s *Session) Heartbeat(request *remoting.Request) {
	if _, joined := s.JoinByHeartbeat(request, s.Broker); !joined {
		return
	}
	late := time.AfterFunc(membershipTimeout, func() { request.Reply(wire.Success()) })
	s.link.Heartbeat(&request.Command, func(reply *remoting.Command, _ error) {
		if late.Stop(); reply == nil || reply.Code == remoting.Success {
			reply = wire.Success()
		}
		request.Reply(reply)
	})
}

// Unregister serves UNREGISTER_CLIENT. The broker hears of it before Gantry drops the member, which
// would otherwise look direct.
func (s *Session) Unregister(request *remoting.Request) {
	s.Leave(request, func() { s.unregisterOnBroker(request) })
}

func (s *Session) unregisterOnBroker(request *remoting.Request) {
	done := make(chan struct{})
	s.link.IfRelaying(&request.Command, func(*remoting.Command, error) { close(done) })
	select {
	case <-done:
	case <-time.After(membershipTimeout / 2):
	}
}

// ConsumerList serves GET_CONSUMER_LIST_BY_GROUP with the relayed and the direct members. Clients ask any one
// broker name about all, so another stands in for one that is down.
func (s *Session) ConsumerList(c *session.Call) (*remoting.Command, error) {
	members, err := s.ListedMembers(c)
	if err != nil {
		return nil, err
	}
	group, brokers := c.Fields.Get("consumerGroup"), s.relay.brokers
	if s.rescues.hides(group) {
		return wire.SuccessWith(body.ConsumerList{ClientIDs: []string{nobody}})
	}
	var direct channels.Members
	answered := make(chan struct{})
	go func() { // It ends with c.Ctx.
		defer close(answered)
		direct, err = brokers.MembersOn(c.Ctx, s.Broker, channels.Group{Name: group})
	}()
	select {
	case <-answered:
		if err == nil {
			return session.ConsumerList(group, members.With(direct))
		}
	case <-time.After(membershipTimeout):
	}
	if others, anyAnswered := brokers.MembersBeside(c.Ctx, s.Broker, channels.Group{Name: group}); anyAnswered {
		return session.ConsumerList(group, members.With(others))
	}
	// All may only be slow, and a late answer is better than none.
	if <-answered; err != nil {
		return nil, fmt.Errorf("no broker can list the direct members: %w", err)
	}
	return session.ConsumerList(group, members.With(direct))
}
