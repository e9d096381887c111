package admin

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/doctor"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// interview asks every connection of every member what it consumes (GET_CONSUMER_RUNNING_INFO), since two
// processes may share a client id. Where that tells nothing, GET_CONSUMER_STATUS_FROM_CLIENT may. It is a
// last resort, since the Go client answers it without taking its lock.
func (s *Service) interview(ctx context.Context, state *fsm.State, members channels.Members, wait time.Duration) []doctor.Client {
	clients := make([]doctor.Client, len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		client, answered := &clients[i], make(chan struct{})
		if client.Member = member; member.Proxied() {
			continue
		}
		asking.Go(func() {
			defer close(answered)
			client.Connections = s.askEachConnection(ctx, member, doctor.RiskOf(state, member), wait)
		})
		asking.Go(func() {
			select {
			case <-answered:
				if slices.ContainsFunc(client.Connections, func(c doctor.Connection) bool { return c.Info != nil && len(c.Info.Queues) > 0 }) {
					return
				}
			case <-time.After(wait / 4):
			}
			for _, status := range s.askForOffsets(ctx, channels.Members{member}, StatusQuery{Group: member.Group.Name}, wait*3/4).Clients {
				client.Offsets, client.GaveOffsets = status.Offsets, true
			}
		})
	}
	asking.Wait()
	return clients
}

func (s *Service) askEachConnection(ctx context.Context, member channels.Member, risk doctor.Risk, wait time.Duration) []doctor.Connection {
	var each channels.Members
	for _, channel := range member.Channels {
		each = append(each, channels.Member{Channel: channel})
	}
	var answers []channels.Answer
	switch question := RunningInfoQuestion(member.Group.Name, member.ClientID, false); risk {
	case doctor.Harmless:
		answers = s.Ask(ctx, each, question, wait)
	case doctor.OneAtATime:
		for one := range slices.Chunk(each, 1) {
			answers = append(answers, s.Ask(ctx, one, question, wait/time.Duration(len(each)))...)
		}
	case doctor.DoNotAsk:
		answers = slices.Repeat([]channels.Answer{{Missed: "it has not said which offsets it holds"}}, len(each))
	}
	connections := make([]doctor.Connection, len(each))
	for i, answer := range answers {
		connections[i] = doctor.Connection{Channel: each[i].Channel, Missed: answer.Missed}
		var info body.RunningInfo
		if answer.Missed == "" && answer.Code == remoting.Success && fastjson.Unmarshal(answer.Body, &info) == nil {
			connections[i].Info = &info
		}
	}
	return connections
}
