package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/internal/words"
)

// vetTopics says what a change does to messages and their order, whichever operation it comes from.
func (s *Service) vetTopics(ctx context.Context, state *fsm.State, edit fsm.Edit, m move) (warnings []string, _ error) {
	change, _ := state.Preview(edit)
	if err := checkImportedAttributes(change); err != nil {
		return nil, err
	}
	rerouted := reroutedTopics(state, change)
	if change.Deletes && len(rerouted) > 0 { // A delete has its own consent.
		warnings, rerouted = append(warnings, remapNotice+words.Abridge(rerouted)), nil
	}
	if err := refuseRemap(append(rerouted, resizedTopics(state, change)...)); err != nil && !m.remapKeys && !m.options.DryRun {
		return nil, err
	} else if err != nil && !m.remapKeys {
		warnings = append(warnings, api.CannotApply+err.Error())
	}
	return slices.Concat(warnings, seedWarnings(state, change), shrinkWarnings(change), closedWarnings(state, change), configWarnings(change),
		s.destruction(ctx, state, change), s.ignoredBy4(ctx, state, change)), nil
}

const remapNotice = "the keys of an ordered topic go to other queues, where a later message can overtake an unread one: "

func refuseRemap(topics []string) error {
	if len(topics) == 0 {
		return nil
	}
	return Refusal("%s%s. Consent with --remap-keys, which gantryctl's `topic`, `broker` and `undo` commands take", remapNotice, words.Abridge(sorted.Set(topics)))
}

// orderedTopics returns those of some changes that are ordered and have had messages.
func orderedTopics(state *fsm.State, change fsm.Change, selected func(fsm.ConfigChange[fsm.TopicConfig]) bool) (names []string) {
	for _, t := range change.Topics {
		if change.Kind != fsm.ChangeRepair && selected(t) && slices.ContainsFunc(slices.Collect(state.TopicsNamed(t.Name)), func(now fsm.Topic) bool {
			return now.Ordered() && slices.ContainsFunc(state.KnownEnds(now.Broker, now.Name).Offsets, func(end int64) bool { return end > 0 })
		}) {
			names = append(names, t.Name)
		}
	}
	return sorted.Set(names)
}

// resizedTopics returns the ordered ones that get other write queues on some broker name.
func resizedTopics(state *fsm.State, change fsm.Change) []string {
	return orderedTopics(state, change, func(t fsm.ConfigChange[fsm.TopicConfig]) bool {
		return t.After != nil && (t.Before == nil && t.After.Writable() || t.Before != nil && t.Before.WriteQueues != t.After.WriteQueues)
	})
}

// reroutedTopics returns the ordered ones that are opened or closed on some broker names, while others take messages throughout.
// A tool cannot be judged by this, since it goes from name to name.
func reroutedTopics(state *fsm.State, change fsm.Change) []string {
	switched := map[fsm.Subject]bool{}
	for _, t := range change.Topics {
		switched[fsm.TopicSubject(t.Scope, t.Name)] = t.Before != nil && t.Before.Writable() != (t.After != nil && t.After.Writable())
	}
	return orderedTopics(state, change, func(t fsm.ConfigChange[fsm.TopicConfig]) bool {
		return switched[fsm.TopicSubject(t.Scope, t.Name)] && slices.ContainsFunc(slices.Collect(state.TopicsNamed(t.Name)), func(other fsm.Topic) bool {
			return other.Writable() && !switched[fsm.TopicSubject(other.Broker, other.Name)]
		})
	})
}

func seedWarnings(state *fsm.State, change fsm.Change) []string {
	grown := map[string]bool{}
	for _, t := range change.Topics {
		if _, attached := state.Broker(t.Scope); attached && t.After != nil && (t.Before == nil || t.Before.Queues() < t.After.WriteQueues) && t.After.Writable() {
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
	if held == 0 {
		return []string{"this destroys for good any message that has come since the last poll to " + words.Abridge(sorted.Set(names))}
	}
	warning := fmt.Sprintf("this destroys the messages of %s for good, %d at the last poll", words.Abridge(sorted.Set(names)), held)
	unread := v.unread(func(q fsm.Queue) bool { return deleted[fsm.TopicSubject(q.Broker, q.Topic)] })
	return []string{words.Sentences(warning, cmp.Or(unread.String(), "no group has any of them unread"))}
}

func closedWarnings(state *fsm.State, change fsm.Change) (warnings []string) {
	byBroker := map[string][]string{}
	for _, topic := range change.KeptClosed {
		byBroker[topic.Broker] = append(byBroker[topic.Broker], topic.Topic)
	}
	for _, name := range sorted.Keys(byBroker) {
		b, _ := state.Broker(name)
		warnings = append(warnings, fmt.Sprintf("broker %s is being retired, so these topics take no messages there until `gantryctl undo %d`: %s", name, b.Drain, words.Abridge(byBroker[name])))
	}
	return warnings
}

// configWarnings are of values that a broker takes badly.
func configWarnings(change fsm.Change) (warnings []string) {
	var misnamed, dropping []string
	for _, t := range change.Topics {
		if t.Before == nil && !fsm.IsGroupsOwn(t.Name) && fsm.CheckTopic("topic", t.Name) != nil {
			misnamed = append(misnamed, t.Name)
		}
	}
	for _, g := range change.Groups {
		if g.Before == nil && fsm.CheckGroup("group", g.Name) != nil {
			misnamed = append(misnamed, g.Name)
		}
		if g.After != nil && g.After.RetryQueues == 0 && (g.Before == nil || g.Before.RetryQueues != 0) {
			dropping = append(dropping, g.Name)
		}
	}
	if len(misnamed) > 0 {
		warnings = append(warnings, "a broker may refuse these names, which then stay pending until you undo this: "+words.Abridge(sorted.Set(misnamed)))
	}
	if len(dropping) > 0 {
		warnings = append(warnings, "with retryQueueNums 0, a broker drops every message that these groups fail: "+words.Abridge(sorted.Set(dropping)))
	}
	return warnings
}

// checkImportedAttributes refuses what a broker would, since that holds up every later change to the record.
func checkImportedAttributes(change fsm.Change) (err error) {
	if change.Kind != fsm.ChangeImport {
		return nil
	}
	check := func(name string, before, after fsm.Attributes, exists bool, rules map[string]attributeRule) {
		changed := maps.Clone(after)
		maps.DeleteFunc(changed, func(key, value string) bool { return before[key] == value })
		_, fixed := changed.Applied(before, exists)
		if bad := cmp.Or(checkAttributes(changed, rules), fixed); bad != nil && err == nil {
			err = fmt.Errorf("%s: %w", name, bad)
		}
	}
	for _, t := range change.Topics {
		check("topic "+t.Name, cmp.Or(t.Before, new(fsm.TopicConfig)).Attributes, t.After.Attributes, t.Before != nil, topicAttributeRules())
	}
	for _, g := range change.Groups {
		check("group "+g.Name, cmp.Or(g.Before, new(fsm.GroupConfig)).Attributes, g.After.Attributes, g.Before != nil, groupAttributeRules())
	}
	return err
}
