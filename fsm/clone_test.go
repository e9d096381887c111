package fsm

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCloneReplacesTheTargetWithAnIndependentCopy(t *testing.T) {
	r := withOrders(t)
	r.store("billing", "orders", 0, NoOffset, math.MaxInt64)
	r.store("audit", "orders", 5, 6, 7, 8)
	r.must(CloneOffsets{Source: "billing", Target: "audit"})
	require.Equal(t, []int64{0, NoOffset, math.MaxInt64}, r.offsets("audit"))

	r.store("billing", "orders", 1)
	r.store("audit", "orders", NoOffset, 2)
	require.Equal(t, []int64{1, NoOffset, math.MaxInt64}, r.offsets("billing"))
	require.Equal(t, []int64{0, 2, math.MaxInt64}, r.offsets("audit"))
}

func TestCloneCoversEveryBrokerNameAndSaysWhatItSkipped(t *testing.T) {
	r := withOrders(t)
	r.must(PutTopics{Broker: "broker-b", Topics: []TopicConfig{NewTopicConfig("orders", 1)}})
	r.must(putTopic("refunds", 1))
	r.must(EnsureGroup{Broker: broker, Name: "billing"})
	for _, topic := range []string{"orders", "refunds", "unconfigured", "%RETRY%billing"} {
		r.store("billing", topic, 3)
	}
	onB := QueueKey{RowKey: RowKey{Group: "billing", Broker: "broker-b", Topic: "orders"}}
	r.must(Commits{{QueueKey: onB, Offset: 9}})

	result := r.must(CloneOffsets{Source: "billing", Target: "audit", Subscribed: []string{"orders"}})
	require.Equal(t, []SkippedTopic{
		{broker, "%RETRY%billing", SkipRetryTopic}, {broker, "refunds", SkipNotSubscribed}, {broker, "unconfigured", SkipNoConfig},
	}, result.Skipped)
	require.Equal(t, []RowKey{{"audit", broker, "orders"}, {"audit", "broker-b", "orders"}}, r.View().Rows("audit"))
	onB.Group = "audit"
	require.EqualValues(t, 9, r.View().Offset(onB))
}

func TestACloneOfNothingSaysWhyAndLeavesNoRecord(t *testing.T) {
	r := withOrders(t)
	r.store("billing", "unconfigured", 3)
	for why, clone := range map[string]CloneOffsets{
		"group nobody has no offsets":                    {Source: "nobody", Target: "audit"},
		"group billing has no offsets on topic orders":   {Source: "billing", Target: "audit", Topic: "orders"},
		"skipped unconfigured (the topic has no config)": {Source: "billing", Target: "audit"},
	} {
		err := r.apply(clone).Err()
		require.True(t, Refused(err, NothingToClone))
		require.ErrorContains(t, err, why)
	}
	require.Equal(t, 1, r.View().changes.Len())
}

func TestAResetIsAllOrNothing(t *testing.T) {
	r := withOrders(t)
	r.store("billing", "orders", 9)
	require.True(t, Refused(r.apply(resetTo(nil, 1, 1, 1, 1, 1)).Err(), NoSuchQueue))
	require.Equal(t, []int64{9}, r.offsets("billing"))
}

func TestAShiftStopsAtBothEndsAndLeavesQueuesWithoutAnOffset(t *testing.T) {
	r := withOrders(t)
	r.store("billing", "orders", 5, NoOffset, 50, math.MaxInt64-1)
	shift := resetTo(nil, -10, -10, -10, 10)
	shift.Relative = true
	r.must(shift)
	require.Equal(t, []int64{0, NoOffset, 40, math.MaxInt64}, r.offsets("billing"))
}
