package admin

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
)

func TestAResetForDirectMembersDoesNotMoveARelayedOneAgain(t *testing.T) {
	const sent, position = 10, 40
	machine, key, index := fsm.New(), queueKey("broker-b", "billing", "orders", 0), uint64(0)
	apply := func(command fsm.Command) {
		index++
		outcome, err := machine.Apply(index, fsm.Entry{Stamp: fsm.Stamp{Node: "n1", Sequence: index}, Commands: []fsm.Command{command}}.Encode())
		require.NoError(t, err)
		require.NoError(t, outcome.Results[0].Err())
	}
	apply(fsm.PutTopics{Broker: key.Broker, Topics: []fsm.TopicConfig{fsm.NewTopicConfig(key.Topic, 1)}})
	apply(fsm.RegisterMaster{Broker: key.Broker, Master: fsm.Master{Address: "h:1"}})
	apply(fsm.ResetOffsets{Offsets: []fsm.QueueOffset{{QueueKey: key, Offset: sent}}})
	d, _ := machine.View().Delivery(key.Subject())
	d.Stage, d.Online, d.Queues = fsm.Delivered, true, []fsm.DeliveredQueue{{From: 50, Sent: sent}}
	apply(fsm.AdvanceDeliveries{Steps: []fsm.DeliveryStep{{From: fsm.Waiting, To: d}}})

	for name, c := range map[string]struct{ start, next, want int64 }{
		"Gantry's reset":                       {0, sent, position},
		"Gantry's reset, to an expired offset": {30, 30, position},
		"somebody else's reset":                {0, 30, 30},
		"the consumer's own offset expired":    {45, 45, 45},
	} {
		reply := queueView{end: 50}.pullReply(remoting.PullOffsetMoved, c.next)
		setField(reply, "minOffset", c.start)
		vetMove(machine.View(), pullRequest{key: key, offset: position}, reply)
		require.Equal(t, c.want, numberIn(reply, "nextBeginOffset"), name)
	}
}
