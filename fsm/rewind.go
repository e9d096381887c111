package fsm

import (
	"slices"
	"strings"
)

// RewindLevel is the first Level that joins the parts of one outside reset, and records forward ones.
const RewindLevel = 3

const (
	// resetSpanMillis covers the 10 s that clients take to obey a reset, and the polls that then find it.
	resetSpanMillis = 20000
	// maxNamesBytes bounds the clients or brokers that one record names.
	maxNamesBytes = 2048
)

// recordUnasked records a move of one group that nobody asked Gantry for. A reset reaches it
// queue by queue and broker by broker, so it joins a recent record of other queues.
func (s *State) recordUnasked(change Change) {
	var earlier Change
	if s.Level() >= RewindLevel && change.unasked() {
		earlier = s.lastMoveOf(change.Rows[0].Group, change.Audit.UnixMillis-resetSpanMillis)
	}
	if !earlier.unasked() || overlapping(earlier)(change) || len(earlier.Audit.Actor)+len(earlier.Audit.Address) > maxNamesBytes {
		s.record(change)
		return
	}
	joined := draftOf(earlier)
	for m := range change.Moves() {
		joined.add(m.QueueKey, m.Before, m.After)
	}
	if change.Kind == ChangeRewind {
		joined.Kind = ChangeRewind
	}
	joined.Audit.Actor, joined.Audit.Address = listing(earlier.Audit.Actor, change.Audit.Actor), listing(earlier.Audit.Address, change.Audit.Address)
	s.ledgerOf(earlier.Kind).remove(earlier)
	s.keep(joined.Change) // Under its first index, so that an undo heeds any truncation since.
}

func (c *Change) unasked() bool { return c.Kind == ChangeRewind || c.Kind == ChangeForward }

func (s *State) lastMoveOf(group string, sinceMillis int64) (last Change) {
	for _, l := range s.ledgers() {
		for change := range l.Reverse {
			if change.Audit.UnixMillis < sinceMillis || change.ID < last.ID {
				break
			}
			if slices.ContainsFunc(change.Rows, func(r RowChange) bool { return r.Group == group }) {
				last = change
			}
		}
	}
	return last
}

func listing(names, name string) string {
	switch {
	case names == "":
		return name
	case name == "" || slices.Contains(strings.Split(names, ", "), name):
		return names
	default:
		return names + ", " + name
	}
}
