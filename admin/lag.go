package admin

import (
	"iter"
	"slices"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
)

// progressOn yields a row's offsets beside their queues' ends, where those have been read.
// A standalone broker has no messages, and so no ends.
func progressOn(state *fsm.State, row fsm.RowKey) iter.Seq[api.Progress] {
	return func(yield func(api.Progress) bool) {
		ends := state.KnownEnds(row.Broker, row.Topic)
		for o := range state.Offsets(row) {
			if ends.At(o.Queue) == fsm.NoOffset {
				continue
			}
			// A relayed commit may be newer than the last poll of the end.
			end := max(ends.At(o.Queue), o.Offset)
			if !yield(api.Progress{QueueOffset: api.QueueOffset{Queue: queueOf(o.QueueKey), Offset: o.Offset}, End: end, Lag: end - o.Offset}) {
				return
			}
		}
	}
}

// progressOf returns a group's queues as they were last read. It gives no total lag if one
// of them is out of date, as Figures gives none.
func progressOf(state *fsm.State, group string, brokers map[string]BrokerHealth) (progress []api.Progress, total *int64) {
	for _, row := range state.Rows(group) {
		progress = slices.AppendSeq(progress, progressOn(state, row))
	}
	if len(progress) == 0 {
		return nil, nil
	}
	total = new(int64)
	for _, p := range progress {
		if !brokers[p.Broker].lagIsKnown() {
			return progress, nil
		}
		*total += p.Lag
	}
	return progress, total
}
