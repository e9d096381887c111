package admin

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/doctor"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// secondLookAfter outlasts the 5 s between a client's commits, and a rebalance.
const secondLookAfter = 6 * time.Second

// Diagnose says why a group is stuck. What might pass by itself is reported only if
// a second look, some seconds later, finds it unchanged.
func (s *Service) Diagnose(ctx context.Context, group string) (api.Diagnosis, error) {
	if err := fsm.CheckGroup("group", group); err != nil {
		return api.Diagnosis{}, err
	}
	first, err := s.examine(ctx, group)
	if err != nil || !first.NeedsSecondLook() {
		return first.Diagnosis(first), err
	}
	select {
	case <-time.After(secondLookAfter):
	case <-ctx.Done():
		return api.Diagnosis{}, context.Cause(ctx)
	}
	second, err := s.examine(ctx, group)
	return second.Diagnosis(first), err
}

func (s *Service) examine(ctx context.Context, group string) (doctor.Examination, error) {
	members, missed := s.Consumers(ctx, group)
	s.brokers.Sync(ctx)
	clients := s.interview(ctx, group, members)
	state, err := s.viewForChange(ctx)
	if err != nil {
		return doctor.Examination{}, err
	}
	if len(members) == 0 && !state.HasGroup(group) {
		return doctor.Examination{}, NoGroup(group)
	}
	return doctor.Examine(doctor.Facts{
		Group: group, State: state, Clients: clients, Now: time.Now(),
		UnreachableNodes: missed.Nodes, UnreachableBrokers: missed.Brokers,
	}), nil
}

// interview asks every connection of every member what it consumes (GET_CONSUMER_RUNNING_INFO), since two
// processes may share a client id. Where that tells nothing, GET_CONSUMER_STATUS_FROM_CLIENT may.
func (s *Service) interview(ctx context.Context, group string, members channels.Members) []doctor.Client {
	clients := make([]doctor.Client, len(members))
	var status api.ConsumerStatus
	var asking sync.WaitGroup
	asking.Go(func() { status = s.askForOffsets(ctx, members, StatusQuery{Group: group}, statusTimeout) })
	for i, member := range members {
		asking.Go(func() { clients[i] = doctor.Client{Member: member, Connections: s.askEachConnection(ctx, member)} })
	}
	asking.Wait()
	offsets := map[string][]api.QueueOffset{}
	for _, client := range status.Clients {
		offsets[client.ClientID] = client.Offsets
	}
	for i := range clients {
		clients[i].Offsets, clients[i].GaveOffsets = offsets[clients[i].ClientID], offsets[clients[i].ClientID] != nil
	}
	return clients
}

func (s *Service) askEachConnection(ctx context.Context, member channels.Member) []doctor.Connection {
	var each channels.Members
	for _, channel := range member.Channels {
		each = append(each, channels.Member{Channel: channel})
	}
	answers := s.Ask(ctx, each, RunningInfoQuestion(member.Group.Name, member.ClientID, false), statusTimeout)
	connections := make([]doctor.Connection, len(each))
	for i, answer := range answers {
		connections[i] = doctor.Connection{Channel: each[i].Channel, Missed: answer.Missed}
		var info body.RunningInfo
		if answer.Missed == "" && answer.Code == remoting.Success && fastjson.Unmarshal(answer.Body, &info) == nil {
			maps.DeleteFunc(info.Queues, func(_ body.MessageQueue, q body.QueueInfo) bool { return q.DroppedInJava || q.DroppedInGo })
			connections[i].Info = &info
		}
	}
	return connections
}
