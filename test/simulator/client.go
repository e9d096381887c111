package simulator

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// clientTable is what a broker knows of those connected to it.
type clientTable struct {
	consumers map[string]*onlineGroup
	producers map[string]members
	// pullers are the subscriptions that came with pulls and pops, by row.
	pullers map[OffsetKey]body.Subscription
	locks   map[lockKey]queueLock
}

func newClientTable() clientTable {
	return clientTable{map[string]*onlineGroup{}, map[string]members{}, map[OffsetKey]body.Subscription{}, map[lockKey]queueLock{}}
}

// onlineGroup is a consumer group with at least one member.
type onlineGroup struct {
	members       members
	mode          body.ConsumeMode
	subscriptions map[string]body.Subscription
}

// members are told apart by connection, so one client id can be there twice.
type members map[*remoting.Conn]body.Connection

func (m members) sorted() []body.Connection {
	return slices.SortedFunc(maps.Values(m), func(a, b body.Connection) int {
		return cmp.Or(cmp.Compare(a.ClientID, b.ClientID), cmp.Compare(a.Address, b.Address))
	})
}

func (m members) tell(request *remoting.Command) {
	for conn := range m {
		_ = conn.Send(request) // A broker only logs the failure.
	}
}

// ignores reports whether a group is online with other topics than this one.
func (t clientTable) ignores(group, topic string) bool {
	online := t.consumers[group]
	if online == nil || len(online.subscriptions) == 0 {
		return false
	}
	_, found := online.subscriptions[topic]
	return !found
}

// Consumers returns the client id of each connection in a group, sorted.
func (r *Replica) Consumers(group string) []string {
	defer r.cluster.lock()()
	return r.consumerIDs(group)
}

func (r *Replica) consumerIDs(group string) (ids []string) {
	if online := r.clients.consumers[group]; online != nil {
		for _, member := range online.members.sorted() {
			ids = append(ids, member.ClientID)
		}
	}
	return ids
}

// heartbeat creates each group and its retry topic. If the group may not be created, 5.5
// leaves the consumer out, and 4.9 registers it all the same.
func (r *Replica) heartbeat(x *exchange) *remoting.Command {
	var beat body.Heartbeat
	if err := fastjson.Unmarshal(x.Body, &beat); err != nil {
		return refusal(remoting.SystemError, "%v", err)
	}
	beat.NameModes()
	member := body.Connection{Address: x.conn.RemoteAddr().String(), ClientID: beat.ClientID, Language: x.Language, Version: x.Version}
	for _, consumer := range beat.Consumers {
		group, found := r.findGroup(consumer.Group)
		if found {
			r.ensureTopic(group.RetryTopicConfig())
		}
		if found || r.version == V4 {
			r.join(x.conn, member, consumer)
		}
	}
	for _, producer := range beat.Producers {
		if r.clients.producers[producer.Group] == nil {
			r.clients.producers[producer.Group] = members{}
		}
		r.clients.producers[producer.Group][x.conn] = member
	}
	if _, open := x.process.conns[x.conn]; !open && !x.process.frozen { // A trap has held the request past the close.
		r.dropClient(x.conn)
	}
	return success(byVersion(r.version, nil, remoting.Fields{field("IS_SUPPORT_HEART_BEAT_V2", true), field("IS_SUB_CHANGE", true)})...)
}

func (r *Replica) join(conn *remoting.Conn, member body.Connection, consumer body.Consumer) {
	online := r.clients.consumers[consumer.Group]
	if online == nil {
		online = &onlineGroup{members: members{}}
		r.clients.consumers[consumer.Group] = online
	}
	_, known := online.members[conn]
	subscriptions := map[string]body.Subscription{}
	for _, subscription := range consumer.Subscriptions {
		old, found := online.subscriptions[subscription.Topic]
		if found && old.Version >= subscription.Version {
			subscription = old
		}
		subscriptions[subscription.Topic], known = subscription, known && found
	}
	known = known && len(subscriptions) == len(online.subscriptions)
	online.members[conn], online.mode, online.subscriptions = member, consumer.ConsumeMode, subscriptions
	if !known {
		r.announce(consumer.Group, online)
	}
}

