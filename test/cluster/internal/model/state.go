package model

// State is one shard. It is comparable, and Step never changes it in place.
type State struct {
	Offsets Table
	Holder  string // of the lock
}

// EmptyRow returns the row of a group that has no offsets.
func EmptyRow() Row { return filled(NoOffset) }

func filled(offset int64) (row Row) {
	for queue := range row {
		row[queue] = offset
	}
	return row
}

// Initial returns a shard that nothing has touched.
func Initial() (s State) {
	for group := range s.Offsets {
		s.Offsets[group] = EmptyRow()
	}
	return s
}

// Step returns the state after a request, and whether the reply is one that s allows.
// A write with an unknown outcome takes effect: that it never did is the same as
// its coming last.
func (s State) Step(r Request, reply Reply) (next State, allowed bool) {
	if r.Kind.Reads() {
		return s, s.shows(r, reply.Seen)
	}
	// A reset looks for its group first and writes later, so a delete may come between.
	if r.Kind == Reset && reply.Outcome == Refused {
		return s, s.Offsets[r.Group] == EmptyRow()
	}
	next, outcome := s.write(r)
	return next, reply.Outcome == outcome || reply.Outcome == Unknown
}

func (s State) shows(r Request, seen Table) bool {
	switch row := s.Offsets[r.Group]; r.Kind {
	case Query:
		return seen[r.Group][r.Queue] == row[r.Queue]
	case Progress:
		for queue := range row {
			row[queue] = max(0, row[queue])
		}
		return seen[r.Group] == row
	default:
		return seen == s.Offsets
	}
}

func (s State) write(r Request) (State, Outcome) {
	switch r.Kind {
	case Commit, Reset:
		if r.Queue == AllQueues {
			s.Offsets[r.Group] = filled(r.Offset)
		} else {
			s.Offsets[r.Group][r.Queue] = r.Offset
		}
	case Clone:
		if s.Offsets[r.Source] == EmptyRow() {
			return s, Refused
		}
		s.Offsets[r.Group] = s.Offsets[r.Source]
	case Delete:
		s.Offsets[r.Group] = EmptyRow()
	case Lock:
		if s.Holder != "" && s.Holder != r.Owner {
			return s, Refused
		}
		s.Holder = r.Owner
	case Unlock:
		if s.Holder == r.Owner {
			s.Holder = ""
		}
	default:
	}
	return s, Done
}
