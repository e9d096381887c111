package auth

import (
	"cmp"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// MayPop needs SUB on the group and the topic. A POP retry topic counts as the one that it retries.
func MayPop(a *Account, request *remoting.Command) error {
	return a.checkPop(request.Fields.Get("consumerGroup"), request.Fields.Get("topic"))
}

func (a *Account) checkPop(group, topic string) error {
	retried, _ := fsm.POPRetriedTopic(group, topic)
	return cmp.Or(a.CheckGroup(group), a.CheckTopic(cmp.Or(retried, topic), Sub))
}

// MayAckBatch is MayPop for each part of the body.
func MayAckBatch(a *Account, request *remoting.Command) error {
	batch, err := readBody[body.BatchAcks](request)
	for _, ack := range batch.Acks {
		err = cmp.Or(err, a.checkPop(ack.Group, ack.Topic))
	}
	return err
}

// MayBeAssigned is MayPop for the group and the topic in the body.
func MayBeAssigned(a *Account, request *remoting.Command) error {
	query, err := readBody[body.AssignmentQuery](request)
	return cmp.Or(err, a.checkPop(query.Group, query.Topic))
}

// MaySubscribeLite is MayPop for the parent topic of each subscription in the body.
func MaySubscribeLite(a *Account, request *remoting.Command) error {
	control, err := readBody[body.LiteSubscriptions](request)
	for _, s := range control.Subscriptions {
		err = cmp.Or(err, a.checkPop(s.Group, s.Topic))
	}
	return err
}
