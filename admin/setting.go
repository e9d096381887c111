package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/words"
)

// SettingHolders are the servers that keep settings: the name servers, or for some of fsm.BrokerNamespace a master.
// Nothing polls them or delivers later, so a setting is read and written while its request waits. A nil value is absent.
type SettingHolders interface {
	// ReadSetting returns the value of each holder that answers. It fails if none does.
	ReadSetting(_ context.Context, _ *fsm.State, namespace, key string) ([]*string, error)
	// WriteSetting writes to every holder. topics is how many routes a write permission went to.
	WriteSetting(_ context.Context, _ *fsm.State, namespace, key string, value *string) (topics int, _ error)
	// ForbiddenTopics returns those that a group may not pull from a broker name, sorted.
	ForbiddenTopics(_ context.Context, _ *fsm.State, broker, group string) ([]string, error)
}

// SettingOutcome is what a change of a setting has to tell.
type SettingOutcome struct {
	// Topics is how many routes a write permission went to.
	Topics  int
	Warning string
}

// PutSetting changes an entry of the name servers' key-value table, or with nil removes it.
func (s *Service) PutSetting(ctx context.Context, by Actor, namespace, key string, value *string) (SettingOutcome, error) {
	if namespace == fsm.BrokerNamespace {
		return SettingOutcome{}, fsm.Invalid("namespace", "is %s, under which Gantry records brokers' settings; choose another", namespace)
	}
	return s.changeSetting(ctx, by, namespace, key, value)
}

// PutBrokerSetting changes a write permission, a consume mode or a forbidden topic.
func (s *Service) PutBrokerSetting(ctx context.Context, by Actor, setting fsm.BrokerSetting, value *string) (SettingOutcome, error) {
	if err := setting.Validate(); err != nil {
		return SettingOutcome{}, err
	}
	return s.changeSetting(ctx, by, fsm.BrokerNamespace, setting.Key(), value)
}

// changeSetting records after it has written, so that what a server refuses is not in the history.
func (s *Service) changeSetting(ctx context.Context, by Actor, namespace, key string, value *string) (outcome SettingOutcome, _ error) {
	command := fsm.PutSetting{Audit: by.Audit(), Setting: fsm.Setting{Namespace: namespace, Key: key}, Remove: value == nil}
	if value != nil {
		command.Setting.Value = *value
	}
	if !s.attached() {
		_, err := s.node.Propose(ctx, command)
		return outcome, err
	}
	state, err := s.viewForChange(ctx)
	if err != nil {
		return outcome, err
	}
	if _, err := s.brokers.Vet(ctx, state, command, false); err != nil {
		return outcome, err
	}
	held, err := s.brokers.ReadSetting(ctx, state, namespace, key)
	if err != nil {
		return outcome, err
	}
	command.Found = &fsm.FoundSetting{Value: firstOtherThan(value, held)}
	var failure error
	if outcome.Topics, failure = s.brokers.WriteSetting(ctx, state, namespace, key, value); failure != nil {
		// An error does not prove that nothing was done, and some name servers may have it.
		if held, err = s.brokers.ReadSetting(ctx, state, namespace, key); err == nil && !slices.ContainsFunc(held, sameAs(value)) {
			return outcome, failure
		}
	}
	if state.Level() < fsm.LevelOf(command) {
		outcome.Warning = "this is not recorded, since not every node has been upgraded"
		return outcome, failure
	}
	result, err := s.node.Propose(ctx, command)
	switch {
	case err != nil: // Not wrapped: "unavailable" would promise that nothing was done.
		err = fmt.Errorf("%w: it was sent, but may be missing from the history; the old value was %s: %s",
			cluster.ErrOutcomeUnknown, rawJSON(command.Found.Value), err.Error())
	case failure != nil && result.Change != 0:
		failure = fmt.Errorf("it is recorded as change %d, but may not be in force everywhere, so repeat it: %s", result.Change, failure.Error())
	}
	return outcome, errors.Join(failure, err)
}

func sameAs(value *string) func(*string) bool {
	return func(other *string) bool { return fsm.SameConfig(value, other) }
}

// firstOtherThan returns value itself if all are the same as it. Name servers share nothing, and can disagree.
func firstOtherThan(value *string, held []*string) *string {
	for _, other := range held {
		if !fsm.SameConfig(value, other) {
			return other
		}
	}
	return value
}

// writeSettings writes each After to the real servers that hold it, or none if one of them is unsafe.
// It can be repeated.
func (s *Service) writeSettings(ctx context.Context, state *fsm.State, changes []fsm.ConfigChange[string]) error {
	if err := s.checkSettings(state, changes); err != nil {
		return err
	}
	for _, c := range changes {
		if _, err := s.brokers.WriteSetting(ctx, state, c.Scope, c.Name, c.After); err != nil {
			return Refusal("setting %s/%s may not have reached every server, and nothing is recorded, so repeat this: %v", c.Scope, c.Name, err)
		}
	}
	return nil
}

