package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/words"
)

// HistoryQuery selects records. A blank field selects all.
type HistoryQuery struct {
	Group, Topic, Kind string
	// Partial lets Group and Topic match any part of a name, in either case.
	Partial bool
	// Sources adds the clones and handovers from Group.
	Sources bool
	// Actor matches any part of who made the change, or of where from.
	Actor        string
	Since, Until time.Time
	Limit        int
}

// History lists recorded changes, newest first.
func (s *Service) History(ctx context.Context, query HistoryQuery) (api.History, error) {
	if query.Kind != "" && !slices.Contains(changeKinds(), query.Kind) {
		return api.History{}, fsm.Invalid("kind", "is %.40q; it must be one of %s", query.Kind, strings.Join(changeKinds(), ", "))
	}
	state, err := s.node.View(ctx)
	if err != nil {
		return api.History{}, err
	}
	history, undone := api.History{Records: []api.Record{}}, undoneBy(state)
	for change := range state.History() {
		if !query.matches(change) {
			continue
		}
		if history.More = query.Limit > 0 && len(history.Records) == query.Limit; history.More {
			break
		}
		record := describeRecord(change)
		record.UndoneBy = undone[change.ID]
		history.Records = append(history.Records, record)
	}
	return history, nil
}

func changeKinds() []string {
	var names []string
	for _, kind := range []fsm.ChangeKind{
		fsm.ChangeClone, fsm.ChangeReset, fsm.ChangeUndo, fsm.ChangeImport, fsm.ChangeCheckpoint, fsm.ChangeBackup, fsm.ChangeToolCommit,
		fsm.ChangeRewind, fsm.ChangeTopics, fsm.ChangeDeleteTopic, fsm.ChangeGroups, fsm.ChangeDeleteGroup, fsm.ChangeSetting,
		fsm.ChangeObserved, fsm.ChangeClamp, fsm.ChangeRepair, fsm.ChangeAccept, fsm.ChangeForget,
		fsm.ChangeForward, fsm.ChangeSkip, fsm.ChangeRedrive, fsm.ChangeCancel, fsm.ChangePause, fsm.ChangeResume, fsm.ChangeHandover,
		fsm.ChangeAddBroker, fsm.ChangeDrainBroker,
	} {
		names = append(names, string(kind))
	}
	return names
}

func (q HistoryQuery) matches(change fsm.Change) bool {
	at := time.UnixMilli(change.Audit.UnixMillis)
	isGroup, isTopic := q.selects(q.Group), q.selects(q.Topic)
	source := q.Sources && isGroup(sourceOf(change))
	switch {
	case q.Kind != "" && q.Kind != string(change.Kind),
		!containsFold(change.Audit.Actor, q.Actor) && !containsFold(change.Audit.Address, q.Actor),
		!q.Since.IsZero() && at.Before(q.Since), !q.Until.IsZero() && at.After(q.Until):
		return false
	case q.Group == "" && (q.Topic == "" || slices.ContainsFunc(configNames(change.Topics), isTopic)),
		q.Topic == "" && (source || slices.ContainsFunc(append(configNames(change.Groups), configNames(change.Pauses)...), isGroup)),
		q.Topic == "" && change.Redrive != nil && isGroup(change.Redrive.Group):
		return true
	default:
		return slices.ContainsFunc(change.Rows, func(r fsm.RowChange) bool { return (source || isGroup(r.Group)) && isTopic(r.Topic) })
	}
}

// selects returns a test of names against one of the query's.
func (q HistoryQuery) selects(given string) func(string) bool {
	return func(name string) bool { return given == "" || name == given || q.Partial && containsFold(name, given) }
}

func containsFold(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(part))
}

// sourceOf returns the group that a clone or a handover read. Only its note has that.
func sourceOf(change fsm.Change) string {
	if change.Kind != fsm.ChangeClone && change.Kind != fsm.ChangeHandover {
		return ""
	}
	before, _, _ := strings.Cut(change.Note, " to ")
	return before[strings.LastIndexByte(before, ' ')+1:] // A job's number may come first.
}

// undoneBy returns, by change, the latest undo that still stands.
func undoneBy(state *fsm.State) map[uint64]uint64 {
	undone := map[uint64]uint64{}
	for change := range state.History() {
		if change.Undoes != 0 && undone[change.ID] == 0 && undone[change.Undoes] == 0 {
			undone[change.Undoes] = change.ID
		}
	}
	return undone
}

