package play

import (
	"slices"
	"time"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/history"
	"github.com/gantrymq/gantry/test/attached/internal/schedule"
	"github.com/gantrymq/gantry/test/simulator"
)

// staleMasterTime is how long a master that was replaced goes on after its thaw.
const staleMasterTime = 250 * time.Millisecond

func (p *Player) faultNameServers(step schedule.Step) bool {
	servers := p.Simulator.NameServers()
	switch one := servers[step.Count%len(servers)]; step.Action {
	case schedule.StopNameServers:
		for _, server := range servers {
			server.Stop()
		}
	case schedule.FreezeNameServer:
		one.Freeze()
	case schedule.StaleNameServer:
		one.SetStale(true)
	default:
		return false
	}
	return true
}

func (p *Player) healNameServers() {
	for _, server := range p.Simulator.NameServers() {
		server.Thaw()
		server.Start()
		server.SetStale(false)
	}
}

func (p *Player) faultBroker(step schedule.Step) bool {
	if step.Action == schedule.HealBrokers {
		p.healBrokers()
		return true
	}
	b := p.Simulator.Broker(step.Broker)
	switch master := b.Master(); step.Action {
	case schedule.CrashMaster:
		p.crash(master)
	case schedule.RestartMaster, schedule.LoseTail:
		p.restart(master, step.Count)
	case schedule.FreezeMaster:
		p.freeze(master)
	case schedule.Failover:
		p.promote(b, p.crash)
	case schedule.FailoverFrozen:
		p.promote(b, p.freeze)
	case schedule.Demote:
		if p.isV4(b) { // Only DLedger demotes a 4.9 master in place, and it shows no message that a majority lacks.
			onSlaves(b, (*simulator.Replica).ResumeReplication)
		}
		p.promote(b, func(*simulator.Replica) { p.brokerFails(b) })
	case schedule.PauseReplication:
		onSlaves(b, (*simulator.Replica).PauseReplication)
	case schedule.HideSlaves:
		onSlaves(b, func(r *simulator.Replica) { r.Block(func(c simulator.Call) bool { return c.Account() != "" }) })
	case schedule.SyncSlaves:
		onSlaves(b, (*simulator.Replica).SyncMetadata)
	case schedule.Flush:
		master.Flush()
	case schedule.SkewClocks:
		skew := time.Duration(step.Count) * time.Second
		p.skewClock(master, skew)
		onSlaves(b, func(r *simulator.Replica) { p.skewClock(r, -skew) })
	case schedule.SpoilWrite:
		p.brokerFails(b)
		actions := []simulator.Action{simulator.Fail, simulator.FailAfter, simulator.Disconnect, simulator.DisconnectAfter}
		p.traps = append(p.traps, master.Intercept(simulator.Rule{Action: actions[step.Count%len(actions)], Match: isOwnWrite}))
	default:
		return false
	}
	return true
}

func isOwnWrite(c simulator.Call) bool {
	writes := []remoting.Code{remoting.UpdateConsumerOffset, remoting.ResetOffset, remoting.UpdateTopic, remoting.DeleteTopicInBroker}
	return c.Fields.Get(client.Mark) == "" && slices.Contains(writes, c.Code)
}

func onSlaves(b *simulator.Broker, do func(*simulator.Replica)) {
	for _, r := range b.Slaves() {
		do(r)
	}
}

// brokerFails begins a fault, which settle ends.
func (p *Player) brokerFails(b *simulator.Broker) {
	p.write(func(h *history.History) {
		h.BrokerFaults = append(h.BrokerFaults, history.BrokerFault{Broker: b.Name(), Span: history.Span{From: time.Now()}})
	})
}

func (p *Player) isV4(b *simulator.Broker) bool {
	return slices.ContainsFunc(p.schedule.Brokers, func(cfg schedule.Broker) bool { return cfg.Name == b.Name() && cfg.V4 })
}

