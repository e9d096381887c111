package admin

import (
	"fmt"
	"time"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/remoting"
)

// membershipTimeout keeps a heartbeat, a goodbye or a member list inside its 3 s.
const membershipTimeout = 1500 * time.Millisecond

// relayHeartbeat serves 34, and answers once the broker has it, or the first pull would
// race it. A broker that is down gets it when it is back. The broker's own reply would
// invite heartbeats without subscriptions.
func (s *session) relayHeartbeat(request *remoting.Request) {
	if _, joined := s.joinByHeartbeat(request); !joined {
		return
	}
	late := time.AfterFunc(membershipTimeout, func() { request.Reply(success()) })
	s.link.Heartbeat(&request.Command, func(reply *remoting.Command, _ error) {
		if late.Stop(); reply == nil || reply.Code == remoting.Success {
			reply = success()
		}
		request.Reply(reply)
	})
}

// unregisterOnBroker comes before Gantry drops a member, which would otherwise look direct.
func (s *session) unregisterOnBroker(request *remoting.Request) {
	done := make(chan struct{})
	s.link.IfRelaying(&request.Command, func(*remoting.Command, error) { close(done) })
	select {
	case <-done:
	case <-time.After(membershipTimeout / 2):
	}
}

// mergedConsumerList serves 38 with the relayed and the direct members. Clients ask any one
// broker name about all, so another stands in for one that is down.
func (c *call) mergedConsumerList() (*remoting.Command, error) {
	members, err := c.listedMembers()
	if err != nil {
		return nil, err
	}
	group := c.Fields.Get("consumerGroup")
	var direct channels.Members
	answered := make(chan struct{})
	go func() { // It ends with c.ctx.
		defer close(answered)
		direct, err = c.service.directMembersOn(c.ctx, c.broker, group)
	}()
	select {
	case <-answered:
		if err == nil {
			return listConsumers(group, members.With(direct))
		}
	case <-time.After(membershipTimeout):
	}
	if others, missed := c.service.directMembers(c.ctx, group, c.broker); len(missed) < len(c.service.localBrokerNames())-1 {
		return listConsumers(group, members.With(others))
	}
	// All may only be slow, and a late answer is better than none.
	if <-answered; err != nil {
		return nil, fmt.Errorf("no broker can list the direct members: %w", err)
	}
	return listConsumers(group, members.With(direct))
}
