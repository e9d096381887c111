package schedule

import "slices"

// Pair is a blue and a green group of Orders, which hand over to each other.
type Pair struct {
	Name               string
	Relayed, POP, FIFO bool
	// Standby has green's consumer wait, paused. Otherwise it starts once green has been handed to.
	Standby bool
}

// Blue runs first.
func (p Pair) Blue() string { return p.Name + "-blue" }

// Other returns the pair's other group.
func (p Pair) Other(group string) string {
	if group == p.Blue() {
		return p.Name + "-green"
	}
	return p.Blue()
}

// Faults is how far those of a schedule of handovers go. The milder they are, the more is promised.
type Faults string

// The kinds, each of which includes those before it.
const (
	OfNodes Faults = "nodes"
	// OfMasters restarts and replaces them, and they lose offsets and configs, but no message.
	OfMasters Faults = "masters"
	OfTails   Faults = "tails"
)

// Fails reports whether the first attempts at a message fail. None does where a tail is lost,
// since a retry that is lost with it is gone whatever Gantry does.
func (f Faults) Fails(number int64) bool { return f != OfTails && number%9 == 0 }

// NewHandovers returns a seed's schedule of handovers. It has the layout and the faults that New may give.
func NewHandovers(seed uint64) Schedule {
	g := layOut(seed)
	g.Faults = []Faults{OfNodes, OfMasters, OfTails}[seed%3]
	g.Pairs = []Pair{{Name: "relayed", Relayed: true, Standby: g.oneIn(2)}, {Name: "direct", Standby: g.oneIn(2)}}
	if !slices.ContainsFunc(g.Brokers, func(b Broker) bool { return b.V4 }) {
		g.Pairs = append(g.Pairs, Pair{Name: "pop", POP: true, Relayed: g.oneIn(2), FIFO: g.oneIn(4), Standby: g.oneIn(2)})
	}
	g.Steps = []Step{g.send(), {Action: CatchUp}, {Action: Settle}}
	for _, b := range g.Brokers {
		g.Steps = append(g.Steps, Step{Action: pick(g, Flush, SyncSlaves, SyncSlaves), Broker: b.Name})
	}
	for range episodes {
		strands := [][]Step{{g.send()}, {g.send()}, g.faultWithin()}
		for _, pair := range g.Pairs {
			strands = append(strands, g.handover(pair.Name))
		}
		g.Steps = append(g.Steps, g.weave(strands)...)
	}
	return g.Schedule
}

// faultWithin leaves the steps that lose messages to OfTails.
func (g *generator) faultWithin() []Step {
	if g.Faults == OfNodes {
		return g.nameServerFault()
	}
	for {
		steps := slices.Concat(g.hindrance(), g.brokerFault())
		if g.Faults == OfTails || !slices.ContainsFunc(steps, func(s Step) bool {
			return s.Action == LoseTail || s.Action == PauseReplication || s.Action == FailoverFrozen
		}) {
			return steps
		}
	}
}

func (g *generator) handover(pair string) (steps []Step) {
	if g.oneIn(4) {
		steps = append(steps, Step{Action: Pause, Group: pair})
	}
	if g.Faults != OfNodes && g.oneIn(3) {
		steps = append(steps, Step{Action: RewindPair, Group: pair, Count: 1 + g.IntN(10)})
	}
	if steps = append(steps, Step{Action: Handover, Group: pair}); g.oneIn(6) {
		steps = append(steps, Step{Action: CancelHandover, Group: pair})
	}
	return steps
}
