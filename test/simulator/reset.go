package simulator

import (
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

func (r *Replica) resetsOnServer() bool { return r.version == V5 && !r.cfg.NoServerSideReset }

func (r *Replica) resetOffset(x *exchange) *remoting.Command {
	if r.resetsOnServer() {
		return r.resetOnServer(x)
	}
	return r.resetInClients(x)
}

func (r *Replica) offsetAt(key queueKey, unixMillis int64) int64 {
	if unixMillis < 0 {
		return r.store.queue(key).max()
	}
	return r.store.queue(key).search(r.version, unixMillis)
}

// resetOnServer stores the offsets, and sends each queue's next pull there.
func (r *Replica) resetOnServer(x *exchange) *remoting.Command {
	topic, found := r.topics.configs[x.Topic()]
	if !r.leads {
		return refusal(remoting.SystemError, "Can not reset offset in slave broker")
	} else if !found {
		return refusal(remoting.TopicNotExist, "Topic %s does not exist", x.Topic())
	} else if _, found := r.groups.configs[x.Group()]; !found {
		return refusal(remoting.GroupNotExist, "Group %s does not exist", x.Group())
	}
	targets := body.QueueOffsets{}
	switch key, offset := x.queue(), x.numberOr("offset", -1); {
	case x.numberOr("queueId", -1) < 0:
		for key.id = range topic.ReadQueues {
			targets[r.messageQueue(key)] = r.offsetAt(key, x.number("timestamp"))
		}
	case offset == -1:
		targets[r.messageQueue(key)] = r.offsetAt(key, x.number("timestamp"))
	default:
		if q := r.store.queue(key); offset < q.min || offset > q.max()+1 {
			return refusal(remoting.SystemError, "Target offset %d not in consume queue range [%d-%d]", offset, q.min, q.max())
		}
		targets[r.messageQueue(key)] = offset
	}
	if len(targets) == 0 {
		return refusal(remoting.SystemError, "No queues to reset.")
	}
	for queue, offset := range targets {
		key := OffsetKey{x.Group(), topic.Name, queue.QueueID}
		r.offsets[key], r.resets[key] = offset, offset
	}
	return withBody(body.ResetOffsets{Offsets: targets})
}

// resetInClients stores nothing. It tells the group's members, about every queue of the topic.
func (r *Replica) resetInClients(x *exchange) *remoting.Command {
	topic, found := r.topics.configs[x.Topic()]
	if !found {
		return refusal(byVersion(r.version, remoting.SystemError, remoting.TopicNotExist), "[reset-offset] reset offset failed, no topic in this broker. topic=%s", x.Topic())
	}
	targets, list := body.QueueOffsets{}, body.ResetOffsetList{}
	for id := range topic.WriteQueues {
		key := queueKey{topic.Name, id}
		committed, target := r.committed(OffsetKey{x.Group(), topic.Name, id}), r.offsetAt(key, x.number("timestamp"))
		if committed < 0 {
			return refusal(remoting.SystemError, "THe consumer group <%s> not exist", x.Group())
		} else if !x.flag("isForce") {
			target = min(target, committed)
		}
		targets[r.messageQueue(key)] = target
		list.Offsets = append(list.Offsets, body.QueueWithOffset{MessageQueue: r.messageQueue(key), Offset: target})
	}
	online := r.clients.consumers[x.Group()]
	if online == nil {
		return refusal(remoting.ConsumerNotOnline, "Consumer not online, so can not reset offset, Group: %s Topic: %s", x.Group(), topic.Name)
	}
	reply := withBody(body.ResetOffsets{Offsets: targets})
	push := &remoting.Command{Code: remoting.ResetClientOffset, Body: reply.Body, Fields: remoting.Fields{
		field("topic", topic.Name), field("group", x.Group()), field("timestamp", x.number("timestamp")), field("isForce", false),
	}}
	if r.version == V5 {
		push.Fields = append(push.Fields, field("queueId", -1))
	}
	if x.Language == "CPP" {
		push.Body = withBody(list).Body
	}
	online.members.tell(push)
	return reply
}
