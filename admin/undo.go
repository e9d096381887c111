package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/internal/words"
)

// undoDeletes is false for a change that only brought Gantry's copy in line with something else. What that added was not its own work.
func undoDeletes(kind fsm.ChangeKind) bool {
	return !slices.Contains([]fsm.ChangeKind{fsm.ChangeBackup, fsm.ChangeAccept, fsm.ChangeRepair, fsm.ChangeObserved, fsm.ChangeRewind, fsm.ChangeForward, fsm.ChangeClamp}, kind)
}

// elsewhere returns the names of the removed topics and groups that some other broker name has too.
func elsewhere(state *fsm.State, removed map[fsm.Subject]bool) (names []string) {
	for subject, goes := range removed {
		for t := range state.TopicsNamed(subject.Topic) {
			if goes && !removed[fsm.TopicSubject(t.Broker, t.Name)] {
				names = append(names, t.Name)
			}
		}
		for g := range state.GroupsNamed(subject.Group) {
			if goes && !removed[fsm.GroupSubject(g.Broker, g.Name)] {
				names = append(names, g.Name)
			}
		}
	}
	return names
}

// undoRemovals says what an undo removes, and reports whether that is more than the change made.
func (s *Service) undoRemovals(ctx context.Context, state *fsm.State, done fsm.Change, command fsm.Undo) (warnings []string, destroys bool) {
	if !command.Deletes {
		return nil, false
	}
	change, _ := state.Preview(command)
	made, removed := map[fsm.RowKey]bool{}, map[fsm.Subject]bool{}
	for _, r := range done.Rows {
		made[r.RowKey] = true
	}
	for _, t := range change.Topics {
		removed[fsm.TopicSubject(t.Scope, t.Name)] = t.After == nil
		destroys = destroys || t.After == nil && slices.ContainsFunc(state.KnownEnds(t.Scope, t.Name).Offsets, func(end int64) bool { return end > 0 })
	}
	var others, running, staying []string
	for _, g := range change.Groups {
		if removed[fsm.GroupSubject(g.Scope, g.Name)] = g.After == nil; g.After == nil && s.countMembers(state, g.Name) > 0 {
			running = append(running, g.Name)
		}
	}
	online := map[string][]string{}
	for group, members := range s.onlineMembers(state, append([]string{}, groupsOf(change)...), s.channels.Refresh(ctx)) {
		online[group] = members.IDs()
	}
	emptied := state.Emptied(change, online)
	for _, r := range change.Rows {
		group := fsm.GroupSubject(r.Broker, r.Group)
		if !made[r.RowKey] {
			others = append(others, r.Group)
		} else if s.attached() && slices.Contains(r.After, fsm.NoOffset) && !emptied[group] && !removed[group] && !removed[fsm.TopicSubject(r.Broker, r.Topic)] {
			staying = append(staying, r.Group)
		}
	}
	warn := func(groups []string, format string) {
		if groups = sorted.Set(groups); len(groups) > 0 {
			warnings = append(warnings, fmt.Sprintf(format, words.Abridge(groups)))
		}
	}
	warn(others, fmt.Sprintf("this also removes offsets that change %d did not make, of groups: %%s", done.ID))
	warn(elsewhere(state, removed), "these stay on the broker names that the change did not cover: %s")
	warn(running, "consumers are online, and create these groups again with default settings: %s")
	warn(staying, "a broker removes a group's offsets only all at once, and while it is stopped, so those that go to none stay and are adopted again: %s")
	return warnings, destroys || len(others) > 0
}
