package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/words"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

const (
	// statusTimeout leaves room to reply within 3 s.
	statusTimeout = 2600 * time.Millisecond
	// firstVersionWithStatus is the ordinal of V3_0_7_SNAPSHOT.
	firstVersionWithStatus = 28
)

// StatusQuery selects whom ConsumerStatus asks, and about what.
type StatusQuery struct {
	Group    string
	Topic    string // blank for every subscribed topic
	ClientID string // blank for every member
}

// ConsumerStatus asks a group's clients for the offsets that they hold in memory,
// through whichever nodes they are connected to. It needs no quorum.
func (s *Service) ConsumerStatus(ctx context.Context, query StatusQuery) (api.ConsumerStatus, error) {
	deadline := time.Now().Add(statusTimeout)
	if err := cmp.Or(fsm.CheckExistingGroup("group", query.Group), checkOptionalTopic(query.Topic)); err != nil {
		return api.ConsumerStatus{}, err
	}
	members, missed := s.Consumers(ctx, query.Group)
	if len(members) == 0 {
		return api.ConsumerStatus{}, NotFound(words.Sentences(
			fmt.Sprintf("No Any Consumer online in the consumer group: [%s]", query.Group), missed.String()))
	}
	if query.ClientID != "" {
		members = members.Only(query.ClientID)
	}
	var popping channels.Members
	if s.node.Local().View().PopsAnywhere(query.Group) {
		popping, members = members.Where(channels.Member.Proxied), members.Where(func(m channels.Member) bool { return !m.Proxied() })
	}
	for _, member := range members {
		if member.Version < firstVersionWithStatus {
			return api.ConsumerStatus{}, &fsm.Refusal{Message: fmt.Sprintf(
				"the client does not support this feature. version=%d, client %q", member.Version, member.ClientID)}
		}
	}
	status := s.askForOffsets(ctx, members, query, time.Until(deadline))
	for _, member := range popping {
		status.Clients = append(status.Clients, api.ClientStatus{ClientID: member.ClientID, Offsets: []api.QueueOffset{}, Proxy: member.Proxy})
	}
	status.UnreachableNodes, status.UnreachableBrokers, status.UnreachableProxies = missed.Nodes, missed.Brokers, missed.Proxies
	return status, nil
}

// RunningInfoQuestion is a GET_CONSUMER_RUNNING_INFO.
func RunningInfoQuestion(group, clientID string, withStack bool) channels.Question {
	return channels.Question{Code: remoting.GetConsumerRunningInfo, Fields: remoting.Fields{
		{Key: "consumerGroup", Value: group}, {Key: "clientId", Value: clientID}, {Key: "jstackEnable", Value: fmt.Sprint(withStack)},
	}}
}

func checkOptionalTopic(name string) error {
	if name == "" {
		return nil
	}
	return fsm.CheckExistingTopic("topic", name)
}

// askForOffsets asks each member once for each topic that must be named to it.
func (s *Service) askForOffsets(ctx context.Context, members channels.Members, query StatusQuery, wait time.Duration) api.ConsumerStatus {
	byTopic := map[string]channels.Members{}
	for _, member := range members {
		topics := []string{query.Topic}
		// Java takes a blank topic to mean all; Go takes it to mean none.
		if subscribed := (channels.Members{member}).Topics(); query.Topic == "" && member.Language == "GO" && len(subscribed) > 0 {
			topics = subscribed
		}
		for _, topic := range topics {
			byTopic[topic] = append(byTopic[topic], member)
		}
	}
	var mu sync.Mutex
	var asking sync.WaitGroup
	answers := map[string][]channels.Answer{}
	for topic, asked := range byTopic {
		question := channels.Question{Code: remoting.GetClientConsumerStatus, Fields: remoting.Fields{
			{Key: "topic", Value: topic}, {Key: "group", Value: query.Group},
		}}
		asking.Go(func() {
			replies := s.Ask(ctx, asked, question, wait)
			mu.Lock()
			defer mu.Unlock()
			for i, member := range asked {
				answers[member.ClientID] = append(answers[member.ClientID], replies[i])
			}
		})
	}
	asking.Wait()
	status := api.ConsumerStatus{Group: query.Group, Clients: []api.ClientStatus{}, Missed: []api.MissedClient{}}
	for _, member := range members {
		if offsets, problem := readOffsets(answers[member.ClientID]); problem != "" {
			status.Missed = append(status.Missed, api.MissedClient{ClientID: member.ClientID, Reason: problem})
		} else {
			status.Clients = append(status.Clients, api.ClientStatus{ClientID: member.ClientID, Node: member.Node, Offsets: offsets})
		}
	}
	return status
}

// readOffsets merges one client's answers, or says what was wrong with one.
func readOffsets(answers []channels.Answer) (offsets []api.QueueOffset, problem string) {
	offsets = []api.QueueOffset{}
	for _, answer := range answers {
		if answer.Missed != "" {
			return nil, answer.Missed
		}
		if answer.Code != remoting.Success {
			return nil, fmt.Sprintf("it answered with code %d: %.200q", answer.Code, answer.Remark)
		}
		var reply body.ConsumerStatus
		if err := fastjson.Unmarshal(answer.Body, &reply); err != nil && len(answer.Body) > 0 {
			return nil, "its answer cannot be read: " + err.Error()
		}
		for q, offset := range reply.Queues {
			offsets = append(offsets, api.QueueOffset{Queue: api.Queue{Broker: q.BrokerName, Topic: q.Topic, ID: q.QueueID}, Offset: offset})
		}
	}
	slices.SortFunc(offsets, func(a, b api.QueueOffset) int { return compareQueues(a.Queue, b.Queue) })
	return slices.Compact(offsets), ""
}
