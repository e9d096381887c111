package fsm

import "iter"

// Checkpoint returns a frozen State of just what differs between one frozen State and an earlier
// one, or with nil of all: rows of offsets, masters, and their queue ends. It shares the rows, so
// its snapshot can be written without a copy of them.
func (s *State) Checkpoint(earlier *State) *State {
	if earlier == nil {
		earlier = newState()
	}
	changed := newState()
	for r := range s.offsets.changedSince(&earlier.offsets) {
		changed.offsets.rows.Load(r)
	}
	for r := range s.masterEnds().changedSince(earlier.masterEnds()) {
		changed.highest.rows.Load(r)
	}
	for b := range s.Brokers() {
		if before, _ := earlier.Broker(b.Name); before.Master != b.Master {
			changed.brokers.Set(Broker{Name: b.Name, Master: b.Master})
		}
	}
	return changed
}

func (s *State) masterEnds() *offsetTable {
	ends := newOffsetTable()
	for r := range s.replicaEnds.all() {
		key := replicaTopicOf(r.RowKey)
		if b, _ := s.Broker(key.broker); b.Master.Address == key.address {
			ends.rows.Set(&row{RowKey: highestKey(key.broker, key.topic), offsets: r.offsets})
		}
	}
	return &ends
}

// EmptyCheckpoint reports whether a Checkpoint holds nothing.
func (s *State) EmptyCheckpoint() bool {
	return s.offsets.rows.Len()+s.highest.rows.Len()+s.brokers.Len() == 0
}

// CheckpointEnds yields the queue ends in a Checkpoint, as rows without a group.
func (s *State) CheckpointEnds() iter.Seq[Row] {
	return func(yield func(Row) bool) {
		s.highest.all()(func(r row) bool { return yield(Row{RowKey: r.RowKey, Offsets: r.offsets}) })
	}
}
