package fsm

import (
	"cmp"
	"iter"
	"slices"
)

// Bounds of the history. Rewinds have their own, and forward moves the same again, so that a
// consumer that makes them without end never evicts an operator's change. Every replica must use the same,
// so changing one takes a new Level.
const (
	maxChanges     = 10000
	maxChangeBytes = 256 << 20
	maxRewinds     = 1000
	maxRewindBytes = 8 << 20
)

// ledger holds changes by ID, and drops the oldest to stay within its bounds.
type ledger struct {
	table[Change]
	bytes int
}

func compareChanges(a, b Change) int { return cmp.Compare(a.ID, b.ID) }

func newLedger() ledger { return ledger{table: newTable(compareChanges)} }

func (l ledger) freeze() ledger { return ledger{table: l.table.freeze(), bytes: l.bytes} }

func (l *ledger) put(change Change) {
	if old, replaced := l.Set(change); replaced {
		l.bytes -= old.size()
	}
	l.bytes += change.size()
}

func (l *ledger) remove(change Change) {
	if old, existed := l.Delete(change); existed {
		l.bytes -= old.size()
	}
}

// trim always keeps the newest change, however large, so that it can be undone.
func (l *ledger) trim(maxCount, maxBytes int) {
	for l.Len() > maxCount || l.bytes > maxBytes && l.Len() > 1 {
		oldest, _ := l.PopMin()
		l.bytes -= oldest.size()
	}
}

// size estimates the memory that a change holds.
func (c *Change) size() int {
	size := 512 + 400*len(c.Topics) + 600*len(c.Groups) + 64*len(c.Raised)
	for _, r := range c.Rows {
		size += 160 + 20*len(r.Queues)
	}
	for _, e := range c.Settings {
		for _, value := range []*string{e.Before, e.After} {
			if value != nil {
				size += 128 + len(*value)
			}
		}
	}
	return size
}

// record stores a change, under a new ID unless it extends a recorded one.
func (s *State) record(change Change) (id uint64) {
	if change.ID == 0 {
		s.meta.LastChange++
		change.ID = s.meta.LastChange
	}
	change.Index, change.Reshape, change.Deletes, change.KeptClosed = s.meta.Index, nil, false, nil
	s.keep(change)
	return change.ID
}

func (s *State) keep(change Change) {
	l := s.ledgerOf(change.Kind)
	if l.put(change); change.unasked() {
		l.trim(maxRewinds, maxRewindBytes)
	} else {
		l.trim(maxChanges, maxChangeBytes)
	}
}

func (s *State) ledgers() [3]*ledger { return [...]*ledger{&s.changes, &s.rewinds, &s.forwards} }

func (s *State) ledgerOf(kind ChangeKind) *ledger {
	switch kind {
	case ChangeRewind:
		return &s.rewinds
	case ChangeForward:
		return &s.forwards
	default:
		return &s.changes
	}
}

// Change returns a recorded change, or says why there is none.
func (s *State) Change(id uint64) (Change, *Refusal) {
	for _, l := range s.ledgers() {
		if change, ok := l.Get(Change{ID: id}); ok {
			return change, nil
		}
	}
	if id == 0 || id > s.meta.LastChange {
		return Change{}, refuse(NotFound, "there is no change %d", id)
	}
	return Change{}, refuse(NotFound, "change %d is so old that it has left the history", id)
}

// Requested returns the change that was made under a request id.
func (s *State) Requested(requestID string) (Change, bool) {
	if requestID != "" {
		for change := range s.changes.Reverse {
			if change.RequestID == requestID {
				return change, true
			}
		}
	}
	return Change{}, false
}

// History yields the recorded changes and rewinds, newest first.
func (s *State) History() iter.Seq[Change] {
	return func(yield func(Change) bool) {
		rewinds := append(s.rewinds.Items(), s.forwards.Items()...)
		slices.SortFunc(rewinds, compareChanges)
		for change := range s.changes.Reverse {
			for ; len(rewinds) > 0 && rewinds[len(rewinds)-1].ID > change.ID; rewinds = rewinds[:len(rewinds)-1] {
				if !yield(rewinds[len(rewinds)-1]) {
					return
				}
			}
			if !yield(change) {
				return
			}
		}
		for _, rewind := range slices.Backward(rewinds) {
			if !yield(rewind) {
				return
			}
		}
	}
}
