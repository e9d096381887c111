package admin

import (
	"cmp"
	"slices"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// lockQueues serves 41. The leases are replicated, so they outlive any leader.
func (c *call) lockQueues() (*remoting.Command, error) {
	command, err := readLockRequest(c.Request)
	if err != nil {
		return nil, err
	}
	result, err := c.service.node.Propose(c.ctx, command)
	if err != nil {
		return nil, err
	}
	var reply body.LockReply
	for i, key := range command.Queues {
		if _, denied := slices.BinarySearch(result.Denied, i); !denied {
			reply.Granted = append(reply.Granted, messageQueue(key))
		}
	}
	return successWith(reply)
}

// unlockQueues serves 42.
func (c *call) unlockQueues() (*remoting.Command, error) {
	command, err := readLockRequest(c.Request)
	if err == nil {
		_, err = c.service.node.Propose(c.ctx, fsm.UnlockQueues(command))
	}
	return success(), err
}

func readLockRequest(request *remoting.Request) (fsm.LockQueues, error) {
	var locks body.LockRequest
	err := readBody(request, &locks)
	err = cmp.Or(err, fsm.CheckGroup("consumerGroup", locks.Group))
	command := fsm.LockQueues{Client: locks.ClientID}
	for _, q := range locks.Queues {
		err = cmp.Or(err, fsm.CheckQueueID("queueId", int64(q.QueueID)), fsm.CheckText("brokerName", q.BrokerName))
		row := fsm.RowKey{Group: locks.Group, Broker: q.BrokerName, Topic: q.Topic}
		command.Queues = append(command.Queues, fsm.QueueKey{RowKey: row, Queue: q.QueueID})
	}
	return command, err
}
