package fsm

import "slices"

// Undo puts back what a recorded change replaced, and is recorded in its turn.
type Undo struct {
	Audit   Audit         `json:"audit"`
	Options ChangeOptions `json:"terms"`
	ID      uint64        `json:"id"`
}

func (Undo) kind() kind { return kindUndo }
func (Undo) level() int { return 1 }

// Validate implements Command.
func (Undo) Validate() error { return nil }

func (c Undo) apply(s *State) Result { return s.applyWithOptions(c.plan, c.Audit, c.Options) }

func (c Undo) plan(s *State) (Change, Result) {
	done, refusal := s.Change(c.ID)
	change := Change{Kind: ChangeUndo, Undoes: c.ID}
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
	return change, Result{Refusal: refusal}
}

// Overlaps returns, oldest first, the IDs of the later changes that touch
// something which an earlier one did.
func (s *State) Overlaps(earlier Change) []uint64 {
	queues := map[RowKey][]int32{}
	for _, r := range earlier.Rows {
		queues[r.RowKey] = slices.Sorted(slices.Values(r.Queues))
	}
	sharesQueue := func(r RowChange) bool {
		return slices.ContainsFunc(r.Queues, func(queue int32) bool {
			_, found := slices.BinarySearch(queues[r.RowKey], queue)
			return found
		})
	}
	sharesTopic, sharesGroup, sharesSetting := sharing(earlier.Topics), sharing(earlier.Groups), sharing(earlier.Settings)
	var ids []uint64
	for later := range s.History() {
		if later.ID <= earlier.ID {
			break
		}
		if slices.ContainsFunc(later.Rows, sharesQueue) || sharesTopic(later.Topics) || sharesGroup(later.Groups) || sharesSetting(later.Settings) {
			ids = append(ids, later.ID)
		}
	}
	slices.Reverse(ids)
	return ids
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
