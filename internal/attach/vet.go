package attach

import (
	"context"
	"slices"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
)

// CheckManaged refuses a change rather than keep it for the day when --manage is given.
func (rc *Reconciler) CheckManaged() error {
	if !rc.cfg.Manage {
		return admin.Refusal("Gantry only reads the brokers, since it was started without --manage; a dry run still shows the plan")
	}
	return nil
}

// Vet refuses a change that the attached brokers must not get, and warns of what they cannot.
func (rc Brokers) Vet(ctx context.Context, state *fsm.State, edit fsm.Edit, dryRun bool) (warnings []string, _ error) {
	if err := edit.Validate(); err != nil {
		return nil, err
	}
	change, result := state.Preview(edit)
	if err := result.Err(); err != nil {
		return nil, err
	}
	if err := rc.checkWritable(state, change); err != nil && !dryRun {
		return nil, err
	} else if err != nil {
		warnings = append(warnings, api.CannotApply+err.Error())
	}
	if change.Kind != fsm.ChangeDeleteTopic && change.Kind != fsm.ChangeDeleteGroup {
		moving, err := rc.VetMoves(ctx, state, change)
		if err != nil {
			return nil, err
		}
		warnings = append(warnings, moving...)
	}
	if removes(change) && !change.Deletes {
		warnings = append(warnings, "what this removes stays on the brokers and is adopted again: only a delete or an undo is passed on")
	}
	return warnings, rc.checkEnds(ctx, state, change)
}

func (rc Brokers) checkWritable(state *fsm.State, change fsm.Change) error {
	if err := rc.CheckManaged(); err != nil {
		return err
	}
	var names []string
	for _, r := range change.Rows {
		names = append(names, r.Broker)
	}
	if change.Redrive != nil {
		for _, part := range change.Redrive.Parts {
			if part.From < part.End {
				names = append(names, part.Broker)
			}
		}
	}
	for _, name := range sorted.Set(slices.Concat(names, configScopes(change.Topics), configScopes(change.Groups))) {
		if err := rc.CheckWritable(state, name); err != nil && change.Kind != fsm.ChangeRepair {
			return err
		}
	}
	return nil
}

// CheckWritable refuses a broker that is only read, or is on hold.
func (rc Brokers) CheckWritable(state *fsm.State, name string) error {
	if b, _ := state.Broker(name); rc.cfg.Manage && rc.held(b) != "" {
		return admin.Refusal("broker %s is on hold because %s; see `gantryctl drift`, then repair or accept it", name, rc.held(b))
	}
	return rc.CheckManaged()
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
// to come. A repair stops at the end by itself.
func (rc Brokers) checkEnds(ctx context.Context, state *fsm.State, change fsm.Change) error {
	if change.Kind == fsm.ChangeRepair {
		return nil
	}
	unreachable := map[string]bool{}
	for m := range change.Moves() {
		end := state.QueueEnd(m.Broker, m.Topic, m.Queue)
		if _, attached := state.Broker(m.Broker); !attached || m.After <= end || m.After == m.Before || unreachable[m.Broker] {
			continue
		}
		master, err := rc.registeredMaster(ctx, state, m.Broker)
		if err == nil {
			end, err = master.End(ctx, m.Topic, m.Queue)
		}
		if err != nil && change.Kind == fsm.ChangeClone { // A relayed commit is often newer than the last poll.
			unreachable[m.Broker] = true
			continue
		}
		if err != nil {
			return admin.Refusal("offset %d may be beyond the end of queue %d of topic %s, and broker %s cannot be asked, so nothing was applied: %v", m.After, m.Queue, m.Topic, m.Broker, err)
		}
		if m.After > end {
			return admin.Refusal("offset %d is beyond the end of queue %d of topic %s on broker %s, which is %d; nothing was applied", m.After, m.Queue, m.Topic, m.Broker, end)
		}
	}
	return nil
}
