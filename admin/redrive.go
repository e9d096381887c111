package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/deadletter"
	"github.com/gantrymq/gantry/admin/retry"
	"github.com/gantrymq/gantry/fsm"
)

const defaultRedriveRate = 100

// Redrive starts a job that copies a group's dead letters to its retry topic, which only that group reads.
func (s *Service) Redrive(ctx context.Context, by Actor, request api.RedriveRequest) (api.Change, error) {
	filter, err := readLetterFilter(request.LetterFilter)
	redrive := fsm.Redrive{Group: request.Group, Filter: filter, Rate: cmp.Or(request.Rate, defaultRedriveRate), Again: request.Again}
	if err := cmp.Or(err, fsm.StartJob{Redrive: redrive}.Validate(), s.brokers.CheckStores()); err != nil {
		return api.Change{}, err
	}
	options := request.ChangeOptions
	request.ChangeOptions = api.ChangeOptions{}
	return s.carryOut(ctx, move{options: options, subject: subjectOf(request), focus: onGroups(request.Group), pins: true, prepare: func(state *fsm.State) (_ prepared, err error) {
		v := s.surveyOf(state, s.brokers.Health(ctx, state))
		if redrive.Parts, err = s.partsOf(v, redrive, request.Broker); err != nil {
			return prepared{}, err
		}
		warnings, err := s.checkRedrive(ctx, v, redrive, request.Force)
		var due int64
		if err == nil && options.DryRun {
			due, err = s.countDue(ctx, v, redrive)
		}
		return prepared{
			groups: []string{}, note: describeRedrive(redrive, request.Broker),
			edit: func(options fsm.ChangeOptions) fsm.Edit {
				return fsm.StartJob{Audit: by.Audit(), Options: options, Redrive: redrive}
			},
			explain: func(reply *api.Change) {
				if reply.Warnings = append(reply.Warnings, warnings...); options.DryRun {
					reply.Job = new(describeJob(fsm.Job{Note: reply.Summary, State: "planned", Redrive: redrive}))
					reply.Job.Sent = due
				}
			},
		}, err
	}})
}

// checkRedrive refuses one whose copies would reach nobody.
func (s *Service) checkRedrive(ctx context.Context, v survey, r fsm.Redrive, force bool) (warnings []string, _ error) {
	members, _ := s.Consumers(ctx, r.Group)
	if err := checkNotLite(v.state, r.Group); err != nil {
		return nil, err
	}
	for _, part := range r.Parts {
		if part.From == part.End {
			continue
		}
		if !v.health[part.Broker].Up {
			return nil, Refusal("broker %s is not up, and has dead letters of group %s; wait for it, or name another broker", part.Broker, r.Group)
		}
		if err := s.checkRoute(ctx, v.state, part.Broker, r.Group, members); err != nil {
			return nil, err
		}
	}
	if v.state.PopsAnywhere(r.Group) {
		warnings = append(warnings, standInWarning(r.Group, v.state.TopicsWithOffsets(r.Group)))
	} else if len(members) == 0 && retry.NeverRead(v.state, r.Group) && !force {
		return nil, Refusal("group %s has never read topic %s, through which a redrive goes, so it may have only pull consumers; "+
			"start one of its push consumers first, or force the redrive", r.Group, fsm.RetryTopic(r.Group))
	}
	if len(members) == 0 {
		warnings = append(warnings, "no consumer is online, so the messages wait in the group's retry topic, where they expire like any other")
	}
	return warnings, nil
}

func (s *Service) checkRoute(ctx context.Context, state *fsm.State, broker, group string, members channels.Members) error {
	route, err := retry.RouteOf(state, broker, group, "", members)
	if err != nil {
		return Refusal("%v, through which a redrive goes", err)
	}
	store, err := s.brokers.Open(ctx, state, broker)
	if err != nil {
		return err
	}
	topics := slices.DeleteFunc(state.TopicsWithOffsets(group), func(topic string) bool { return fsm.IsRetryOf(group, topic) })
	if err := cmp.Or(deadletter.CheckReadable(state, broker, group), route.Check(ctx, state, store, topics)); err != nil {
		return Refusal("%v", err)
	}
	return nil
}

// countDue reads the letters only if a filter makes that necessary.
func (s *Service) countDue(ctx context.Context, v survey, r fsm.Redrive) (due int64, _ error) {
	for _, part := range r.Parts {
		switch passes := v.state.Passes(part.Broker, r.Group); {
		case r.Filter != fsm.LetterFilter{}:
			if err := s.eachLetter(ctx, v, r, part, func(api.DeadLetter) bool { due++; return true }); err != nil {
				return 0, err
			}
		case r.Again:
			due += part.End - part.From
		default:
			due += passes.Unsent(part.From, part.End)
		}
	}
	return due, nil
}

func describeRedrive(r fsm.Redrive, broker string) string {
	var terms []string
	add := func(given bool, format, value string) {
		if given {
			terms = append(terms, fmt.Sprintf(format, value))
		}
	}
	add(broker != "", "on %s", broker)
	add(r.Filter.Topic != "", "from topic %s", r.Filter.Topic)
	add(r.Filter.Key != "", "with key %.100s", r.Filter.Key)
	add(r.Filter.SinceMillis != 0, "since %s", timeOf(r.Filter.SinceMillis).Format(time.RFC3339))
	add(r.Filter.UntilMillis != 0, "until %s", timeOf(r.Filter.UntilMillis).Format(time.RFC3339))
	add(r.Again, "%s", "(redriven or not)")
	return strings.Join(append([]string{"the dead letters of", r.Group}, terms...), " ")
}
