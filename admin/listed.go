package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/words"
)

// planListed plans a reset to a list of offsets.
func (s *Service) planListed(state *fsm.State, request api.ResetRequest, named topicSet) (plan resetPlan, err error) {
	if plan.offsets, err = s.selectListed(state, request, named); err != nil || !request.Saved {
		return plan, err
	}
	return withoutGone(state, plan.offsets)
}

// selectListed keeps the listed queues that the request selects.
func (s *Service) selectListed(state *fsm.State, request api.ResetRequest, named topicSet) (offsets []fsm.QueueOffset, _ error) {
	listed := map[string]bool{}
	for _, o := range request.To.Offsets {
		if o.Topic == "" && len(named) != 1 {
			return nil, fsm.Invalid("offsets", "has a queue without a topic, so exactly one topic must be named")
		} else if o.Topic == "" {
			o.Topic = named[0]
		}
		onOtherBroker := request.Broker != "" && o.Broker != "" && o.Broker != request.Broker
		if onOtherBroker || !named.covers(o.Topic) || len(request.Queues) > 0 && !slices.Contains(request.Queues, o.ID) {
			continue
		}
		broker, err := s.oneBroker(state, cmp.Or(o.Broker, request.Broker))
		if err != nil {
			return nil, err
		}
		listed[o.Topic] = true
		offsets = append(offsets, fsm.QueueOffset{QueueKey: fsm.NewQueueKey(broker, request.Group, o.Topic, o.ID), Offset: o.Offset})
	}
	if len(offsets) == 0 {
		return nil, fsm.Invalid("offsets", "lists none of the selected queues")
	}
	if i := slices.IndexFunc(named, func(topic string) bool { return !listed[topic] }); i >= 0 {
		return nil, fsm.Invalid("offsets", "lists none of the selected queues of topic %s", named[i])
	}
	return offsets, nil
}

// withoutGone leaves out what a saved list has, and the group can no longer read or never could.
func withoutGone(state *fsm.State, offsets []fsm.QueueOffset) (plan resetPlan, _ error) {
	var gone []fsm.QueueOffset
	skipped := map[fsm.RowKey]bool{}
	for _, o := range offsets {
		topic, exists := state.Topic(o.Broker, o.Topic)
		_, isRetry := fsm.RetryGroup(o.Topic)
		switch {
		case skipped[o.RowKey]:
		case isRetry && !fsm.IsRetryOf(o.Group, o.Topic):
			skipped[o.RowKey] = true
			plan.warnings = append(plan.warnings, fmt.Sprintf("left out %s on %s, which is another group's retry topic", o.Topic, o.Broker))
		case !exists:
			if whole := cutFrom(state, o.Topic); whole != "" {
				return plan, fsm.Invalid("topic", "%s does not exist, and may be %s as mqadmin cuts it off; write the whole name in the list", o.Topic, whole)
			}
			skipped[o.RowKey] = true
			plan.warnings = append(plan.warnings, fmt.Sprintf("left out topic %s, which %s does not have", o.Topic, o.Broker))
		case o.Queue >= topic.Queues():
			gone = append(gone, o)
		default:
			plan.offsets = append(plan.offsets, o)
		}
	}
	if len(gone) > 0 {
		plan.warnings = append(plan.warnings, words.List("left out queues that are gone:", gone, func(o fsm.QueueOffset) string {
			return fmt.Sprintf("queue %d of %s on %s", o.Queue, o.Topic, o.Broker)
		}))
	}
	if len(plan.offsets) == 0 {
		return plan, NotFound(words.List("nothing remains to reset:", plan.warnings, func(warning string) string { return warning }))
	}
	return plan, nil
}

// cutFrom returns a topic that mqadmin's tables, by their release, would show under a name.
func cutFrom(state *fsm.State, name string) string {
	if len(name) != 32 && len(name) != 64 {
		return ""
	}
	for topic := range state.Topics() {
		if topic.Name != name && strings.HasPrefix(topic.Name, name) {
			return topic.Name
		}
	}
	return ""
}
