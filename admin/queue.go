package admin

import (
	"cmp"
	"strings"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
)

// A queue is an fsm.QueueKey in the state, an api.Queue over HTTP, and a
// remoting.MessageQueue on the wire.

func queueKey(broker, group, topic string, queue int32) fsm.QueueKey {
	return fsm.QueueKey{RowKey: fsm.RowKey{Group: group, Broker: broker, Topic: topic}, Queue: queue}
}

func queueOf(key fsm.QueueKey) api.Queue {
	return api.Queue{Broker: key.Broker, Topic: key.Topic, ID: key.Queue}
}

func messageQueue(key fsm.QueueKey) remoting.MessageQueue {
	return remoting.MessageQueue{BrokerName: key.Broker, Topic: key.Topic, QueueID: key.Queue}
}

func wireQueue(q api.Queue) remoting.MessageQueue {
	return remoting.MessageQueue{BrokerName: q.Broker, Topic: q.Topic, QueueID: q.ID}
}

func compareQueues(a, b api.Queue) int {
	return cmp.Or(strings.Compare(a.Broker, b.Broker), strings.Compare(a.Topic, b.Topic), cmp.Compare(a.ID, b.ID))
}
