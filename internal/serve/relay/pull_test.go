package relay

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/fence"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
)

func TestAResetForDirectMembersDoesNotMoveARelayedOneAgain(t *testing.T) {
	const sent, position = 10, 40
	machine, key, index := fsm.New(), fsm.NewQueueKey("broker-b", "billing", "orders", 0), uint64(0)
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
		reply := session.PullReply(remoting.PullOffsetMoved, c.next, 50)
		wire.SetField(reply, "minOffset", c.start)
		vetMove(machine.View(), session.Pull{Pull: fence.Pull{Key: key, Offset: position}}, reply)
		require.Equal(t, c.want, wire.NumberIn(reply, "nextBeginOffset"), name)
	}
}
