package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/internal/words"
)

const maxQuiet = time.Hour

// Configured is a change that one of RocketMQ's tools has made to topics or groups, with what has yet to reach a broker.
type Configured struct {
	Change   uint64
	Pending  []api.Delivery
	Warnings []string
}

// configure applies such a change. A tool shows no plan, and cannot consent to anything.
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
	change, _ := state.Preview(edit)
	if err := s.checkRemap(state, change); err != nil {
		return Configured{}, err
	}
	result, err := s.node.Propose(ctx, edit)
	if err != nil {
		return Configured{}, err
	}
	return Configured{Change: result.Change, Pending: s.awaitDelivery(ctx, result.Change), Warnings: shrinkWarnings(change)}, nil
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

// vetTopics says what a change does to messages and their order, whichever operation it comes from.
func (s *Service) vetTopics(ctx context.Context, state *fsm.State, edit fsm.Edit, m move) (warnings []string, _ error) {
	change, _ := state.Preview(edit)
	if err := s.checkRemap(state, change); err != nil && !m.remapKeys && !m.options.DryRun {
		return nil, err
	} else if err != nil && !m.remapKeys {
		warnings = append(warnings, api.CannotApply+err.Error())
	}
	return slices.Concat(warnings, seedWarnings(state, change), shrinkWarnings(change), s.destruction(ctx, state, change), s.ignoredBy4(ctx, state, change)), nil
}

// checkRemap refuses to change which queues an ordered topic's producers choose from, once it has messages.
func (s *Service) checkRemap(state *fsm.State, change fsm.Change) error {
	var names []string
	for _, t := range change.Topics {
		if t.After == nil || !s.attached() || change.Kind == fsm.ChangeRepair {
			continue
		}
		remaps := t.Before == nil || t.Before.WriteQueues != t.After.WriteQueues || change.Kind == fsm.ChangeDrainBroker
		if remaps && slices.ContainsFunc(slices.Collect(state.TopicsNamed(t.Name)), func(now fsm.Topic) bool {
			return now.Ordered() && slices.Max(append([]int64{0}, state.KnownEnds(now.Broker, now.Name).Offsets...)) > 0
		}) {
			names = append(names, t.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return Refusal("the keys of an ordered topic would go to other queues, where a later message can overtake an unread one: %s. "+
		"Consent with gantryctl's --remap-keys, which `topic update`, `broker add`, `broker drain` and `undo` take", words.Abridge(sorted.Set(names)))
}

func seedWarnings(state *fsm.State, change fsm.Change) []string {
	grown := map[string]bool{}
	for _, t := range change.Topics {
		if _, attached := state.Broker(t.Scope); attached && t.After != nil && (t.Before == nil || t.Before.WriteQueues < t.After.WriteQueues) {
			grown[t.Name] = true
		}
	}
	if len(grown) == 0 {
		return nil
	}
	var groups []string
	for topic, readers := range state.Readers() {
		if grown[topic] {
			groups = append(groups, readers...)
		}
	}
	if len(groups) == 0 {
		return nil
	}
	return []string{"before a new queue takes a message, these groups get offset 0 there: " + words.Abridge(sorted.Set(groups))}
}

func shrinkWarnings(change fsm.Change) []string {
	if change.Reshape == nil || len(change.Reshape.Shrinks) == 0 {
		return nil
	}
	var parts []string
	for _, k := range change.Reshape.Shrinks {
		parts = append(parts, fmt.Sprintf("%s on %s to %d", k.Topic, k.Broker, k.ReadQueues))
	}
	return []string{api.ShrinkNotice + words.Abridge(parts)}
}

// destruction says which messages go for good with the topics that a change deletes, and who has not read them.
func (s *Service) destruction(ctx context.Context, state *fsm.State, change fsm.Change) (warnings []string) {
	deleted := map[fsm.Subject]bool{}
	for _, t := range change.Topics {
		if _, attached := state.Broker(t.Scope); attached && change.Deletes && t.After == nil {
			deleted[fsm.TopicSubject(t.Scope, t.Name)] = true
		}
	}
	if len(deleted) == 0 {
		return nil
	}
	v := s.surveyOf(state, s.brokers.Health(ctx, state))
	var held int64
	var names []string
	for topic := range deleted {
		held, names = held+v.held(topic.Broker, topic.Topic), append(names, topic.Topic)
	}
	warning := fmt.Sprintf("this destroys the messages of %s for good, %d at the last poll", words.Abridge(sorted.Set(names)), held)
	unread := v.unread(func(q fsm.Queue) bool { return deleted[fsm.TopicSubject(q.Broker, q.Topic)] })
	return []string{words.Sentences(warning, cmp.Or(unread.String(), "no group has any of them unread"))}
}