func (p *Player) skewClock(r *simulator.Replica, skew time.Duration) {
	if r.SetClockSkew(skew); skew < p.skews[r] && (r == r.Broker().Master() || r.IsMaster()) {
		p.write(func(h *history.History) {
			h.ClockSetbacks = append(h.ClockSetbacks, history.BrokerFault{Broker: r.Broker().Name(), Span: history.Span{From: time.Now(), To: time.Now()}})
		})
	}
	p.skews[r] = skew
}

func (p *Player) crash(r *simulator.Replica) {
	p.brokerFails(r.Broker())
	r.Crash()
	delete(p.frozen, r)
}

func (p *Player) freeze(r *simulator.Replica) {
	if r.Running() && !p.frozen[r] {
		p.brokerFails(r.Broker())
		r.Freeze()
		p.frozen[r] = true
	}
}

func (p *Player) restart(master *simulator.Replica, lose int) {
	p.crash(master)
	before := p.ends(master)
	master.LoseTail(lose)
	p.masterChanges(master, before)
	master.Start()
}

// promote replaces a master, which depose deals with first, if a slave can take over.
func (p *Player) promote(b *simulator.Broker, depose func(*simulator.Replica)) {
	old, slaves := b.Master(), b.Slaves()
	i := slices.IndexFunc(slaves, func(r *simulator.Replica) bool { return r.Running() && !p.frozen[r] && !r.IsMaster() })
	if i < 0 {
		return
	}
	depose(old)
	p.replaced[old] = p.masterChanges(slaves[i], p.ends(old))
	b.Promote(slaves[i])
	onSlaves(b, (*simulator.Replica).ResumeReplication)
}

func (p *Player) ends(r *simulator.Replica) map[history.Queue]int64 {
	ends := map[history.Queue]int64{}
	for _, q := range p.queues() {
		if q.BrokerName == r.Broker().Name() {
			_, ends[q] = r.Range(q.Topic, q.QueueID)
		}
	}
	return ends
}

// masterChanges records that a replica is about to serve, in place of one with those ends.
func (p *Player) masterChanges(next *simulator.Replica, old map[history.Queue]int64) history.MasterChange {
	change := history.MasterChange{At: time.Now(), Broker: next.Broker().Name(), Truncations: map[history.Queue]int64{}}
	for q, end := range p.ends(next) {
		if end < old[q] {
			change.Truncations[q] = end
		}
	}
	p.write(func(h *history.History) { h.MasterChanges = append(h.MasterChanges, change) })
	p.note("the master of %s is now %s", change.Broker, next.Addr())
	return change
}

// healBrokers leaves clocks skewed, and name servers as they are.
func (p *Player) healBrokers() {
	for _, trap := range p.traps {
		trap.Cancel()
	}
	p.traps = nil
	for _, b := range p.Simulator.Brokers() {
		if master := b.Master(); !master.Running() {
			p.restart(master, 0)
		}
		for _, r := range b.Replicas() {
			r.Unblock()
			r.Start()
			p.thaw(r)
			r.ResumeReplication()
		}
	}
}

// thaw lets a replaced master of 5.5 act as one for a while. On 4.9 it learns of the new
// term from its peers' first word, and no epoch would tell it from the real one. If it had
// messages that its successor lacks, that was no DLedger, and it takes a restart to be a slave.
func (p *Player) thaw(r *simulator.Replica) {
	if !p.frozen[r] {
		return
	}
	delete(p.frozen, r)
	replaced := r != r.Broker().Master()
	switch {
	case !replaced || r.Broker().Version() != simulator.V4:
	case len(p.replaced[r].Truncations) > 0:
		r.Restart()
	default:
		r.Demote()
	}
	before := p.ends(r)
	r.Thaw()
	if !replaced || !r.IsMaster() {
		return
	}
	time.Sleep(staleMasterTime)
	after, lost := p.ends(r), p.replaced[r].Truncations
	r.Demote()
	p.write(func(*history.History) { // What it took meanwhile is lost to the failover too.
		for q, end := range before {
			if _, recorded := lost[q]; !recorded && after[q] > end {
				lost[q] = end
			}
		}
	})
}
