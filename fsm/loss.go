package fsm

import "iter"

// Loss marks a record for which the state holds the good value and the master does not.
type Loss struct {
	RecordKey
	// Seen is the master's bad offset.
	Seen int64 `json:"seen"`
}

func compareLosses(a, b Loss) int { return a.compare(b.RecordKey) }

// Loss returns the mark on a record.
func (s *State) Loss(key RecordKey) (Loss, bool) { return s.losses.Get(Loss{RecordKey: key}) }

// Losses yields what a broker has lost.
func (s *State) Losses(broker string) iter.Seq[Loss] {
	return filter(s.losses.all(), func(l Loss) bool { return l.Broker == broker })
}

func (s *State) clearLoss(key RecordKey) { s.losses.Delete(Loss{RecordKey: key}) }
