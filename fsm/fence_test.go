package fsm

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// afterReset moves billing from 50 to 10 on two queues while a and b are online.
func afterReset(t *testing.T) (r *replica, epoch uint64) {
	t.Helper()
	r = withOrders(t)
	r.store("billing", "orders", 50, 50, 50)
	r.must(resetTo([]string{"b", "a"}, 10, 10))
	return r, r.index
}

func TestAMemberIsFencedOnEachQueueUntilItHasPassed(t *testing.T) {
	r, epoch := afterReset(t)
	require.False(t, r.accepts(0, 50, Sender{Client: "a"}))
	require.False(t, r.accepts(0, 50, Sender{Client: "a", Passed: epoch - 1}), "passing an older fence proves nothing")
	require.True(t, r.accepts(2, 51, Sender{Client: "a"}), "queue 2 was not reset")
	require.True(t, r.accepts(0, 11, Sender{Client: "a", Passed: epoch}))
	require.True(t, r.accepts(0, 12, Sender{Client: "a"}), "the pass outlives the connection")
	require.False(t, r.accepts(1, 50, Sender{Client: "a"}))
	require.False(t, r.accepts(0, 50, Sender{Client: "b"}))
	require.Equal(t, []int64{12, 10, 51}, r.offsets("billing"))
}

func TestAProvisionalPassIsReportedButLetsNoCommitThrough(t *testing.T) {
	r, epoch := afterReset(t)
	r.accepts(0, NoOffset, Sender{Client: "a", Passed: epoch, Provisional: true})
	require.Equal(t, []string{"a"}, r.View().Reset(key("billing", "orders", 0).RowKey).Moved)
	require.False(t, r.accepts(0, 50, Sender{Client: "a"}))
}

func TestAConnectionWithoutAHeartbeatIsFencedOnlyWhileAMemberIsAwaited(t *testing.T) {
	r, epoch := afterReset(t)
	require.False(t, r.accepts(0, 50, Sender{}))
	require.True(t, r.accepts(0, 20, Sender{Tool: true}))
	r.accepts(0, NoOffset, Sender{Client: "a", Passed: epoch})
	require.False(t, r.accepts(0, 50, Sender{}), "it may be b")
	r.accepts(1, NoOffset, Sender{Client: "b", Passed: epoch})
	require.True(t, r.accepts(0, 21, Sender{}))
}

func TestAResetOfAnOfflineGroupFencesOnlyAMemberThatHasNotReadIt(t *testing.T) {
	r := withOrders(t)
	r.must(resetTo(nil, 10))
	require.False(t, r.accepts(0, 50, Sender{Client: "joined-meanwhile"}))
	require.True(t, r.accepts(0, 11, Sender{}))
}

func TestAgeingFreesStrangersFirstAndSparesALaterReset(t *testing.T) {
	r, epoch := afterReset(t)
	aged := []ResetEpoch{{RowKey: key("billing", "orders", 0).RowKey, Epoch: epoch}}
	r.must(AgeResets{Close: aged})
	require.True(t, r.accepts(0, 11, Sender{}))
	require.True(t, r.accepts(0, 12, Sender{Client: "newcomer"}))
	require.False(t, r.accepts(0, 50, Sender{Client: "a"}))

	r.must(resetTo([]string{"a"}, 5))
	later := r.index
	r.must(AgeResets{Lift: aged})
	require.False(t, r.accepts(0, 50, Sender{Client: "a"}))

	aged[0].Epoch = later
	r.must(AgeResets{Lift: aged})
	require.True(t, r.accepts(0, 50, Sender{Client: "a"}))
	require.Zero(t, r.View().fences.Len())
}

func TestALockHasOneHolderAndOutlivesTheExpiryOfAnEarlierRevision(t *testing.T) {
	r := newReplica(t)
	q0, q1 := key("billing", "orders", 0), key("billing", "orders", 1)
	r.must(LockQueues{Client: "a", Queues: []QueueKey{q0}})
	seen := Lease{QueueKey: q0, Client: "a", Revision: r.index}
	require.Equal(t, []int{0}, r.must(LockQueues{Client: "b", Queues: []QueueKey{q0, q1}}).Denied)

	r.must(LockQueues{Client: "a", Queues: []QueueKey{q0}})
	renewed := Lease{QueueKey: q0, Client: "a", Revision: r.index}
	r.must(ExpireLocks{Leases: []Lease{seen}})
	r.must(UnlockQueues{Client: "b", Queues: []QueueKey{q0, q1}})
	require.Equal(t, []string{"a", ""}, []string{r.View().LockHolder(q0), r.View().LockHolder(q1)})

	r.must(ExpireLocks{Leases: []Lease{renewed}})
	require.Empty(t, r.View().LockHolder(q0))
}
