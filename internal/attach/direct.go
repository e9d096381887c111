package attach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// directTimeout leaves a status call most of its time for the clients.
const directTimeout = time.Second

// Members asks the proxies, and every broker name but some.
func (rc Brokers) Members(ctx context.Context, group channels.Group, exceptOn ...string) (channels.Members, admin.Missed) {
	var behind proxied
	var asking sync.WaitGroup
	if !group.Producer {
		asking.Go(func() { behind = rc.proxiedMembers(ctx, group.Name) })
	}
	members, missed := rc.membersOnEach(ctx, rc.othersThan(exceptOn...), group)
	asking.Wait()
	return members.With(behind.Members), admin.Missed{Brokers: missed, Proxies: behind.missed}
}

// MembersBeside asks every broker name but one, or else that one's slave, and reports whether any answered.
func (rc *Reconciler) MembersBeside(ctx context.Context, except string, group channels.Group) (_ channels.Members, answered bool) {
	names := rc.othersThan(except)
	members, missed := rc.membersOnEach(ctx, names, group)
	if len(missed) < len(names) {
		return members, true
	}
	members, err := rc.membersOnSlave(ctx, except, group)
	return members, err == nil
}

func (rc *Reconciler) othersThan(except ...string) (names []string) {
	rc.cfg.Node.Local().Read(func(state *fsm.State) { names = state.BrokerNames() })
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(except, name) })
}

func (rc *Reconciler) membersOnEach(ctx context.Context, names []string, group channels.Group) (members channels.Members, missed []string) {
	ctx, cancel := context.WithTimeout(ctx, directTimeout)
	defer cancel()
	lists, failures := make([]channels.Members, len(names)), make([]error, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() { lists[i], failures[i] = rc.MembersOn(ctx, name, group) })
	}
	asking.Wait()
	for i, name := range names {
		if members = members.With(lists[i]); failures[i] != nil {
			missed = append(missed, name)
		}
	}
	return members, missed
}

// MembersOn asks one broker name.
func (rc *Reconciler) MembersOn(ctx context.Context, name string, group channels.Group) (channels.Members, error) {
	if rc.Hangs(name) {
		return nil, errHangs
	}
	master, err := rc.Master(ctx, name)
	if err != nil {
		return nil, err
	}
	template := channels.Channel{Key: channels.Key{Group: group}, Broker: name}
	if group.Producer {
		connections, err := master.Producers(ctx, group.Name)
		return asMembers(template, connections), err
	}
	list, err := master.Consumers(ctx, group.Name)
	return consumersOf(template, list), err
}

// consumersOf gives each the group's subscriptions, which is all that a broker or a proxy keeps.
func consumersOf(template channels.Channel, list body.ConsumerConnections) channels.Members {
	template.Mode = list.ConsumeMode
	for _, topic := range sorted.Keys(list.Subscriptions) {
		template.Subscriptions = append(template.Subscriptions, list.Subscriptions[topic])
	}
	return asMembers(template, list.Connections)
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

// Ask puts a question to a direct client, through its broker.
func (rc Brokers) Ask(ctx context.Context, member channels.Member, question channels.Question) channels.Answer {
	if member.Proxied() {
		return channels.Answer{Missed: "it is behind a proxy, which passes no question on"}
	}
	// Only the broker that CONSUME_MESSAGE_DIRECTLY names has its message.
	master, err := rc.Master(ctx, cmp.Or(question.Fields.Get("brokerName"), member.Broker))
	var answer channels.Answer
	if err == nil {
		answer, err = askThrough(ctx, master, member.ClientID, question)
	}
	switch {
	case errors.Is(err, remoting.ErrTimeout), answer.Code == remoting.ConsumeTimeout:
		return channels.Answer{Missed: "it did not answer in time", Silent: true}
	case err != nil:
		return channels.Answer{Missed: "broker " + member.Broker + " could not ask it: " + err.Error()}
	case rc.cfg.Signer != nil && question.Code != remoting.GetClientConsumerStatus && answer.Code != remoting.Success:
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
	data, err := fastjson.Marshal(body.ConsumerStatus{Queues: offsets})
	return channels.Answer{Body: data}, err
}
