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
	return s.carryOut(ctx, move{options: options, subject: subjectOf(request), prepare: func(state *fsm.State) (prepared, error) {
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
	warnings, err := s.brokers.VetMoves(ctx, state, clone)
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
	running, _ := s.Consumers(ctx, h.Target)
	warn(unknown > 0, "group %s has no offset yet in %d of the queues with messages; unless it gets one, %s starts at the first message there", h.Source, unknown, h.Target)
	warn(len(running) > 0 && !state.Disabled(h.Target), "group %s is consuming already, and is moved to where %s stops", h.Target, h.Source)
	warn(state.PopsAnywhere(h.Source), "a POP group's clients cannot be asked what they hold: a message that %s is still working on may reach %s too, and out of order", h.Source, h.Target)
	warn(!state.PopsAnywhere(h.Source) && slices.ContainsFunc(members, channels.Member.Proxied),
		"clients behind a proxy cannot be asked what they hold, so %s repeats what they are still working on", h.Target)
	return append(warnings, settingsWarnings(state, h.Source, h.Target)...), err
}
