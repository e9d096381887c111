package fsm

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheReshapesOfLevel3StillMeanTheSame(t *testing.T) {
	orders := func(read, write int32, writable bool) *TopicConfig {
		config := NewTopicConfig("orders", read).WithWrites(writable)
		config.WriteQueues = write
		return &config
	}
	change := func(before, after *TopicConfig) []ConfigChange[TopicConfig] {
		return []ConfigChange[TopicConfig]{{Scope: broker, Name: "orders", Before: before, After: after}}
	}
	forbidden := []ConfigChange[string]{{Scope: BrokerNamespace, Name: "forbidden:orders@billing:" + broker, Before: new(Forbidden)}}
	stored, kinds := openGolden(t, "level3-reshapes", []Command{
		RaiseLevel{Level: JobLevel},
		RegisterMaster{Broker: broker, Master: Master{masterAddress, 1}, ClusterID: "k"},
		Configure{
			Kind: ChangeAddBroker, Topics: change(nil, orders(4, 4, true)), Groups: []ConfigChange[GroupConfig]{{Scope: broker, Name: "billing", After: new(NewGroupConfig("billing"))}},
			Reshape: &Reshape{Kind: ChangeAddBroker, Broker: broker, Left: 2, Most: 2},
		},
		AdvanceReshape{ID: 1, End: Done},
		Configure{Kind: ChangeTopics, Options: ChangeOptions{QuietMillis: 7}, Topics: change(orders(4, 4, true), orders(2, 2, true))},
		AdvanceReshape{ID: 2, Problem: "p", Left: 3, Drained: []Shrink{{broker, "orders", 2}}},
		Configure{
			Kind: ChangeDrainBroker, Topics: change(orders(2, 2, true), orders(2, 2, false)),
			Reshape: &Reshape{Kind: ChangeDrainBroker, Broker: broker, Closed: []string{"orders"}, LeaveDeadLetters: true},
		},
		AdvanceReshape{ID: 4, End: Cancelled},
		DeleteGroup{Broker: broker, Name: "billing", Settings: forbidden},
		Undo{ID: 6, Deletes: true},
	})
	require.True(t, kinds[kindConfigure] && kinds[kindAdvanceReshape])
	topic, _ := stored.Topic(broker, "orders")
	require.Equal(t, *orders(2, 2, true), topic.TopicConfig)
	value, _ := stored.Setting(BrokerNamespace, forbidden[0].Name)
	require.Equal(t, Forbidden, value)
}

func TestUndoingAGroupsCreationKeepsTheOffsetsThatItHadBefore(t *testing.T) {
	r := withOrders(t)
	r.must(RaiseLevel{JobLevel})
	r.store("billing", "orders", 1, 2)
	for group, left := range map[string]int{"billing": 1, "audit": 0} {
		id := r.must(PutGroups{Broker: broker, Groups: []GroupConfig{NewGroupConfig(group)}}).Change
		r.store(group, "orders", 3, 4)
		r.must(Undo{ID: id, Deletes: true})
		require.Len(t, r.View().Rows(group), left, group)
		require.False(t, r.View().IsConfigured(group))
	}
}
