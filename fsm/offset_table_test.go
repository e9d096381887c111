package fsm

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func rowOf(group string, offsets ...int64) row {
	return row{RowKey: RowKey{Group: group, Broker: "b", Topic: "t"}, offsets: offsets}
}

func TestRowsWhoseHashesCollideAreKeptApart(t *testing.T) {
	table, a, b := newOffsetTable(), rowOf("a", 1), rowOf("b", 2)
	table.set(a)
	table.set(b)
	table.shortcuts[table.hash(a.RowKey)] = table.shortcuts[table.hash(b.RowKey)]
	require.Equal(t, a, table.row(a.RowKey))
	clear(table.shortcuts)
	require.Equal(t, b, table.row(b.RowKey))
}

func TestADeletedRowIsFoundOnlyInAnEarlierCopy(t *testing.T) {
	table, a := newOffsetTable(), rowOf("a", 1)
	table.set(a)
	frozen := table.freeze()
	table.delete(a.RowKey)
	require.Empty(t, table.row(a.RowKey).offsets)
	require.Equal(t, a, frozen.row(a.RowKey))
}

func TestChangedOffsetsAreTheRowsThatCameWentOrMoved(t *testing.T) {
	stateOf := func(rows ...row) *State {
		s := newState()
		for _, r := range rows {
			s.offsets.set(r)
		}
		return s.freeze()
	}
	earlier := stateOf(rowOf("a", 1), rowOf("c", 3), rowOf("d", 4), rowOf("f", 6))
	later := stateOf(rowOf("b", 2), rowOf("c", 3), rowOf("d", 5), rowOf("e", 5))
	var want []Row
	for _, r := range []row{rowOf("a"), rowOf("b", 2), rowOf("d", 5), rowOf("e", 5), rowOf("f")} {
		want = append(want, Row{r.RowKey, r.offsets})
	}
	require.Equal(t, want, allRows(later.Checkpoint(earlier)))
	require.Len(t, allRows(earlier.Checkpoint(later)), len(want))
	require.True(t, later.Checkpoint(later).EmptyCheckpoint())

	var written bytes.Buffer
	require.NoError(t, later.Checkpoint(earlier).WriteSnapshot(&written))
	require.Equal(t, EncodeTables(nil, nil, want), written.Bytes())
}

func TestRowsOfAChangeShareListsButNotWhatIsAddedLater(t *testing.T) {
	var change Change
	s, a, b := newState(), rowOf("a", 1, 2, 3), rowOf("b", 4, 5, 6)
	change.replaceRow(s, a.RowKey, a.offsets, false)
	change.replaceRow(s, b.RowKey, b.offsets, false)
	require.Same(t, &change.Rows[0].Before[0], &change.Rows[1].Before[0])
	change.Rows[0].add(7, 70, 71)
	change.Rows[1].add(8, 80, 81)
	require.Equal(t, RowChange{a.RowKey, []int32{0, 1, 2, 7}, []int64{NoOffset, NoOffset, NoOffset, 70}, []int64{1, 2, 3, 71}}, change.Rows[0])
}

func TestALookAtWhatExpiresCopiesNoOffsets(t *testing.T) {
	m, reset := New(), Reset{RowKey: rowOf("a").RowKey, Epoch: 1}
	m.state.resets.Set(reset)
	generation := m.state.offsets.generation
	view := m.Expiring()
	m.state.liftReset(reset.RowKey)
	require.Equal(t, reset, view.Reset(reset.RowKey))
	require.Equal(t, generation, m.state.offsets.generation)
}
