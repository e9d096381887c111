package attach

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/gantrymq/gantry/fsm"
)

// findCuts works out how far each queue of a new master is still the one that the stored
// offsets refer to. Its present end will not do: new messages may have reused lost offsets.
func findCuts(ctx context.Context, state *fsm.State, known fsm.Broker, l *look) (fsm.Cuts, error) {
	queues := map[string]int32{}
	for row := range state.RowsOn(known.Name) {
		if _, exists := state.Topic(known.Name, row.Topic); exists {
			queues[row.Topic] = max(queues[row.Topic], int32(len(row.Offsets)))
		}
	}
	cuts := fsm.Cuts{Cause: known.Name + " restarted"}
	if l.master.Address != known.Master.Address {
		cuts.Cause = fmt.Sprintf("%s failed over from %s to %s", known.Name, known.Master.Address, l.master.Address)
	}
	topics := slices.Sorted(maps.Keys(queues))
	var err error
	cuts.Topics, err = forEach(ctx, topics, func(ctx context.Context, topic string) (fsm.Cut, error) {
		return findCut(ctx, state, known, l, topic, queues[topic])
	})
	return cuts, err
}

// findCut goes by time for a process that has just started, which is exact: whatever it
// stored before that is old. A slave promoted in place shows no such moment, so it is cut
// where it was last seen to end.
func findCut(ctx context.Context, state *fsm.State, known fsm.Broker, l *look, topic string, queues int32) (fsm.Cut, error) {
	ranges, err := l.client.Ranges(ctx, topic, queues)
	if err != nil {
		return fsm.Cut{}, err
	}
	promoted := l.master.Address != known.Master.Address
	inPlace := promoted && l.master.BootMillis < known.SeenMillis
	asSlave := fsm.Row{Offsets: state.ReplicaEnds(known.Name, l.master.Address, topic)}
	cut := fsm.Cut{Topic: topic, Ends: make([]int64, queues), Shorter: promoted}
	for id := range queues {
		switch {
		case !inPlace:
			cut.Ends[id], err = l.client.EndAt(ctx, topic, id, ranges[id], l.master.BootMillis)
		case asSlave.At(id) != fsm.NoOffset:
			cut.Ends[id] = min(asSlave.At(id), ranges[id].Max)
		default:
			cut.Ends[id], err = l.client.EndAt(ctx, topic, id, ranges[id], known.SeenMillis)
		}
		if err != nil {
			return cut, err
		}
		cut.Shorter = cut.Shorter || cut.Ends[id] < state.KnownEnd(known.Name, topic, id)
	}
	return cut, nil
}
