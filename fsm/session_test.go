package fsm

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARepeatedEntryReturnsItsFirstResultAndChangesNothing(t *testing.T) {
	r := withOrders(t)
	r.store("billing", "orders", 40)
	stamp, clone := Stamp{Node: "n2", Boot: 5, Sequence: 1}, CloneOffsets{Source: "billing", Target: "audit"}
	first := r.applyStamped(stamp, clone)
	r.store("audit", "orders", 55)

	restored := newReplica(t)
	require.NoError(t, restored.Restore(bytes.NewReader(snapshotOf(t, r.View()))))
	restored.index = r.index
	for _, r := range []*replica{r, restored} {
		require.Equal(t, first, r.applyStamped(stamp, clone))
		require.Equal(t, []int64{55}, r.offsets("audit"))
	}
}

func TestAnEntryOvertakenByALaterOneIsNeverApplied(t *testing.T) {
	latest := Stamp{Node: "n2", Boot: 5, Sequence: 9}
	for _, late := range []Stamp{{Node: "n2", Boot: 5, Sequence: 8}, {Node: "n2", Boot: 4, Sequence: 100}} {
		r := newReplica(t)
		r.applyStamped(latest, Commits{{QueueKey: key("billing", "orders", 0), Offset: 2}})
		outcome := r.applyStamped(late, Commits{{QueueKey: key("billing", "orders", 0), Offset: 1}})
		require.Equal(t, Outcome{Superseded: &latest}, outcome)
		require.Equal(t, []int64{2}, r.offsets("billing"))
	}
}

func manyTopics(t *testing.T) [][]Command {
	t.Helper()
	put := PutTopics{Broker: broker}
	for i := range 100 {
		put.Topics = append(put.Topics, NewTopicConfig(fmt.Sprint("t", i), 1))
	}
	entries, err := Split([]Command{put}, 4000)
	require.NoError(t, err)
	require.Greater(t, len(entries), 2)
	return entries
}

func TestAStagedChangeTakesEffectWithItsLastEntryEvenAcrossASnapshot(t *testing.T) {
	r, entries := newReplica(t), manyTopics(t)
	for _, entry := range entries[:len(entries)-1] {
		require.Empty(t, r.applyAll(entry...))
		require.Zero(t, r.View().topics.Len())
		r.applyStamped(Stamp{Node: "n2", Sequence: r.index}, Commits{})
		require.NoError(t, r.Restore(bytes.NewReader(snapshotOf(t, r.View()))))
	}
	require.Equal(t, []Result{{Change: 1}}, r.applyAll(entries[len(entries)-1]...))
	require.Equal(t, 100, r.View().topics.Len())
}

func TestAnInterruptedStagedChangeIsDiscarded(t *testing.T) {
	r, entries := newReplica(t), manyTopics(t)
	r.applyAll(entries[0]...)
	r.store("billing", "orders", 1)
	for _, entry := range entries[1:] {
		require.True(t, Refused(r.applyAll(entry...)[0].Err(), BrokenStaging))
	}
	require.Zero(t, r.View().topics.Len())
}

func TestAChangeThatIsReadAheadHasTheSameEffectAsOnAReplicaRestoredMeanwhile(t *testing.T) {
	ahead, restored := newReplica(t), newReplica(t)
	require.Equal(t, manyTopics(t), new(State).EnactingApart(manyTopics(t)), "an older member would refuse an empty chunk")
	ahead.must(RaiseLevel{Level: Level})
	restored.must(RaiseLevel{Level: Level})
	entries := ahead.View().EnactingApart(manyTopics(t))
	require.True(t, OnlyEnacts(entries[len(entries)-1]))
	for _, entry := range entries[:len(entries)-1] {
		require.Empty(t, ahead.applyAll(entry...))
		restored.applyAll(entry...)
	}
	require.Len(t, ahead.ahead, 1)
	clear(restored.ahead)
	require.NoError(t, restored.Restore(bytes.NewReader(snapshotOf(t, ahead.View()))))
	require.Zero(t, ahead.View().topics.Len())

	for _, r := range []*replica{ahead, restored} {
		require.Equal(t, []Result{{Change: 1}}, r.applyAll(entries[len(entries)-1]...))
		require.Empty(t, r.ahead)
	}
	require.Equal(t, 100, ahead.View().topics.Len())
	require.Equal(t, ahead.View().Hash(), restored.View().Hash())
}
