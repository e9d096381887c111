package attach

import (
	"context"
	"errors"
	"slices"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/broker"
)

// findRemains returns the queues in which a replica has messages from before their topic was
// deleted. A slave that missed or refused the delete keeps them, and a failover brings them back.
func findRemains(ctx context.Context, client *broker.Client, state *fsm.State, name string, wanted func(topic string) bool) ([]fsm.Queue, error) {
	reborn := slices.DeleteFunc(slices.Collect(state.Lineages(name)), func(l fsm.Lineage) bool { return len(l.Deleted) == 0 || !wanted(l.Topic) })
	kept, err := forEach(ctx, reborn, func(ctx context.Context, l fsm.Lineage) (bool, error) {
		for _, a := range l.Deleted {
			switch m, err := client.Message(ctx, l.Topic, l.ID, a.Offset-1); {
			case err == nil && m.StoreMillis == a.StoreMillis:
				return true, nil
			case err == nil, errors.Is(err, broker.ErrBeyondEnd), errors.Is(err, broker.ErrExpired), errors.Is(err, broker.ErrCompacted):
			case broker.Refused(err): // Nor can a consumer read it there.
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
