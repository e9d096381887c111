package fsm

import (
	"testing"

	"github.com/stretchr/testify/require"
)

var firstQueue = key("", "orders", 0).OnBroker()

func anchoredOrders(t *testing.T) *replica {
	t.Helper()
	r := attachedToOrders(t)
	r.must(RaiseLevel{Level: LineageLevel})
	r.poll(100)
	return r
}

func (r *replica) poll(end int64) {
	r.observe(Observe{Ends: []QueueEnds{{masterAddress, "orders", []int64{end, 100}, []int64{r.now + end, r.now}}}})
}

func truncatedAt(point int64) TruncationPoints {
	return TruncationPoints{Topics: []TopicPoints{{Topic: "orders", Ends: []int64{point, 100}}}}
}

func TestAnchorsStayFewAndAreClosestNearTheEnd(t *testing.T) {
	r := anchoredOrders(t)
	for end := int64(110); end <= 10000; end += 10 {
		r.poll(end)
	}
	anchors := r.View().Lineage(firstQueue).Anchors
	require.Len(t, anchors, maxAnchors)
	require.EqualValues(t, 100, anchors[0].Offset)
	require.EqualValues(t, 10000, anchors[maxAnchors-1].Offset)
	require.GreaterOrEqual(t, anchors[maxAnchors-2].Offset, int64(9950))
}

func TestAnUndoStopsAtATruncationThatCameAfterItsChange(t *testing.T) {
	r := anchoredOrders(t)
	before := r.must(resetTo(nil, 10, 10)).Change
	r.register(2, truncatedAt(30))
	r.must(Undo{ID: before})
	require.Equal(t, []int64{30, 50}, r.offsets("billing"))

	r.store("billing", "orders", 60)
	r.must(Undo{ID: r.must(resetTo(nil, 10)).Change})
	require.Equal(t, []int64{60, 50}, r.offsets("billing"), "that offset counts the new messages")
}

func TestAnOffsetOfUnknownAgeIsTrustedOnlyOutsideWhatWasLost(t *testing.T) {
	r := anchoredOrders(t)
	r.register(2, truncatedAt(80))
	r.poll(130)
	r.register(3, truncatedAt(120))
	r.must(PassTruncations{Queue: firstQueue, Consumer: "moved", Index: r.index})
	for offset, want := range map[int64]int64{80: 80, 81: 80, 100: 80, 101: 101, 125: 120, 131: 131} {
		require.Equal(t, want, r.View().Lineage(firstQueue).Trusted(offset, "other"), offset)
		require.Equal(t, offset, r.View().Lineage(firstQueue).Trusted(offset, "moved"), offset)
	}
}

func TestWithoutEveryNodesWordOnlyAnchorsVouchForAnOffsetOfUnknownAge(t *testing.T) {
	r := anchoredOrders(t)
	doubted := truncatedAt(160)
	doubted.Doubt = UnseenReach
	r.register(2, doubted)
	r.register(3, truncatedAt(140))
	for offset, want := range map[int64]int64{99: 99, 100: 100, 120: 100, 170: 100} {
		require.Equal(t, want, r.View().Lineage(firstQueue).Trusted(offset, "cache"), offset)
	}
}

func TestNoTruncationIsForgottenThoughFewAreKept(t *testing.T) {
	r := anchoredOrders(t)
	first := Moment{Index: r.index}
	for boot := range int64(2 * maxTruncations) {
		r.poll(200 + 100*boot)
		r.register(2+boot, truncatedAt(150+100*boot))
	}
	require.Len(t, r.View().Lineage(firstQueue).Truncations, maxTruncations)
	require.EqualValues(t, 150, r.View().Lineage(firstQueue).Trusted(160, ""))
	require.EqualValues(t, 150, r.View().Surviving(first)(key("billing", "orders", 0), 200))
}

func TestACommitThatWasOnItsWayDuringAFailoverIsFenced(t *testing.T) {
	r := anchoredOrders(t)
	late := Commit{QueueKey: key("billing", "orders", 0), Offset: 100, Basis: r.index}
	r.register(2, truncatedAt(80))
	require.Equal(t, []int{0}, r.must(Commits{late}).Denied)
	late.Basis = r.index
	require.Empty(t, r.must(Commits{late}).Denied)
}

func TestWhatACommitGotIsKeptUntilAPollOrATruncationCoversIt(t *testing.T) {
	r := anchoredOrders(t)
	commit := func(offset int64, basis uint64) Anchor {
		r.must(Commits{{QueueKey: key("billing", "orders", 0), Offset: offset, Basis: basis, Got: Anchor{Offset: offset, StoreMillis: r.now + offset}}})
		return r.View().Lineage(firstQueue).Got
	}
	before := r.index
	require.Zero(t, commit(90, before), "a poll has covered it")
	require.EqualValues(t, 120, commit(120, before).Offset)
	require.EqualValues(t, 120, commit(110, before).Offset)
	r.poll(120)
	require.Zero(t, r.View().Lineage(firstQueue).Got)
	require.EqualValues(t, 130, commit(130, before).Offset)
	r.register(2, truncatedAt(125))
	require.Zero(t, r.View().Lineage(firstQueue).Got)
	require.Zero(t, commit(130, before), "it was on its way")
}

func TestAnAdvanceThatWasOvertakenLowersNothing(t *testing.T) {
	r, k := anchoredOrders(t), key("billing", "orders", 0)
	r.must(Commits{{QueueKey: k, Offset: 200}, {QueueKey: k, Offset: 110, Advance: true}})
	require.EqualValues(t, 200, r.View().Offset(k))
	r.must(Commits{{QueueKey: k, Offset: 210, Advance: true}})
	require.EqualValues(t, 210, r.View().Offset(k))
	r.must(Commits{{QueueKey: k, Offset: 110}})
	require.EqualValues(t, 110, r.View().Offset(k))
}

func TestDoubtsNeverCrowdOutAKnownTruncation(t *testing.T) {
	r := anchoredOrders(t)
	r.register(2, truncatedAt(80))
	for boot := range int64(2 * maxTruncations) {
		r.poll(200 + 100*boot)
		doubted := truncatedAt(200 + 100*boot)
		doubted.Doubt = 10
		r.register(3+boot, doubted)
	}
	for offset, want := range map[int64]int64{100: 80, 150: 150, 205: 205, 905: 900, 911: 911} {
		require.Equal(t, want, r.View().Lineage(firstQueue).Trusted(offset, ""), offset)
	}
}

func TestAChangeToOneQueueKeepsTheRowsEarlierDeliveryInMind(t *testing.T) {
	r := anchoredOrders(t)
	r.must(resetTo(nil, 20, 30))
	done := r.deliveries()[0]
	done.Stage, done.Queues = Delivered, []DeliveredQueue{{ID: 0, From: 50, Sent: 20}, {ID: 1, From: 50, Sent: 30}}
	r.must(AdvanceDeliveries{Steps: []DeliveryStep{{From: Waiting, To: done}}})
	r.must(resetTo(nil, 10))
	require.Equal(t, []DeliveredQueue{{ID: 0, From: 20, Sent: NoOffset}, {ID: 1, From: 50, Sent: 30, RaiseOnly: true}}, r.deliveries()[0].Queues)
}
