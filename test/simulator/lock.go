package simulator

import (
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

const lockLifeMillis = 60_000

type lockKey struct {
	group string
	queue body.MessageQueue
}

// queueLock outlives its client's connection.
type queueLock struct {
	clientID    string
	untilMillis int64
}

func (r *Replica) holdsLock(group string) bool {
	for key, held := range r.clients.locks {
		if key.group == group && held.untilMillis >= r.nowMillis() {
			return true
		}
	}
	return false
}

func (r *Replica) lockQueues(x *exchange) *remoting.Command {
	var request body.LockRequest
	if err := fastjson.Unmarshal(x.Body, &request); err != nil {
		return refusal(remoting.SystemError, "%v", err)
	}
	var reply body.LockReply
	for _, queue := range request.Queues {
		key := lockKey{request.Group, queue}
		if held := r.clients.locks[key]; held.clientID == request.ClientID || held.untilMillis < r.nowMillis() {
			r.clients.locks[key] = queueLock{request.ClientID, r.nowMillis() + lockLifeMillis}
			reply.Granted = append(reply.Granted, queue)
		}
	}
	return withBody(reply)
}

func (r *Replica) unlockQueues(x *exchange) *remoting.Command {
	var request body.LockRequest
	if err := fastjson.Unmarshal(x.Body, &request); err != nil {
		return refusal(remoting.SystemError, "%v", err)
	}
	for _, queue := range request.Queues {
		if key := (lockKey{request.Group, queue}); r.clients.locks[key].clientID == request.ClientID {
			delete(r.clients.locks, key)
		}
	}
	return success()
}
