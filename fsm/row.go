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
