package admin

import (
	"cmp"
	"strings"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting/body"
)

// A queue is an fsm.QueueKey in the state, an api.Queue over HTTP, and a
// body.MessageQueue on the wire.

func queueOf(key fsm.QueueKey) api.Queue {
	return api.Queue{Broker: key.Broker, Topic: key.Topic, ID: key.Queue}
}

// MessageQueue returns a queue as the wire names it.
func MessageQueue(key fsm.QueueKey) body.MessageQueue {
	return body.MessageQueue{BrokerName: key.Broker, Topic: key.Topic, QueueID: key.Queue}
}

func compareQueues(a, b api.Queue) int {
	return cmp.Or(strings.Compare(a.Broker, b.Broker), strings.Compare(a.Topic, b.Topic), cmp.Compare(a.ID, b.ID))
}
