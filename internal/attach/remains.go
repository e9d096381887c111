package attach

import (
	"context"
	"errors"
	"slices"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
)

// firstMessages anchors the topics that are about to be deleted. Of all their messages, a slave
// is the most sure to have these.
func firstMessages(ctx context.Context, state *fsm.State, p *poll) []fsm.QueueAnchor {
	var firsts []fsm.QueueAnchor
	for d := range state.Deliveries(p.listing.Broker) {
		if !d.Delete || d.Stage != fsm.Waiting || state.Level() < fsm.LineageLevel {
			continue
		}
		for id, r := range p.ranges[d.Topic] {
			queue := fsm.Queue{Broker: d.Broker, Topic: d.Topic, ID: int32(id)}
			if known := state.Lineage(queue).Anchors; r.Min < r.Max && (len(known) == 0 || r.Min+1 < known[0].Offset) {
				firsts = append(firsts, fsm.QueueAnchor{Queue: queue, Anchor: fsm.Anchor{Offset: r.Min + 1}})
			}
		}
	}
	firsts, _ = forEach(ctx, firsts, func(ctx context.Context, first fsm.QueueAnchor) (fsm.QueueAnchor, error) {
		m, _ := p.client.Message(ctx, first.Topic, first.ID, first.Offset-1) // Failing that, a later anchor must do.
		first.StoreMillis = m.StoreMillis
		return first, nil
	})
	return slices.DeleteFunc(firsts, func(first fsm.QueueAnchor) bool { return first.StoreMillis == 0 })
}

// findRemains returns the queues in which a replica has messages from before their topic was
// deleted. A slave that missed or refused the delete keeps them, and a failover brings them back.
func findRemains(ctx context.Context, client *rocketmq.Client, state *fsm.State, name string, wanted func(topic string) bool) ([]fsm.Queue, error) {
	reborn := slices.DeleteFunc(slices.Collect(state.Lineages(name)), func(l fsm.Lineage) bool { return len(l.Deleted) == 0 || !wanted(l.Topic) })
	kept, err := forEach(ctx, reborn, func(ctx context.Context, l fsm.Lineage) (bool, error) {
		for _, a := range l.Deleted {
			switch m, err := client.Message(ctx, l.Topic, l.ID, a.Offset-1); {
			case err == nil && m.StoreMillis == a.StoreMillis:
				return true, nil
			case err == nil, errors.Is(err, rocketmq.ErrBeyondEnd), errors.Is(err, rocketmq.ErrExpired), errors.Is(err, rocketmq.ErrCompacted):
			case rocketmq.Refused(err): // Nor can a consumer read it there.
				return false, nil
			default:
				return false, err
			}
		}
		return false, nil
	})
	var queues []fsm.Queue
	for i, l := range reborn {
		if kept[i] {
			queues = append(queues, l.Queue)
		}
	}
	return queues, err
}
