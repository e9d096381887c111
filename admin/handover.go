package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/words"
	"github.com/gantrymq/gantry/remoting/body"
)

const (
	// defaultGiveUp outlasts the 30 s in which a relayed client finds another node.
	defaultGiveUp = time.Minute
	maxGiveUp     = time.Hour
)

// Handover starts a job that stops one group, and lets another go on from exactly there.
func (s *Service) Handover(ctx context.Context, by Actor, request api.HandoverRequest) (api.Change, error) {
	h := fsm.Handover{Source: request.Source, Target: request.Target}
	giveUp, err := readLength("giveUpMillis", request.GiveUpMillis, time.Second, maxGiveUp)
	if err := cmp.Or(fsm.StartHandover{Handover: h}.Validate(), err); err != nil {
		return api.Change{}, err
	}
	if !s.brokers.Keeps(h.Target) {
		return api.Change{}, fsm.Invalid("target", "%q is not a group that Gantry keeps", h.Target)
	}
	options := request.ChangeOptions
	request.ChangeOptions = api.ChangeOptions{}
	return s.carryOut(ctx, move{options: options, focus: onGroups(h.Source, h.Target), subject: subjectOf(request), prepare: func(state *fsm.State) (prepared, error) {
		if _, result := state.Preview(fsm.StartHandover{Handover: h}); result.Refusal != nil {
			return prepared{}, result.Refusal
		}
		members, _ := s.Consumers(ctx, h.Source)
		clone := state.HandoverClone(h.Source, h.Target, members.Topics())
		warnings, err := s.checkHandover(ctx, state, h, members, clone)
		if err != nil {
			return prepared{}, err
		}
		retries, err := s.planRetries(ctx, state, h.Source, h.Target, clone, request.OffsetsOnly)
		h.RetryMillis = retries.wait.Milliseconds()
		if retries.counted == nil && s.attached() && !request.OffsetsOnly && !state.PopsAnywhere(h.Source) { // Its first retry may come before it stops.
			h.RetryMillis = (defaultLongestDelay + retryMargin).Milliseconds()
		}
		return prepared{
			groups: []string{}, note: h.Source + " to " + h.Target,
			edit: func(options fsm.ChangeOptions) fsm.Edit {
				h.GiveUpMillis = time.Now().Add(cmp.Or(giveUp, defaultGiveUp)).UnixMilli()
				return fsm.StartHandover{Audit: by.Audit(), Options: options, Handover: h}
			},
			explain: func(reply *api.Change) {
				retries.explain(reply)
				if reply.Warnings = append(reply.Warnings, warnings...); options.DryRun {
					now := describeChange(state, clone)
					now.Totals.Groups = reply.Totals.Groups
					reply.Moves, reply.Totals, reply.Job = now.Moves, now.Totals, new(describeJob(fsm.Job{Note: reply.Summary, State: "planned", Handover: h}))
				}
			},
		}, err
	}})
}

// checkSuccessor refuses a target that does other work than the source, and returns the source's topics that it would leave unread.
func checkSuccessor(state *fsm.State, h fsm.Handover, members, running channels.Members, topics []string) (unsubscribed []string, _ error) {
	other := slices.DeleteFunc(state.TopicsWithOffsets(h.Target), func(topic string) bool { return fsm.IsRetryOf(h.Target, topic) || slices.Contains(topics, topic) })
	if p, _ := state.Pause(h.Target); p.Successor != "" && len(other) > 0 {
		return nil, Refusal("group %s has been handed over to %s, and would repeat what that has consumed of %s, which %s does not read", h.Target, p.Successor, words.Abridge(other), h.Source)
	}
	if len(running.Topics()) == 0 {
		return nil, nil
	}
	unsubscribed = slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return len(running.Subscribing(topic)) > 0 })
	if len(unsubscribed) == len(topics) {
		return nil, Refusal("the consumers of group %s subscribe to none of the topics of %s: %s", h.Target, h.Source, words.Abridge(topics))
	}
	return slices.DeleteFunc(unsubscribed, func(topic string) bool { return len(members) > 0 && len(members.Subscribing(topic)) == 0 }), nil
}

// checkHandover is given the clone as it would be now.
func (s *Service) checkHandover(ctx context.Context, state *fsm.State, h fsm.Handover, members channels.Members, clone fsm.Change) (warnings []string, _ error) {
	if err := checkNotLite(state, h.Source, h.Target); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(members, func(m channels.Member) bool { return m.Mode.MessageModel == body.Broadcasting }) {
		return nil, Refusal("group %s broadcasts, so its consumers keep their offsets themselves", h.Source)
	}
	if len(clone.Rows) == 0 {
		return nil, Refusal("nothing to hand over: group %s has no offsets, and no consumer online", h.Source)
	}
	running, _ := s.Consumers(ctx, h.Target)
	unsubscribed, err := checkSuccessor(state, h, members, running, topicsOf(clone))
	if err != nil {
		return nil, err
	}
	warnings, err = s.brokers.VetMoves(ctx, state, clone)
	unknown := 0
	for m := range clone.Moves() {
		if m.Group = h.Source; state.Offset(m.QueueKey) == fsm.NoOffset && state.QueueEnd(m.Broker, m.Topic, m.Queue) > 0 {
			unknown++
		}
	}
	warn := func(applies bool, format string, args ...any) {
		if applies {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		}
	}
	warn(len(running) == 0, "group %s has no consumer online, so messages wait until one starts", h.Target)
	warn(len(unsubscribed) > 0, "the consumers of group %s do not subscribe to %s", h.Target, words.Abridge(unsubscribed))
	warn(unknown > 0, "group %s has no offset yet in %d of the queues with messages; unless it gets one, %s starts at the first message there", h.Source, unknown, h.Target)
	warn(len(running) > 0 && !state.Disabled(h.Target), "group %s is consuming already, and is moved to where %s stops", h.Target, h.Source)
	warn(state.PopsAnywhere(h.Source), "a POP group's clients cannot be asked what they hold: a message that %s is still working on may reach %s too, and out of order", h.Source, h.Target)
	warn(!state.PopsAnywhere(h.Source) && slices.ContainsFunc(members, channels.Member.Proxied),
		"clients behind a proxy cannot be asked what they hold, so %s repeats what they are still working on", h.Target)
	return append(warnings, settingsWarnings(state, h.Source, h.Target)...), err
}
