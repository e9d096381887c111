package fsm

import "iter"

// Row is one group's offsets on one topic, by queue id. With none, it stands for
// a row that is absent.
type Row struct {
	RowKey
	Offsets []int64
}

// At returns a queue's offset, or NoOffset.
func (r Row) At(queue int32) int64 { return row{offsets: r.Offsets}.at(queue) }

// Row returns a row of a frozen State. Its offsets must not be changed.
func (s *State) Row(key RowKey) Row { return Row{RowKey: key, Offsets: s.offsets.row(key).offsets} }

// RowsOn yields, by group and then topic, the rows of a frozen State on one broker name.
// Their offsets must not be changed.
func (s *State) RowsOn(broker string) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		s.offsets.all()(func(r row) bool { return r.Broker != broker || yield(Row{RowKey: r.RowKey, Offsets: r.offsets}) })
	}
}

// RowCount returns how many rows of offsets there are.
func (s *State) RowCount() int { return s.offsets.rows.Len() }

// OffsetsChangedSince returns a frozen State of just the rows in which one frozen State
// differs from an earlier one, or with nil of all. It shares the rows, so its snapshot can
// be written without a copy of them.
func (s *State) OffsetsChangedSince(earlier *State) *State {
	if earlier == nil {
		earlier = newState()
	}
	changed := newState()
	for r := range s.offsets.changedSince(&earlier.offsets) {
		changed.offsets.rows.Load(r)
	}
	return changed
}