// Change returns one recorded change, with its values before and after.
func (s *Service) Change(ctx context.Context, id uint64) (api.Change, error) {
	state, err := s.node.View(ctx)
	if err != nil {
		return api.Change{}, err
	}
	change, refusal := state.Change(id)
	if refusal != nil {
		return api.Change{}, refusal
	}
	reply := s.describeRecorded(ctx, state, change, true)
	reply.Overlaps, reply.UndoneBy = state.Overlaps(change), undoneBy(state)[id]
	return reply, nil
}

// Undo puts back what a change replaced. It is a change itself, and can be undone.
func (s *Service) Undo(ctx context.Context, by Actor, request api.UndoRequest) (api.Change, error) {
	known, _ := s.node.Local().View().Change(request.ID)
	return s.carryOut(ctx, move{options: request.ChangeOptions, subject: subjectOf(request.ID), focus: onChange(known), remapKeys: request.RemapKeys, ask: by.asking(groupsOf(known)...), prepare: func(state *fsm.State) (prepared, error) {
		done, refusal := state.Change(request.ID)
		if refusal != nil {
			return prepared{}, refusal
		}
		if err := checkUndoSkipsNothing(state, done); err != nil {
			return prepared{}, err
		}
		command := fsm.Undo{Audit: by.Audit(), ID: request.ID, Deletes: state.Level() >= fsm.JobLevel && undoDeletes(done.Kind)}
		removals, destroys := s.undoRemovals(ctx, state, done, command)
		if destroys && !request.Destroy && !request.DryRun && request.Plan == "" {
			return prepared{}, Refusal("this undo deletes more than change %d made: messages, or other offsets. See its plan and name that, or consent with destroy", done.ID)
		}
		first, changedElsewhere, err := s.undoSettings(ctx, state, done)
		if err != nil {
			return prepared{}, err
		}
		return prepared{
			first: first, groups: append([]string{}, groupsOf(done)...), note: fmt.Sprintf("change %d (%s)", done.ID, done.Kind),
			edit: func(options fsm.ChangeOptions) fsm.Edit {
				command.Options = options
				return command
			},
			explain: func(reply *api.Change) {
				reply.Overlaps = state.Overlaps(done)
				reply.Warnings = slices.Concat(removals, undoWarnings(state, done, reply.Overlaps), truncationWarnings(truncatedSince(state, done)), changedElsewhere)
			},
		}, nil
	}})
}

// truncatedSince counts the queues in which what a change replaced counts messages that are lost.
func truncatedSince(state *fsm.State, done fsm.Change) (count int) {
	surviving := state.Surviving(fsm.Moment{Index: done.Index})
	for move := range done.Moves() {
		if surviving(move.QueueKey, move.Before) < move.Before {
			count++
		}
	}
	return count
}

func checkUndoSkipsNothing(state *fsm.State, done fsm.Change) error {
	if state.Level() < fsm.LineageLevel && truncatedSince(state, done) > 0 {
		return Refusal("a queue has been truncated since change %d, and only a cluster whose nodes are all upgraded can undo it without skipping messages", done.ID)
	}
	return nil
}

func undoWarnings(state *fsm.State, done fsm.Change, overlaps []uint64) (warnings []string) {
	if len(overlaps) > 0 {
		var ids []string
		for _, id := range overlaps {
			if later, _ := state.Change(id); later.Undoes == done.ID {
				warnings = append(warnings, fmt.Sprintf("change %d was already undone by change %d", done.ID, id))
			}
			ids = append(ids, fmt.Sprint(id))
		}
		warnings = append(warnings, fmt.Sprintf("later changes overlap change %d, and this undo overrides them: %s", done.ID, words.Abridge(ids)))
	}
	if id, isStep := done.HandoverStep(); isStep {
		warnings = append(warnings, fmt.Sprintf("change %d is one step of a handover, job %d, and undoing it alone can repeat messages or leave both groups paused; to go back, hand over the other way", done.ID, id))
	}
	if done.Kind == fsm.ChangeSkip {
		warnings = append(warnings, "the message stays in the dead letters too")
	}
	if job, _ := state.Job(done.ID); job.Forward.Source != "" {
		warnings = append(warnings, "no more retries are forwarded, but group "+job.Forward.Target+" keeps those that have been")
	}
	moved := 0
	for move := range done.Moves() {
		if now := state.Offset(move.QueueKey); now != move.After && now != move.Before {
			moved++
		}
	}
	if moved > 0 {
		warnings = append(warnings, fmt.Sprintf("the offset has moved since change %d in %d of the queues, and goes back to where it stood before that change there too", done.ID, moved))
	}
	return warnings
}
