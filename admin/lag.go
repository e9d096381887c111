package admin

import (
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/api"
)

// progressOf returns a group's offsets beside their queues' ends, where those are known, and
// the sum of the lags. A standalone broker has no messages, and so no lag.
func progressOf(state *fsm.State, group string) (progress []api.Progress, total *int64) {
	for _, row := range state.Rows(group) {
		ends := state.KnownEnds(row.Broker, row.Topic)
		for o := range state.Offsets(row) {
			if ends.At(o.Queue) == fsm.NoOffset {
				continue
			}
			// A relayed commit may be newer than the last look at the end.
			end := max(ends.At(o.Queue), o.Offset)
			progress = append(progress, api.Progress{QueueOffset: api.QueueOffset{Queue: queueOf(o.QueueKey), Offset: o.Offset}, End: end, Lag: end - o.Offset})
			if total == nil {
				total = new(int64)
			}
			*total += end - o.Offset
		}
	}
	return progress, total
}

func authorsOf(state *fsm.State, group string) (authors []api.Authorship, direct int) {
	for b := range state.Brokers() {
		a := state.Authorship(b.Name, group)
		if _, exists := state.Group(b.Name, group); exists || a.Author != fsm.AuthorBroker {
			described := api.Authorship{Broker: b.Name, Author: string(a.Author)}
			if a.Author == fsm.AuthorBroker {
				described.Author = "broker"
			}
			authors, direct = append(authors, described), max(direct, a.Direct)
		}
	}
	return authors, direct
}

func driftOf(state *fsm.State, group string) (pending []api.Delivery, losses int) {
	for b := range state.Brokers() {
		pending = append(pending, pendingDeliveries(state, b.Name, func(d fsm.Delivery) bool { return d.Group == group })...)
		for loss := range state.Losses(b.Name) {
			if loss.Group == group {
				losses++
			}
		}
	}
	return pending, losses
}
