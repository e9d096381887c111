package lineage

import "github.com/gantrymq/gantry/fsm"

// Proof is an offset that a node has verified, with the master whose messages it counts.
type Proof struct {
	Offset int64      `json:"offset"`
	Run    fsm.Master `json:"run"`
	// Since is that of the registered master then, since one run may be the master twice.
	// Early means that this was not yet Run.
	Since uint64 `json:"since,omitempty"`
	Early bool   `json:"early,omitempty"`
	// After is the log index of the queue's latest truncation which the node knew of.
	After uint64 `json:"after,omitempty"`
}

func (v view) prove(offset int64, run fsm.Master) Proof {
	return Proof{Offset: offset, Run: run, Since: v.broker.Since, Early: run != v.broker.Master, After: v.lastTruncation()}
}

// Under returns how much of the offset holds for the present master, registered or not, or
// NoOffset if another master may have come in between.
func (p Proof) Under(master fsm.Master, b fsm.Broker, l fsm.Lineage) int64 {
	since := b.Since
	if p.Early && master == b.Master {
		since = b.Preceding
	}
	if p.Run != master || p.Since != since || !p.Early && master != b.Master {
		return fsm.NoOffset
	}
	return l.Kept(p.Offset, p.After)
}
