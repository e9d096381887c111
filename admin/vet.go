package admin

import (
	"context"
	"slices"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
)

func (s *Service) checkAttached() error {
	if s.attached == nil {
		return refusal("this node is standalone; start it with --attach to put it beside real brokers")
	}
	return nil
}

// checkManaged refuses a change rather than keep it for the day when --manage is given.
func (s *Service) checkManaged() error {
	if s.attached != nil && !s.cfg.Manage {
		return refusal("Gantry only reads the brokers, since it was started without --manage; a dry run still shows the plan")
	}
	return nil
}

// vet refuses a change that the attached brokers must not get, and warns of what they cannot.
func (s *Service) vet(ctx context.Context, state *fsm.State, edit fsm.Edit, dryRun bool) (warnings []string, _ error) {
	if s.attached == nil {
		return nil, nil
	}
	if err := edit.Validate(); err != nil {
		return nil, err
	}
	change, result := state.Preview(edit)
	if err := result.Err(); err != nil {
		return nil, err
	}
	if err := s.checkWritable(state, change); err != nil && !dryRun {
		return nil, err
	} else if err != nil {
		warnings = append(warnings, api.CannotApply+err.Error())
	}
	var direct []string
	for _, r := range change.Rows {
		switch a := state.Ownership(r.Broker, r.Group); {
		case change.Kind == fsm.ChangeDeleteTopic || change.Kind == fsm.ChangeDeleteGroup:
		case a.Owner == fsm.OwnerPOP:
			return nil, popRefusal(r.Group, r.Broker)
		case a.Direct > 0:
			direct = append(direct, r.Group)
		}
	}
	if len(direct) > 0 {
		warnings = append(warnings, "the brokers must move the direct consumers of "+abridge(sortedSet(direct))+
			"; a 4.x broker can move them only to a time, and otherwise gets the change once they have stopped")
	}
	if removes(change) && change.Kind != fsm.ChangeDeleteTopic && change.Kind != fsm.ChangeDeleteGroup {
		warnings = append(warnings, "what this removes stays on the brokers and is adopted again: only a delete is passed on")
	}
	return warnings, s.checkEnds(ctx, state, change)
}

func (s *Service) checkWritable(state *fsm.State, change fsm.Change) error {
	if err := s.checkManaged(); err != nil {
		return err
	}
	var names []string
	for _, r := range change.Rows {
		names = append(names, r.Broker)
	}
	for _, name := range sortedSet(slices.Concat(names, configScopes(change.Topics), configScopes(change.Groups))) {
		if b, _ := state.Broker(name); s.attached.Held(b) != "" && change.Kind != fsm.ChangeRepair {
			return refusal("broker %s is on hold because %s; see `gantryctl drift`, then repair or accept it", name, s.attached.Held(b))
		}
	}
	return nil
}

func configScopes[Config any](changes []fsm.ConfigChange[Config]) (scopes []string) {
	for _, c := range changes {
		scopes = append(scopes, c.Scope)
	}
	return scopes
}

func removes(change fsm.Change) bool {
	return slices.ContainsFunc(change.Rows, func(r fsm.RowChange) bool { return slices.Contains(r.After, fsm.NoOffset) }) ||
		slices.ContainsFunc(change.Topics, func(t fsm.ConfigChange[fsm.TopicConfig]) bool { return t.After == nil }) ||
		slices.ContainsFunc(change.Groups, func(g fsm.ConfigChange[fsm.GroupConfig]) bool { return g.After == nil })
}

// checkEnds refuses an offset beyond its queue's end, which would skip messages that are yet
// to come. A clone only copies what is there, and a repair stops at the end by itself.
func (s *Service) checkEnds(ctx context.Context, state *fsm.State, change fsm.Change) error {
	if change.Kind == fsm.ChangeClone || change.Kind == fsm.ChangeRepair {
		return nil
	}
	for m := range change.Moves() {
		end := state.QueueEnd(m.Broker, m.Topic, m.Queue)
		if _, attached := state.Broker(m.Broker); !attached || m.After <= end || m.After == m.Before {
			continue
		}
		master, err := s.attached.Registered(ctx, state, m.Broker)
		if err == nil {
			end, err = master.End(ctx, m.Topic, m.Queue)
		}
		if err != nil {
			return refusal("offset %d may be beyond the end of queue %d of topic %s, and broker %s cannot be asked, so nothing was applied: %v", m.After, m.Queue, m.Topic, m.Broker, err)
		}
		if m.After > end {
			return refusal("offset %d is beyond the end of queue %d of topic %s on broker %s, which is %d; nothing was applied", m.After, m.Queue, m.Topic, m.Broker, end)
		}
	}
	return nil
}
