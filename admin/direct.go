package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// directTimeout leaves a status call most of its time for the clients.
const directTimeout = time.Second

// roster is a group's members, with whatever could not be asked about them.
type roster struct {
	channels.Members
	missedNodes, missedBrokers []string
}

func (r roster) describeMissed() string {
	return sentences(describeUnreachable(r.missedNodes), enumerate("unreachable brokers:", r.missedBrokers, func(name string) string { return name }))
}

// members returns a consumer group's clients on all nodes, and those that are connected
// straight to an attached broker.
func (s *Service) members(ctx context.Context, group string) (r roster) {
	var direct channels.Members
	var asking sync.WaitGroup
	asking.Go(func() { direct, r.missedBrokers = s.directMembers(ctx, group, "") })
	r.missedNodes = s.channels.Refresh(ctx)
	asking.Wait()
	r.Members = s.channels.Members(channels.Group{Name: group}, r.missedNodes...).With(direct)
	return r
}

// directMembers asks every attached broker but one. They list the relayed members too.
func (s *Service) directMembers(ctx context.Context, group, except string) (members channels.Members, missed []string) {
	return s.fromEachBroker(ctx, except, func(ctx context.Context, name string) (channels.Members, error) {
		return s.directMembersOn(ctx, name, group)
	})
}

func (s *Service) fromEachBroker(ctx context.Context, except string, list func(context.Context, string) (channels.Members, error)) (members channels.Members, missed []string) {
	if s.attached == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, directTimeout)
	defer cancel()
	names := slices.DeleteFunc(s.localBrokerNames(), func(name string) bool { return name == except })
	lists, failures := make([]channels.Members, len(names)), make([]error, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() { lists[i], failures[i] = list(ctx, name) })
	}
	asking.Wait()
	for i, name := range names {
		if members = members.With(lists[i]); failures[i] != nil {
			missed = append(missed, name)
		}
	}
	return members, missed
}

// directMembersOn gives each member the group's subscriptions, which is all that a broker keeps.
func (s *Service) directMembersOn(ctx context.Context, brokerName, group string) (channels.Members, error) {
	master, err := s.attached.Master(ctx, brokerName)
	if err != nil {
		return nil, err
	}
	list, err := master.Consumers(ctx, group)
	template := channels.Channel{Key: channels.Key{Group: channels.Group{Name: group}}, Broker: brokerName, Mode: list.ConsumeMode}
	for _, topic := range sortedKeys(list.Subscriptions) {
		template.Subscriptions = append(template.Subscriptions, list.Subscriptions[topic])
	}
	return asMembers(template, list.Connections), err
}

func (s *Service) directProducers(ctx context.Context, group channels.Group) (channels.Members, []string) {
	return s.fromEachBroker(ctx, "", func(ctx context.Context, name string) (channels.Members, error) {
		master, err := s.attached.Master(ctx, name)
		if err != nil {
			return nil, err
		}
		connections, err := master.Producers(ctx, group.Name)
		return asMembers(channels.Channel{Key: channels.Key{Group: group}, Broker: name}, connections), err
	})
}

func asMembers(template channels.Channel, connections []body.Connection) channels.Members {
	var members channels.Members
	for _, c := range connections {
		channel := template
		channel.ClientID, channel.Address, channel.Language, channel.Version = c.ClientID, c.Address, c.Language, c.Version
		if i := slices.IndexFunc(members, func(m channels.Member) bool { return m.ClientID == c.ClientID }); i >= 0 {
			members[i].Channels = append(members[i].Channels, &channel)
		} else {
			members = append(members, channels.Member{Channel: &channel, Channels: []*channels.Channel{&channel}})
		}
	}
	return members
}

// ask puts 221, 307 or 309 to each member, through its node or its broker.
func (s *Service) ask(ctx context.Context, members channels.Members, question channels.Question, wait time.Duration) []channels.Answer {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	answers := make([]channels.Answer, len(members))
	var relayed channels.Members
	var positions []int
	var asking sync.WaitGroup
	for i, member := range members {
		if member.Direct() {
			asking.Go(func() { answers[i] = s.askDirect(ctx, member, question) })
		} else {
			relayed, positions = append(relayed, member), append(positions, i)
		}
	}
	for n, answer := range s.channels.Ask(ctx, relayed, question, wait) {
		answers[positions[n]] = answer
	}
	asking.Wait()
	return answers
}

func (s *Service) askDirect(ctx context.Context, member channels.Member, question channels.Question) channels.Answer {
	// Only the broker that 309 names has its message.
	master, err := s.attached.Master(ctx, cmp.Or(question.Fields.Get("brokerName"), member.Broker))
	var answer channels.Answer
	if err == nil {
		answer, err = askThrough(ctx, master, member.ClientID, question)
	}
	switch {
	case errors.Is(err, remoting.ErrTimeout), answer.Code == remoting.ConsumeTimeout:
		return channels.Answer{Missed: "it did not answer in time", Silent: true}
	case err != nil:
		return channels.Answer{Missed: "broker " + member.Broker + " could not ask it: " + err.Error()}
	case s.cfg.Signer != nil && question.Code != remoting.GetClientConsumerStatus && answer.Code != remoting.Success:
		answer.Remark = fmt.Sprintf("the client is not relayed, and Gantry does not sign a request that the broker hands on to it; "+
			"ask the broker itself. Broker %s said: %.200q", member.Broker, answer.Remark)
	}
	return answer
}

func askThrough(ctx context.Context, master *rocketmq.Client, clientID string, question channels.Question) (channels.Answer, error) {
	if question.Code != remoting.GetClientConsumerStatus {
		reply, err := master.Exchange(ctx, &remoting.Command{Code: question.Code, Fields: question.Fields})
		if err != nil {
			return channels.Answer{}, err
		}
		return channels.Answer{Code: reply.Code, Remark: reply.Remark, Body: reply.Body}, nil
	}
	offsets, answered, err := master.ClientOffsets(ctx, question.Fields.Get("group"), question.Fields.Get("topic"), clientID)
	if err != nil || !answered {
		return channels.Answer{Missed: "it gave its broker no answer"}, err
	}
	data, err := remoting.MarshalBody(body.ConsumerStatus{Queues: offsets})
	return channels.Answer{Body: data}, err
}
