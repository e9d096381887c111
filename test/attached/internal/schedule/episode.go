package schedule

import (
	"math/rand/v2"
	"slices"
)

// episodes is how often a schedule breaks things and lets them settle.
const episodes = 2

type generator struct {
	*rand.Rand
	Schedule
	online  map[string]bool
	deleted bool
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) send() Step { return Step{Action: Send, Count: 5 + g.IntN(30)} }

// opening gives most groups offsets, and leaves some of them offline and behind.
func (g *generator) opening() []Step {
	steps := []Step{g.send()}
	for _, group := range Groups() {
		if !g.oneIn(8) {
			steps = append(steps, g.toggle(group.Name))
		}
	}
	steps = append(steps, Step{Action: CatchUp})
	for _, b := range g.Brokers {
		steps = append(steps, Step{Action: pick(g, Flush, SyncSlaves), Broker: b.Name})
	}
	steps = append(steps, g.send(), Step{Action: CatchUp})
	for _, group := range Groups() {
		if g.online[group.Name] && g.oneIn(3) {
			steps = append(steps, g.toggle(group.Name))
		}
	}
	return steps
}

// episode shuffles faults, changes and traffic together. Each of those is a strand, whose
// own steps keep their order.
func (g *generator) episode() []Step {
	strands := [][]Step{g.brokerFault(), {g.send()}, g.changes(), g.comingsAndGoings()}
	for _, chance := range []struct {
		oneIn  int
		strand func() []Step
	}{{2, g.changes}, {2, g.topicChanges}, {4, g.brokerFault}, {2, g.hindrance}, {4, g.nameServerFault}} {
		if g.oneIn(chance.oneIn) {
			strands = append(strands, chance.strand())
		}
	}
	return g.weave(strands)
}

// weave also adds a fault of the nodes, mostly, and lets all settle.
func (g *generator) weave(strands [][]Step) (steps []Step) {
	for len(strands) > 0 {
		i := g.IntN(len(strands))
		steps = append(steps, strands[i][0])
		if strands[i] = strands[i][1:]; len(strands[i]) == 0 {
			strands = slices.Delete(strands, i, i+1)
		}
	}
	if !g.oneIn(4) {
		// Early, so that it covers much of the rest.
		steps = slices.Insert(steps, g.IntN(1+len(steps)*2/3), g.nodeFault())
		steps = append(steps, Step{Action: pick(g, HealNodes, HealBrokers)})
	}
	for i := range steps {
		steps[i].Pause = milliseconds(pick(g, 0, 0, 0, 0, 5, 20, 50, 120, 300))
	}
	// One pause outlasts an election, and now and then the clients' timeouts.
	steps[g.IntN(len(steps))].Pause = milliseconds(pick(g, 800, 800, 800, 800, 1500, 1500, 4500))
	return append(steps, Step{Action: Settle})
}

func (g *generator) nodeFault() Step {
	action := pick(g, KillNode, KillNode, FreezeNode, FreezeNode, PartitionNode, PartitionNode, BlindNode, MoveLeader, KillOthers, KillOthers, KillAll, FreezeAll, PartitionAll)
	if action == KillAll || action == FreezeAll || action == PartitionAll || action == MoveLeader {
		return Step{Action: action}
	}
	return Step{Action: action, Node: pick(g, Leader, Leader, Follower, RelayingNode, RelayingNode)}
}

func (g *generator) nameServerFault() []Step {
	return []Step{{Action: pick(g, StopNameServers, FreezeNameServer, StaleNameServer, StaleNameServer), Count: 1 + g.IntN(2)}}
}

func (g *generator) brokerFault() []Step {
	b := pick(g, g.Brokers...)
	on := func(action Action) Step { return Step{Action: action, Broker: b.Name} }
	promotion := on(pick(g, Failover, Failover, Demote, FailoverFrozen))
	switch kind := g.IntN(10); {
	case kind < 2:
		return []Step{on(RestartMaster)}
	case kind < 3:
		return []Step{on(pick(g, CrashMaster, FreezeMaster))}
	case b.Slaves == 0:
		return []Step{g.send(), {Action: CatchUp}, {Action: LoseTail, Broker: b.Name, Count: 1 + g.IntN(20)}, g.send()}
	case kind < 5:
		return []Step{promotion, g.send()}
	case kind < 6:
		return []Step{{Action: StaleNameServer, Count: 1 + g.IntN(2)}, promotion, {Action: HealBrokers}, g.send()}
	default:
		return []Step{on(PauseReplication), g.send(), {Action: CatchUp}, promotion, g.send()}
	}
}

// hindrance is what makes another fault harder to judge.
func (g *generator) hindrance() []Step {
	step := Step{Action: pick(g, SkewClocks, SkewClocks, HideSlaves, SpoilWrite, SpoilWrite, Flush, SyncSlaves), Broker: pick(g, g.Brokers...).Name}
	switch step.Action {
	case SkewClocks:
		step.Count = pick(g, -3600, -60, -2, 2, 60, 3600)
	case SpoilWrite:
		step.Count = 1 + g.IntN(4)
	default:
	}
	return []Step{step}
}

func (g *generator) changes() []Step {
	var names []string
	for _, group := range Groups() {
		if group.Topic == Orders && !group.Broadcasting {
			names = append(names, group.Name)
		}
	}
	g.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	step := Step{Action: pick(g, ResetToEarliest, ResetToLatest, Rewind, Rewind, Clone, Clone, Undo), Group: names[0]}
	switch step.Action {
	case Rewind:
		step.Count = 1 + g.IntN(30)
	case Clone:
		step.Source = names[1]
	case Undo:
		step.Group = ""
	default:
	}
	return pick(g, []Step{step}, []Step{step, {Action: Drift}}, []Step{step, {Action: Drift}}, []Step{step, {Action: Undo}})
}

func (g *generator) topicChanges() []Step {
	if g.deleted {
		g.deleted = false
		return []Step{{Action: CreateTopic}, g.send()}
	}
	if g.deleted = g.oneIn(3); g.deleted {
		return []Step{{Action: DeleteTopic}}
	}
	return []Step{{Action: DeleteTopic}, {Action: CreateTopic}, g.send()}
}

func (g *generator) comingsAndGoings() (steps []Step) {
	for range 1 + g.IntN(3) {
		steps = append(steps, g.toggle(pick(g, Groups()...).Name))
	}
	return steps
}

func (g *generator) toggle(group string) Step {
	if g.online[group] = !g.online[group]; g.online[group] {
		return Step{Action: StartGroup, Group: group}
	}
	return Step{Action: pick(g, StopGroup, StopGroup, CrashGroup), Group: group}
}