// forbiddenTopics returns what the deletion of a group takes with it on a broker name. A broker keeps
// them apart from the group's config, so they can be written back before that is.
func (s *Service) forbiddenTopics(ctx context.Context, state *fsm.State, broker, group string) (changes []fsm.ConfigChange[string], warnings []string) {
	ctx, cancel := context.WithTimeout(ctx, delayTimeout)
	defer cancel()
	topics, err := s.brokers.ForbiddenTopics(ctx, state, broker, group)
	if err != nil {
		warnings = append(warnings, fmt.Sprintf("an undo will not restore the group's forbidden topics on %s, if it has any: %v", broker, err))
	}
	for _, topic := range topics {
		// A broker takes any text for a topic here. What is no topic's name forbids nothing.
		if setting := (fsm.BrokerSetting{Kind: fsm.ForbiddenTopic, Broker: broker, Topic: topic, Group: group}); setting.Validate() == nil {
			changes = append(changes, fsm.ConfigChange[string]{Scope: fsm.BrokerNamespace, Name: setting.Key(), Before: new(fsm.Forbidden)})
		}
	}
	return changes, warnings
}

// undoSettings returns the first step of an undo, or nil if the change reached no server's settings.
// It refuses what is unsafe, and warns of values that were changed without Gantry since.
func (s *Service) undoSettings(ctx context.Context, state *fsm.State, done fsm.Change) (first func() error, warnings []string, _ error) {
	if len(done.Settings) == 0 || !s.attached() || stemsFromBackup(state, done) {
		return nil, nil, nil
	}
	var back []fsm.ConfigChange[string]
	for _, c := range done.Settings {
		var recorded *string
		if value, ok := state.Setting(c.Scope, c.Name); ok {
			recorded = &value
		}
		back = append(back, fsm.ConfigChange[string]{Scope: c.Scope, Name: c.Name, Before: recorded, After: c.Before})
		held, err := s.brokers.ReadSetting(ctx, state, c.Scope, c.Name)
		if err != nil {
			return nil, nil, Refusal("setting %s/%s cannot be read, so nothing was applied: %v", c.Scope, c.Name, err)
		}
		if other := firstOtherThan(recorded, held); other != recorded {
			warnings = append(warnings, fmt.Sprintf("setting %s/%s is now %.200s on a server, which Gantry did not write and will not be able to put back", c.Scope, c.Name, rawJSON(other)))
		}
	}
	return func() error { return s.writeSettings(ctx, state, back) }, warnings, s.checkSettings(state, back)
}

// stemsFromBackup is true of a restore, which changes only Gantry's copy, and of the undos that lead back to one.
func stemsFromBackup(state *fsm.State, change fsm.Change) bool {
	for change.Undoes != 0 {
		change, _ = state.Change(change.Undoes)
	}
	return change.Kind == fsm.ChangeBackup
}

// checkSettings refuses a way back that would not lead to how things were.
func (s *Service) checkSettings(state *fsm.State, changes []fsm.ConfigChange[string]) error {
	for _, c := range changes {
		setting, ok := fsm.ParseBrokerSetting(c.Scope, c.Name)
		var err error
		switch {
		case !ok || !s.attached():
		case setting.Kind == fsm.WritePerm:
			err = checkWritePerm(state, setting.Broker, c.After)
		case setting.Kind == fsm.ConsumeMode:
			err = checkConsumeMode(state, setting, c.After)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func checkWritePerm(state *fsm.State, broker string, value *string) error {
	const wayOut = "Restart its master, which then registers each topic's own permission, or run `mqadmin addWritePerm` to open them all"
	var readOnly []string
	for topic := range state.Topics() {
		if topic.Broker == broker && !topic.Writable() {
			readOnly = append(readOnly, topic.Name)
		}
	}
	switch {
	case fsm.SameConfig(value, new(fsm.Wiped)):
		return nil
	case len(readOnly) > 0:
		return irreversible("a name server can only open or close all topics of broker %s at once, and these are read-only: %s. %s", broker, words.Abridge(readOnly), wayOut)
	case !fsm.SameConfig(value, new(fsm.Writable)):
		return irreversible("a name server can only open or close all topics of broker %s at once, and only some were writable. %s", broker, wayOut)
	default:
		return nil
	}
}

func checkConsumeMode(state *fsm.State, setting fsm.BrokerSetting, value *string) error {
	if value != nil {
		if mode, err := fsm.ParseRequestMode(*value); err != nil || mode.Pop {
			return err
		}
	}
	// A group that has popped has an offset. Nothing shows which of its messages are still in flight.
	retries := fsm.POPRetryTopics(setting.Group, setting.Topic)
	for _, topic := range append(retries[:], setting.Topic) {
		if state.HasOffsets(fsm.RowKey{Group: setting.Group, Broker: setting.Broker, Topic: topic}) {
			return irreversible("group %s may have popped from topic %s on broker %s, and by pulling would never get what it has not acknowledged. "+
				"Once it has finished those messages, run `mqadmin setConsumeMode -m PULL`", setting.Group, setting.Topic, setting.Broker)
		}
	}
	return nil
}

func irreversible(format string, args ...any) error {
	return &fsm.Refusal{Reason: fsm.Irreversible, Message: fmt.Sprintf(format, args...)}
}
