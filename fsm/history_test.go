package fsm

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARequestIDAppliesOnceWhicheverNodeRepeatsIt(t *testing.T) {
	r := withOrders(t)
	r.store("billing", "orders", 100)
	shift := resetTo(nil, -10)
	shift.Relative, shift.Options.RequestID = true, "once"
	first := r.must(shift)
	again := r.applyStamped(Stamp{Node: "n3", Sequence: 1}, shift).Results[0]
	require.Equal(t, Result{Change: first.Change, Repeated: true}, again)
	require.Equal(t, []int64{90}, r.offsets("billing"))
}

func TestAPlanIsRefusedOnceEitherSideOfItHasMoved(t *testing.T) {
	for _, moved := range []string{"billing", "audit", "unrelated"} {
		r := withOrders(t)
		r.store("billing", "orders", 40)
		r.store("audit", "orders", 7)
		clone := CloneOffsets{Source: "billing", Target: "audit"}
		plan, _ := r.View().Preview(clone)
		clone.Options.Plan = r.View().PlanID(plan)
		r.store(moved, "orders", 41)
		before := r.offsets("audit")

		if err := r.apply(clone).Err(); moved == "unrelated" {
			require.NoError(t, err)
		} else {
			require.True(t, Refused(err, StalePlan), moved)
			require.Equal(t, before, r.offsets("audit"))
		}
	}
}

func TestARewindIsRecordedWithItsClientAndEvictsNoAdminChange(t *testing.T) {
	r := withOrders(t)
	r.store("billing", "orders", 5000)
	for offset := range int64(maxRewinds + 10) {
		require.True(t, r.accepts(0, 4999-offset, Sender{Client: "c@1"}))
	}
	history := slices.Collect(r.View().History())
	require.Len(t, history, maxRewinds+1)
	require.Equal(t, Audit{UnixMillis: r.now, Actor: "c@1"}, history[0].Audit)
	require.Equal(t, []Move{{key("billing", "orders", 0), 3991, 3990}}, slices.Collect(history[0].Moves()))
	require.Equal(t, ChangeTopics, history[maxRewinds].Kind)
	_, gone := r.View().Change(2)
	require.ErrorContains(t, gone, "left the history")
}

func TestTheHistoryKeepsItsNewestChanges(t *testing.T) {
	r := newReplica(t)
	var puts []Command
	for i := range maxChanges + 1 {
		puts = append(puts, PutSetting{Setting: Setting{Namespace: "n", Key: "k", Value: fmt.Sprint(i)}})
	}
	r.applyAll(puts...)
	history := slices.Collect(r.View().History())
	require.Len(t, history, maxChanges)
	require.EqualValues(t, 2, history[maxChanges-1].ID)

	l := newLedger()
	l.put(Change{ID: 1})
	l.put(Change{ID: 2, Topics: make([]ConfigChange[TopicConfig], 10)})
	l.trim(maxChanges, 1000)
	require.Equal(t, 1, l.Len(), "a change over the bound in bytes stays, alone")
}

func TestAToolsRunOfCommitsIsOneChange(t *testing.T) {
	r := withOrders(t)
	r.store("billing", "orders", 5)
	tool := Sender{Tool: true, Address: "10.0.0.1:5000"}
	r.accepts(1, 21, tool)
	early := r.View()
	r.accepts(0, 20, tool)
	r.accepts(1, 22, tool)
	r.now += toolPauseMillis + 1
	r.accepts(2, 23, tool)

	run := r.change(2)
	require.Equal(t, []Move{{key("billing", "orders", 0), 5, 20}, {key("billing", "orders", 1), NoOffset, 22}}, slices.Collect(run.Moves()))
	require.Equal(t, ChangeToolCommit, r.change(3).Kind, "a pause starts another")
	frozen, _ := early.Change(2)
	require.Equal(t, []int64{21}, frozen.Rows[0].After)
	r.must(Undo{ID: 2})
	require.Equal(t, []int64{5, NoOffset, 23}, r.offsets("billing"))
}

func TestOverlapsNamesOnlyLaterChangesToTheSameThings(t *testing.T) {
	r := withOrders(t)
	r.must(resetTo(nil, 1))
	done := r.must(resetTo(nil, 2)).Change
	r.must(ResetOffsets{Offsets: []QueueOffset{{key("billing", "orders", 1), 3}}})
	r.must(CloneOffsets{Source: "billing", Target: "audit"})
	later := r.must(resetTo(nil, 4)).Change
	resized := r.must(putTopic("orders", 8)).Change
	require.Equal(t, []uint64{later}, r.View().Overlaps(r.change(done)))
	require.Equal(t, []uint64{resized}, r.View().Overlaps(r.change(1)))
}

func TestABackupBringsItsHistoryOnlyToAClusterThatHasNone(t *testing.T) {
	source := withOrders(t)
	reset := source.must(resetTo(nil, 9)).Change
	load := Load{Kind: ChangeBackup, Tables: snapshotOf(t, source.View())}

	fresh := newReplica(t)
	require.Equal(t, reset+1, fresh.must(load).Change)
	require.Equal(t, source.change(reset), fresh.change(reset))

	used := newReplica(t)
	used.must(putTopic("other", 1))
	require.EqualValues(t, 2, used.must(load).Change)
	require.Equal(t, "other", used.change(1).Topics[0].Name)
	require.Equal(t, slices.Collect(source.View().Topics()), slices.Collect(used.View().Topics()))
}
