package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/lag"
	"github.com/gantrymq/gantry/admin/retry"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/internal/words"
)

const (
	// defaultLongestDelay is a broker's last delay level, for one that cannot be asked.
	defaultLongestDelay = 2 * time.Hour
	// longestInvisible is how long a POP consumer may keep a message from coming back.
	longestInvisible = 12 * time.Hour
	// retryMargin is for a broker to deliver what is due.
	retryMargin = 10 * time.Second
	// delayTimeout leaves one of RocketMQ's tools time for the rest.
	delayTimeout = 500 * time.Millisecond
)

// retryPlan is what becomes of the source's unfinished retries in a clone or a handover.
type retryPlan struct {
	// counted is nil if the source can have none.
	counted *api.Retries
	// wait is for how long they are forwarded, or 0.
	wait     time.Duration
	warnings []string
}

func (p retryPlan) explain(reply *api.Change) {
	reply.Retries, reply.Warnings = p.counted, append(reply.Warnings, p.warnings...)
}

// planRetries refuses to leave any behind that are known to wait, unless it is told to.
func (s *Service) planRetries(ctx context.Context, state *fsm.State, source, target string, clone fsm.Change, offsetsOnly bool) (plan retryPlan, _ error) {
	cloned := fsm.Moves(slices.Collect(clone.Moves()))
	if !s.attached() || !state.MayRetry(source, cloned) {
		return plan, nil
	}
	health := s.brokers.Health(ctx, state).Brokers
	plan.counted = &api.Retries{}
	for _, q := range state.RetryQueues(source, cloned) {
		start := lag.Broker{Starts: health[q.Broker].Starts}.Start(q.Topic, q.ID)
		plan.counted.Waiting += lag.Queue{Offset: state.Offset(fsm.NewQueueKey(q.Broker, source, q.Topic, q.ID)), Start: start, End: state.KnownEnd(q.Broker, q.Topic, q.ID)}.Lag()
	}
	var longest time.Duration
	var closed error
	for _, broker := range brokersOf(clone) {
		delay, err := s.checkRetries(ctx, state, broker, source, target, clone)
		longest, closed = max(longest, delay), cmp.Or(closed, err)
	}
	plan.counted.DelaySeconds = int64(longest.Seconds())
	if state.Level() < fsm.JobLevel {
		closed = Refusal("retries are forwarded only once every node has been upgraded")
	}
	switch {
	case offsetsOnly:
		return plan, nil
	case closed != nil && plan.counted.Waiting > 0:
		return plan, Refusal("group %s has %d unfinished retries, which %s cannot get: %v. Let %s finish them, or leave them behind with --offsets-only", source, plan.counted.Waiting, target, closed, source)
	case closed != nil:
		plan.warnings = []string{fmt.Sprintf("no retry waits now, but one that is delayed or in flight could not be forwarded yet: %v", closed)}
	case state.PopsAnywhere(source) || state.PopsAnywhere(target):
		plan.warnings = []string{standInWarning(target, topicsOf(clone))}
	}
	if plan.counted.Forwarded = state.Level() >= fsm.JobLevel; plan.counted.Forwarded {
		plan.wait = longest + retryMargin
	}
	return plan, nil
}

func standInWarning(group string, topics []string) string {
	var names []string
	for _, topic := range topics {
		if !fsm.IsRetryOf(group, topic) {
			names = append(names, retry.Route{Group: group}.StandIn(topic))
		}
	}
	return "with the first copy that goes to a POP retry topic, a broker creates an unused group: " + words.Abridge(names)
}

// checkRetries returns how long one can take to come due on a broker name, and why the target could not get it.
func (s *Service) checkRetries(ctx context.Context, state *fsm.State, broker, source, target string, clone fsm.Change) (longest time.Duration, closed error) {
	members, _ := s.Consumers(ctx, target)
	route, closed := retry.RouteOf(state, broker, target, source, members)
	_, hasRun := state.Topic(broker, fsm.RetryTopic(target))
	if _, forwarded := state.LastForward(source, target); closed == nil && !route.POP && len(members) == 0 && hasRun && !forwarded && retry.NeverRead(state, target) {
		closed = Refusal("it has never read topic %s, so it may have only pull consumers", fsm.RetryTopic(target))
	}
	ctx, cancel := context.WithTimeout(ctx, delayTimeout)
	defer cancel()
	longest = defaultLongestDelay
	if store, err := s.brokers.Open(ctx, state, broker); err == nil {
		if delay, err := store.LongestDelay(ctx); err == nil {
			longest = delay
		}
		_, exists := state.Group(broker, target)
		if err := route.Check(ctx, state, store, topicsOf(clone)); (exists || route.POP) && ctx.Err() == nil {
			closed = cmp.Or(closed, err)
		}
	}
	if state.Pops(broker, source) {
		longest = max(longest, longestInvisible)
	}
	return longest, closed
}

func brokersOf(change fsm.Change) (names []string) {
	for _, r := range change.Rows {
		names = append(names, r.Broker)
	}
	return sorted.Set(names)
}

func topicsOf(change fsm.Change) (names []string) {
	for _, r := range change.Rows {
		names = append(names, r.Topic)
	}
	return sorted.Set(names)
}
