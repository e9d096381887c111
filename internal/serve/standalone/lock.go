package standalone

import (
	"cmp"
	"slices"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// LockQueues serves LOCK_BATCH_MQ. The leases are replicated, so they outlive any leader.
func (s *Session) LockQueues(c *session.Call) (*remoting.Command, error) {
	command, err := readLockRequest(c.Request)
	if err != nil {
		return nil, err
	}
	result, err := s.Node.Propose(c.Ctx, command)
	if err != nil {
		return nil, err
	}
	var reply body.LockReply
	for i, key := range command.Queues {
		if _, denied := slices.BinarySearch(result.Denied, i); !denied {
			reply.Granted = append(reply.Granted, admin.MessageQueue(key))
		}
	}
	return wire.SuccessWith(reply)
}

// UnlockQueues serves UNLOCK_BATCH_MQ.
func (s *Session) UnlockQueues(c *session.Call) (*remoting.Command, error) {
	command, err := readLockRequest(c.Request)
	if err == nil {
		_, err = s.Node.Propose(c.Ctx, fsm.UnlockQueues(command))
	}
	return wire.Success(), err
}

func readLockRequest(request *remoting.Request) (fsm.LockQueues, error) {
	var locks body.LockRequest
	err := wire.ReadBody(request, &locks)
	err = cmp.Or(err, fsm.CheckGroup("consumerGroup", locks.Group))
	command := fsm.LockQueues{Client: locks.ClientID}
	for _, q := range locks.Queues {
		err = cmp.Or(err, fsm.CheckQueueID("queueId", int64(q.QueueID)), fsm.CheckText("brokerName", q.BrokerName))
		row := fsm.RowKey{Group: locks.Group, Broker: q.BrokerName, Topic: q.Topic}
		command.Queues = append(command.Queues, fsm.QueueKey{RowKey: row, Queue: q.QueueID})
	}
	return command, err
}