func (r *Replica) leave(conn *remoting.Conn, group string) {
	online := r.clients.consumers[group]
	if online == nil {
		return
	}
	if _, found := online.members[conn]; found {
		if delete(online.members, conn); len(online.members) == 0 {
			delete(r.clients.consumers, group)
		}
		r.announce(group, online)
	}
}

// announce has the members rebalance.
func (r *Replica) announce(name string, online *onlineGroup) {
	group, found := r.groups.configs[name]
	if (!found || group.NotifyMembersChanged) && (r.version == V4 || online.mode.MessageModel != body.Broadcasting) {
		online.members.tell(&remoting.Command{Code: remoting.NotifyConsumersChanged, Fields: remoting.Fields{field("consumerGroup", name)}})
	}
}

func (r *Replica) stopProducing(conn *remoting.Conn, group string) {
	if delete(r.clients.producers[group], conn); len(r.clients.producers[group]) == 0 {
		delete(r.clients.producers, group)
	}
}

func (r *Replica) dropClient(conn *remoting.Conn) {
	for group := range r.clients.consumers {
		r.leave(conn, group)
	}
	for group, online := range r.clients.producers {
		if delete(online, conn); r.version == V5 { // 4.9 keeps the empty group.
			r.stopProducing(conn, group)
		}
	}
}

func (r *Replica) unregisterClient(x *exchange) *remoting.Command {
	r.stopProducing(x.conn, x.Fields.Get("producerGroup"))
	if group := x.Group(); group != "" {
		r.findGroup(group)
		r.leave(x.conn, group)
	}
	return success()
}

func (r *Replica) checkClientConfig(x *exchange) *remoting.Command {
	var check body.FilterCheck
	if fastjson.Unmarshal(x.Body, &check) == nil && cmp.Or(check.Subscription.ExpressionType, "TAG") != "TAG" {
		return refusal(remoting.SystemError, "The broker does not support consumer to filter message by %s", check.Subscription.ExpressionType)
	}
	return success()
}

func (r *Replica) consumerList(x *exchange) *remoting.Command {
	if ids := r.consumerIDs(x.Group()); ids != nil {
		return withBody(body.ConsumerList{ClientIDs: ids})
	}
	return refusal(remoting.SystemError, "no consumer for this group, %s", x.Group())
}

func (r *Replica) consumerConnections(x *exchange) *remoting.Command {
	if online := r.clients.consumers[x.Group()]; online != nil {
		return withBody(body.ConsumerConnections{Connections: online.members.sorted(), ConsumeMode: online.mode, Subscriptions: online.subscriptions})
	}
	return refusal(remoting.ConsumerNotOnline, "the consumer group[%s] not online", x.Group())
}

func (r *Replica) producerConnections(x *exchange) *remoting.Command {
	group := x.Fields.Get("producerGroup")
	if online := r.clients.producers[group]; online != nil {
		return withBody(body.ProducerConnections{Connections: online.sorted()})
	}
	return refusal(remoting.SystemError, "the producer group[%s] not exist", group)
}

func (r *Replica) subscriptionOfGroup(x *exchange) *remoting.Command {
	reply := struct {
		Group        string             `json:"group"`
		Topic        string             `json:"topic"`
		Subscription *body.Subscription `json:"subscriptionData"`
	}{Group: x.Group(), Topic: x.Topic()}
	if subscription, found := r.clients.pullers[x.offsetKey().row()]; found {
		reply.Subscription = &subscription
	}
	if online := r.clients.consumers[reply.Group]; online != nil {
		if subscription, found := online.subscriptions[reply.Topic]; found {
			reply.Subscription = &subscription
		}
	}
	return withBody(reply)
}
