package fsm

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

const masterAddress = "10.0.0.1:10911"

// attachedToOrders returns a replica that has adopted billing at 50 on two queues of 100.
func attachedToOrders(t *testing.T) *replica {
	t.Helper()
	r := newReplica(t)
	r.register(1, TruncationPoints{})
	r.observe(Observe{
		Topics:  []ConfigChange[TopicConfig]{{Name: "orders", After: new(NewTopicConfig("orders", 2))}},
		Offsets: []Move{{key("billing", "orders", 0), NoOffset, 50}, {key("billing", "orders", 1), NoOffset, 50}},
		Ends:    []QueueEnds{{Address: masterAddress, Topic: "orders", Ends: []int64{100, 100}}},
	})
	return r
}

func (r *replica) known() Broker {
	b, _ := r.View().Broker(broker)
	return b
}

func (r *replica) register(boot int64, points TruncationPoints) {
	r.must(RegisterMaster{Broker: broker, Revision: r.known().Revision, Master: Master{masterAddress, boot}, ClusterID: "c1", Points: points})
}

func (r *replica) observe(o Observe) {
	o.Broker, o.Revision = broker, r.known().Revision
	r.must(o)
}

func (r *replica) deliveries() []Delivery { return slices.Collect(r.View().Deliveries(broker)) }

func (r *replica) newest() Change { return r.change(r.View().meta.LastChange) }

func TestAPollNeverOverwritesWhatChangedWhileItWasMade(t *testing.T) {
	r := attachedToOrders(t)
	stale := Observe{Broker: broker, Revision: r.known().Revision, Offsets: []Move{{key("billing", "orders", 0), 50, 60}}}
	r.store("billing", "orders", 70)
	r.must(stale)
	require.Equal(t, []int64{70, 50}, r.offsets("billing"), "a relayed commit is newer")
	require.True(t, Refused(r.apply(stale).Err(), StalePlan), "a deposed leader's poll")

	r.must(resetTo(nil, 10))
	r.observe(Observe{Offsets: []Move{{key("billing", "orders", 0), 10, 70}}})
	require.Equal(t, []int64{10, 50}, r.offsets("billing"), "the reset has yet to be delivered")
}

func TestOnlyOneLeaderMarksADeliverySent(t *testing.T) {
	r := attachedToOrders(t)
	r.must(resetTo(nil, 10))
	sent := r.deliveries()[0]
	sent.Stage = Sent
	step := AdvanceDeliveries{Steps: []DeliveryStep{{From: Waiting, To: sent}}}
	require.Empty(t, r.must(step).Denied)
	require.Equal(t, []int{0}, r.must(step).Denied)
}

func TestUndoingAnUndeliveredChangeWithdrawsIt(t *testing.T) {
	r := attachedToOrders(t)
	r.must(Undo{ID: r.must(resetTo(nil, 10, 20)).Change})
	require.Empty(t, r.deliveries())

	r.must(Undo{ID: r.must(DeleteTopic{Broker: broker, Name: "orders"}).Change})
	require.Equal(t, []int64{50, 50}, r.offsets("billing"), "the messages are still there")
	require.False(t, slices.ContainsFunc(r.deliveries(), func(d Delivery) bool { return d.Delete }))
}

func TestUndoingADeliveredDeleteStartsTheGroupsAtZero(t *testing.T) {
	r := attachedToOrders(t)
	id := r.must(DeleteTopic{Broker: broker, Name: "orders"}).Change
	done := r.deliveries()[0]
	require.True(t, done.Delete)
	done.Stage = Finished
	r.must(AdvanceDeliveries{Steps: []DeliveryStep{{From: Waiting, To: done}}})
	r.must(Undo{ID: id})
	require.Equal(t, []int64{0, 0}, r.offsets("billing"))
}

func TestOnlyAnExplicitDeleteIsPassedOn(t *testing.T) {
	r := attachedToOrders(t)
	r.must(Undo{ID: r.must(putTopic("payments", 1)).Change})
	r.must(Undo{ID: r.must(PutGroups{Broker: broker, Groups: []GroupConfig{NewGroupConfig("audit")}}).Change})
	r.must(ForgetBroker{Broker: broker})
	require.Empty(t, r.deliveries())
}

func TestATruncationMovesOffsetsBackAndFencesMembersThatMayBeBeyondIt(t *testing.T) {
	r := attachedToOrders(t)
	r.register(2, TruncationPoints{Topics: []TopicPoints{{Topic: "orders", Ends: []int64{40, 60}, Shorter: true}}, Members: map[string][]string{"billing": {"m1"}}})
	require.Equal(t, []int64{40, 50}, r.offsets("billing"))
	require.Equal(t, ChangeClamp, r.newest().Kind)
	require.Equal(t, []int32{0}, r.newest().Rows[0].Queues)
	require.False(t, r.accepts(0, 50, Sender{Client: "m1"}))
	require.False(t, r.accepts(1, 65, Sender{Client: "m1"}), "it had fetched messages that are gone")
}

func TestOffsetsThatOutliveTheirTopicStartAgainWithIt(t *testing.T) {
	r := attachedToOrders(t)
	r.observe(Observe{Topics: []ConfigChange[TopicConfig]{{Name: "orders"}}})
	require.Equal(t, ChangeObserved, r.newest().Kind)
	r.observe(Observe{Topics: []ConfigChange[TopicConfig]{{Name: "orders", After: new(NewTopicConfig("orders", 2))}}})
	require.Equal(t, []int64{0, 0}, r.offsets("billing"))
}

func TestWhateverMayBeOlderThanTheBrokerHoldsIt(t *testing.T) {
	for reason, cause := range map[HoldReason]func(*replica){
		HeldForRestore: func(r *replica) {
			r.must(Load{Kind: ChangeBackup, Tables: EncodeTables(nil, nil, []Row{{key("billing", "orders", 0).RowKey, []int64{5}}})})
		},
		HeldForRecovery: func(r *replica) {
			r.must(RegisterMaster{Broker: broker, Revision: r.known().Revision, Master: r.known().Master, ClusterID: "c2"})
		},
		HeldForOldData: func(r *replica) {
			r.must(ForgetBroker{Broker: broker, KeepRecords: true})
			r.register(1, TruncationPoints{})
		},
	} {
		r := attachedToOrders(t)
		r.must(resetTo(nil, 10))
		require.Empty(t, r.known().Held)
		cause(r)
		require.Equal(t, reason, r.known().Held)
		require.Empty(t, r.deliveries(), reason)
		r.must(ResolveDrift{Kind: ChangeAccept, Release: []string{broker}})
		require.Empty(t, r.known().Held)
	}
}

func TestARepairOnlyRaisesAndStopsAtTheQueuesEnd(t *testing.T) {
	r := attachedToOrders(t)
	r.store("billing", "orders", 50, 120)
	r.must(ResolveDrift{Kind: ChangeRepair, Push: Findings{Offsets: []Move{{key("billing", "orders", 0), 50, 30}, {key("billing", "orders", 1), 120, 30}}}})
	require.Equal(t, []int64{50, 100}, r.offsets("billing"))
	require.Equal(t, []DeliveredQueue{{0, 30, NoOffset, true}, {1, 30, NoOffset, true}}, r.deliveries()[0].Queues)
}
