package verdict

import (
	"maps"
	"slices"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/history"
	"github.com/gantrymq/gantry/test/attached/internal/schedule"
)

// Handovers applies the verdicts on a schedule of handovers.
func Handovers(h history.History) []Violation {
	return slices.Concat(PairDelivery(h), pairRepeats(h), popRaises(h))
}

func timesGot(pair history.Pair) map[int64]int {
	times := map[int64]int{}
	for _, e := range slices.Concat(slices.Collect(maps.Values(pair.Events))...) {
		if e.Kind == client.Got {
			times[e.Number]++
		}
	}
	return times
}

// PairDelivery finds the messages that neither group of a pair has got, and checks that just the right one runs.
func PairDelivery(h history.History) (found []Violation) {
	for _, pair := range h.Pairs {
		if !slices.Equal(pair.Enabled, []string{pair.Running}) {
			found = append(found, violation(WrongRunner, "%s should run, and the masters let %v", pair.Running, pair.Enabled))
		}
		times := timesGot(pair)
		for _, m := range h.Final {
			// Where the broker keeps the offsets, a lost tail makes any group skip what takes its place.
			excused := (pair.POP || !pair.Relayed) && truncatedBelow(h, m.Queue, m.Offset+1, history.Span{To: h.Sent[m.Number]}) ||
				pair.Abandoned && h.Faults.Fails(m.Number)
			if m.Queue.Topic == schedule.Orders && times[m.Number] == 0 && !excused {
				found = append(found, violation(Skipped, "neither group of pair %s got #%d, at %d of %v", pair.Name, m.Number, m.Offset, m.Queue))
			}
		}
	}
	return found
}

// pairRepeats holds pull consumers to each message once, while only nodes fail. A retry is forwarded at least once.
func pairRepeats(h history.History) (found []Violation) {
	for _, pair := range h.Pairs {
		for number, times := range timesGot(pair) {
			if times > 1 && h.Faults == schedule.OfNodes && !pair.POP && !h.Faults.Fails(number) {
				found = append(found, violation(Repeated, "pair %s got #%d %d times", pair.Name, number, times))
			}
		}
	}
	return found
}

// popRaises finds the offsets that Gantry wrote for a POP group, and that no operator's change had put it at or beyond.
func popRaises(h history.History) (found []Violation) {
	for _, w := range h.Writes {
		pops := slices.ContainsFunc(h.Pairs, func(p history.Pair) bool { return p.POP && (w.Group == p.Blue() || w.Group == p.Other(p.Blue())) })
		ordered := !pops || w.Offset == 0 || w.Code != remoting.ResetOffset && !w.Raised
		for _, m := range movesOf(h, w.Position) {
			ordered = ordered || w.Offset <= m.New
		}
		if !ordered {
			found = append(found, violation(POPRaised, "at %s Gantry wrote %d for %v", history.Clock(w.At), w.Offset, w.Position))
		}
	}
	return found
}
