package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
)

const (
	minPause = time.Second
	maxPause = 365 * 24 * time.Hour
	// fifoPause lets the acknowledgements that are on their way arrive before a FIFO group pops again.
	fifoPause = 4 * time.Second
)

// Pause stops a group's pulls and pops on every broker name. Its clients finish what they hold.
func (s *Service) Pause(ctx context.Context, by Actor, request api.PauseRequest) (api.Change, error) {
	length, err := readLength("forMillis", request.ForMillis, minPause, maxPause)
	if err := cmp.Or(fsm.PauseGroup{Pause: fsm.Pause{Group: request.Group}, Like: request.Like}.Validate(), err); err != nil {
		return api.Change{}, err
	}
	options := request.ChangeOptions
	request.ChangeOptions = api.ChangeOptions{}
	return s.carryOut(ctx, move{options: options, subject: subjectOf(request), focus: onGroups(request.Group), pins: true, prepare: func(*fsm.State) (prepared, error) {
		command, note := pausing(by, request.Group, length), request.Group+" until it is resumed"
		if command.Like = request.Like; length > 0 {
			note = fmt.Sprintf("%s for %s", request.Group, length)
		}
		return prepared{groups: []string{}, note: note, edit: func(options fsm.ChangeOptions) fsm.Edit {
			command.Options = options
			return command
		}, explain: func(reply *api.Change) { reply.Pause = describePause(command.Pause) }}, nil
	}})
}

// readLength returns 0 for one that was not given.
func readLength(field string, millis *int64, least, most time.Duration) (time.Duration, error) {
	if millis == nil {
		return 0, nil
	}
	if *millis < least.Milliseconds() || *millis > most.Milliseconds() {
		return 0, fsm.Invalid(field, "is %d; it must be from %s to %s", *millis, least, most)
	}
	return time.Duration(*millis) * time.Millisecond, nil
}

func pausing(by Actor, group string, length time.Duration) fsm.PauseGroup {
	pause := fsm.Pause{Group: group, Audit: by.Audit()}
	if length > 0 {
		pause.UntilMillis = pause.Audit.UnixMillis + length.Milliseconds()
	}
	return fsm.PauseGroup{Pause: pause}
}

// Resume lets a group consume on every broker name, however it was stopped.
func (s *Service) Resume(ctx context.Context, by Actor, request api.ResumeRequest) (api.Change, error) {
	if err := fsm.CheckExistingGroup("group", request.Group); err != nil {
		return api.Change{}, err
	}
	return s.carryOut(ctx, move{options: request.ChangeOptions, focus: onGroups(request.Group), subject: subjectOf("resume " + request.Group), prepare: func(state *fsm.State) (prepared, error) {
		return prepared{groups: []string{}, note: request.Group, edit: func(options fsm.ChangeOptions) fsm.Edit {
			return fsm.ResumeGroup{Audit: by.Audit(), Options: options, Group: request.Group}
		}, explain: func(reply *api.Change) {
			if _, losses := driftOf(state, request.Group); losses > 0 {
				reply.Warnings = append(reply.Warnings, "a broker has lost some of the group's records; see `gantryctl drift --group "+request.Group+"`")
			}
			if p, _ := state.Pause(request.Group); p.Successor != "" {
				reply.Warnings = append(reply.Warnings, fmt.Sprintf("group %s repeats all that %s has consumed since the handover; `gantryctl group handover %s %s` goes back without that",
					p.Group, p.Successor, p.Successor, p.Group))
			}
		}}, nil
	}})
}

// endPauses is part of the leader's duty. A deadline is a time of day, so it holds across leaders.
func (s *Service) endPauses(ctx context.Context, state *fsm.State) {
	ended := false
	for p := range state.Pauses() {
		if p.UntilMillis != 0 && time.Now().UnixMilli() >= p.UntilMillis {
			// A handover puts it off, and any other failure is tried again in a second.
			_, err := s.node.Propose(ctx, fsm.ResumeGroup{
				Audit: Actor{Name: "gantry"}.Audit(), Options: fsm.ChangeOptions{Note: p.Group + " at the end of its pause"}, Group: p.Group, UntilMillis: p.UntilMillis,
			})
			ended = ended || err == nil
		}
	}
	if ended {
		s.brokers.AwaitDelivery(ctx)
	}
}

// stopFIFO pauses for a moment the running FIFO groups that a change is about to move. A late
// acknowledgement could otherwise come just after a pop has taken the new offset, and overwrite it.
func (s *Service) stopFIFO(ctx context.Context, state *fsm.State, change fsm.Change) error {
	if state.Level() < fsm.JobLevel {
		return nil
	}
	change.Rows = slices.DeleteFunc(slices.Clone(change.Rows), func(r fsm.RowChange) bool {
		return !state.PopsInOrder(r.Broker, r.Group) || !state.Ownership(r.Broker, r.Group).Bypassed() || state.Disabled(r.Group)
	})
	for _, group := range groupsOf(change) {
		command := pausing(Actor{Name: "gantry"}, group, fifoPause)
		command.Options.Note = fmt.Sprintf("%s for %s, while this FIFO group is moved", group, fifoPause)
		if _, err := s.node.Propose(ctx, command); err != nil {
			return err
		}
	}
	return nil
}

// pauseOf returns nil unless a group is paused.
func pauseOf(state *fsm.State, group string) *api.Pause {
	if p, paused := state.Pause(group); paused {
		return describePause(p)
	}
	return nil
}

func describePause(p fsm.Pause) *api.Pause {
	described := &api.Pause{Actor: p.Audit.Actor, Since: timeOf(p.Audit.UnixMillis), HandedOverTo: p.Successor}
	if p.UntilMillis != 0 {
		described.Until = timeOf(p.UntilMillis)
	}
	return described
}
