package fsm

import (
	"cmp"
	"slices"
)

// Undo puts back what a recorded change replaced, and is recorded in its turn.
type Undo struct {
	Audit   Audit         `json:"audit"`
	Options ChangeOptions `json:"terms"`
	ID      uint64        `json:"id"`
	// Deletes makes the removal of a topic or a group a delete, which takes its offsets and reaches the brokers.
	Deletes bool `json:"deletes,omitempty"`
}

func (Undo) kind() kind { return kindUndo }

func (c Undo) level() int {
	if c.Deletes {
		return JobLevel
	}
	return 1
}

// Validate implements Command.
func (Undo) Validate() error { return nil }

func (c Undo) apply(s *State) Result {
	done, _ := s.Change(c.ID)
	result := s.applyWithOptions(c.plan, c.Audit, c.Options)
	if result.Refusal == nil && !result.Repeated {
		s.lowerEnds(done.Raised)
		if job, _ := s.Job(c.ID); job.Active() {
			s.endJob(job, Cancelled)
		}
	}
	return result
}

func (c Undo) plan(s *State) (Change, Result) {
	done, refusal := s.Change(c.ID)
	change := Change{Kind: ChangeUndo, Undoes: c.ID, Deletes: c.Deletes}
	if done.Redrive != nil {
		return change, Result{Refusal: refuse(Irreversible, "change %d concerns a job, and messages that were sent cannot be recalled; `gantryctl job cancel` stops one that is running", c.ID)}
	}
	if done.Kind == ChangeHandover {
		return change, Result{Refusal: refuse(Irreversible, "change %d is a handover; `gantryctl job cancel %d` rolls back one that is under way, and a handover the other way takes back one that is done", c.ID, c.ID)}
	}
	for _, p := range done.Pauses {
		change.notePause(s, p.Name, p.Before)
		refusal = cmp.Or(refusal, s.checkNoHandover(p.Name))
	}
	surviving := s.Surviving(Moment{Index: done.Index})
	for move := range done.Moves() {
		if s.Level() >= LineageLevel {
			move.Before = surviving(move.QueueKey, move.Before)
		}
		if now := s.Offset(move.QueueKey); now != NoOffset || move.Before != NoOffset {
			if s.startsAfresh(move.Broker, move.Topic) {
				move.Before = min(move.Before, 0) // The messages went with the topic.
			}
			change.move(move.QueueKey, now, move.Before)
		}
	}
	for _, t := range done.Topics {
		change.setTopic(s, t.Scope, t.Name, t.Before)
	}
	for _, g := range done.Groups {
		change.setGroup(s, g.Scope, g.Name, g.Before)
	}
	for _, e := range done.Settings {
		change.setSetting(s, e.Scope, e.Name, e.Before)
	}
	if c.Deletes {
		removed := map[Subject]bool{}
		for _, g := range change.Groups {
			removed[GroupSubject(g.Scope, g.Name)] = g.After == nil && done.Fresh
		}
		change.dropRows(s, func(row RowKey) bool { return removed[GroupSubject(row.Broker, row.Group)] })
	}
	return change, Result{Refusal: refusal}
}

// Overlaps returns, oldest first, the IDs of the later changes that touch
// something which an earlier one did.
func (s *State) Overlaps(earlier Change) []uint64 {
	overlaps := overlapping(earlier)
	var ids []uint64
	for later := range s.History() {
		if later.ID <= earlier.ID {
			break
		}
		if overlaps(later) {
			ids = append(ids, later.ID)
		}
	}
	slices.Reverse(ids)
	return ids
}

// overlapping returns a test of whether another change touches something that c does.
func overlapping(c Change) func(Change) bool {
	queues := map[RowKey][]int32{}
	for _, r := range c.Rows {
		if queues[r.RowKey] = r.Queues; !slices.IsSorted(r.Queues) {
			queues[r.RowKey] = slices.Sorted(slices.Values(r.Queues))
		}
	}
	sharesQueue := func(r RowChange) bool {
		ours := queues[r.RowKey]
		return slices.ContainsFunc(r.Queues, func(queue int32) bool {
			_, found := slices.BinarySearch(ours, queue)
			return found
		})
	}
	sharesTopic, sharesGroup, sharesSetting := sharing(c.Topics), sharing(c.Groups), sharing(c.Settings)
	return func(other Change) bool {
		return slices.ContainsFunc(other.Rows, sharesQueue) || sharesTopic(other.Topics) || sharesGroup(other.Groups) || sharesSetting(other.Settings) ||
			c.Redrive != nil && other.Redrive != nil && c.Redrive.Group == other.Redrive.Group
	}
}

func sharing[T any](earlier []ConfigChange[T]) func([]ConfigChange[T]) bool {
	names := map[[2]string]bool{}
	for _, c := range earlier {
		names[[2]string{c.Scope, c.Name}] = true
	}
	return func(later []ConfigChange[T]) bool {
		return slices.ContainsFunc(later, func(c ConfigChange[T]) bool { return names[[2]string{c.Scope, c.Name}] })
	}
}
