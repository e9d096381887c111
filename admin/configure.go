package admin

import (
	"context"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
)

const maxQuiet = time.Hour

// Configured is a change that one of RocketMQ's tools has made to topics or groups, with what has yet to reach a broker.
type Configured struct {
	Change   uint64
	Pending  []api.Delivery
	Warnings []string
}

// configure applies such a change. A tool shows no plan, and cannot consent to anything.
func (s *Service) configure(ctx context.Context, focus *Focus, build func(*fsm.State) (fsm.Edit, error)) (Configured, error) {
	s.brokers.Sync(ctx, focus)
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
	change, _ := state.Preview(edit)
	if err := refuseRemap(resizedTopics(state, change)); err != nil {
		return Configured{}, err
	}
	result, err := s.node.Propose(ctx, edit)
	if err != nil {
		return Configured{}, err
	}
	return Configured{Change: result.Change, Pending: s.awaitDelivery(ctx, result.Change), Warnings: append(shrinkWarnings(change), closedWarnings(state, change)...)}, nil
}

// configureOn is configure for one broker name, or with "" all. There is at least one.
func (s *Service) configureOn(ctx context.Context, broker string, focus *Focus, build func(names []string) fsm.Edit) (Configured, error) {
	return s.configure(ctx, focus, func(state *fsm.State) (fsm.Edit, error) {
		names, err := s.selectBrokers(state, broker)
		if err != nil {
			return nil, err
		}
		return build(names), nil
	})
}

// configuring is the edit of a Configure command.
func configuring(command fsm.Configure, quiet time.Duration) func(fsm.ChangeOptions) fsm.Edit {
	return func(options fsm.ChangeOptions) fsm.Edit {
		command.Options, command.Options.QuietMillis = options, quiet.Milliseconds()
		return command
	}
}

// bindingOnly keeps a command at level 1 unless its caller has named a plan or a request id.
func bindingOnly(options fsm.ChangeOptions) fsm.ChangeOptions {
	return fsm.ChangeOptions{RequestID: options.RequestID, Plan: options.Plan}
}

func readQuiet(millis *int64) (time.Duration, error) {
	return readLength("quietMillis", millis, time.Second, maxQuiet)
}

// override sets a field if a value is given.
func override[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}
