package admin

import (
	"context"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
)

// Configured is a change to topics or groups, with what has yet to reach a broker.
type Configured struct {
	Change  uint64
	Pending []api.Delivery
}

// configure applies a change to topics or groups.
func (s *Service) configure(ctx context.Context, build func(*fsm.State) (fsm.Edit, error)) (Configured, error) {
	s.brokers.Sync(ctx)
	state, err := s.viewForChange(ctx)
	if err != nil {
		return Configured{}, err
	}
	edit, err := build(state)
	if err == nil {
		_, err = s.brokers.Vet(ctx, state, edit, false)
	}
	if err != nil {
		return Configured{}, err
	}
	result, err := s.node.Propose(ctx, edit)
	if err != nil {
		return Configured{}, err
	}
	return Configured{Change: result.Change, Pending: s.awaitDelivery(ctx, result.Change)}, nil
}

// configureOn is configure for one broker name, or with "" all. There is at least one.
func (s *Service) configureOn(ctx context.Context, broker string, build func(names []string) fsm.Edit) (Configured, error) {
	return s.configure(ctx, func(state *fsm.State) (fsm.Edit, error) {
		names, err := s.selectBrokers(state, broker)
		if err != nil {
			return nil, err
		}
		return build(names), nil
	})
}
