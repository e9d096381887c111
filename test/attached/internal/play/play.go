// Package play carries out a schedule on a scene, and records its history. It judges nothing
// but that the cluster recovers once the faults have ended.
package play

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gantrymq/gantry/test/attached/internal/history"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/attached/internal/schedule"
	"github.com/gantrymq/gantry/test/simulator"
)

// Player belongs to the test's goroutine.
type Player struct {
	*scene.Scene
	tb       testing.TB
	schedule schedule.Schedule

	groups map[string]*group
	pairs  []*pair
	nodes  nodeFaults
	// frozen are the replicas that cannot be promoted for that reason.
	frozen map[*simulator.Replica]bool
	// replaced holds the failover that last ended each replica's time as the master.
	replaced map[*simulator.Replica]history.MasterChange
	skews    map[*simulator.Replica]time.Duration
	traps    []*simulator.Trap
	// calls are the operator's, which steps do not wait out.
	calls        sync.WaitGroup
	callsStarted int
	// recorded is what Gantry's history holds besides the operator's changes.
	recorded []history.Note

	// mu guards the rest, which those calls and the producer write too.
	mu     sync.Mutex
	record history.History
	// requests are by the actor's name, which is new for each.
	requests map[string]history.Change
	undoable []uint64
}

// New starts the cluster that a schedule describes.
func New(tb testing.TB, s schedule.Schedule) *Player {
	tb.Helper()
	cfg := scene.Config{Simulator: simulator.Config{NameServers: 2}, Topics: map[string]int32{schedule.Orders: s.Queues, schedule.Scratch: 1}}
	for _, b := range s.Brokers {
		broker := simulator.BrokerConfig{Name: b.Name, Slaves: b.Slaves, Controller: b.Slaves > 0}
		if b.V4 {
			broker.Version = simulator.V4
		}
		if s.Pairs != nil {
			broker.RetryDelay = retryDelay
		}
		if b.Timers {
			broker.FlushInterval, broker.SyncInterval = time.Second, time.Second
			broker.SlaveRead, broker.NoMessageInMemory = true, true
		}
		cfg.Simulator.Brokers = append(cfg.Simulator.Brokers, broker)
	}
	p := &Player{
		Scene: scene.Start(tb, cfg), tb: tb, schedule: s,
		groups: map[string]*group{}, frozen: map[*simulator.Replica]bool{}, skews: map[*simulator.Replica]time.Duration{}, requests: map[string]history.Change{},
		replaced: map[*simulator.Replica]history.MasterChange{},
		record:   history.History{Faults: s.Faults, Topics: []string{schedule.Orders, schedule.Scratch}, Sent: map[int64]time.Time{}},
	}
	for _, g := range schedule.Groups() {
		p.groups[g.Name] = &group{Group: g}
	}
	tb.Cleanup(p.calls.Wait)
	return p
}

// Play takes every step. It then lets the relayed groups read until delivered accepts the
// history, or for harness.Patience.
func (p *Player) Play(delivered func(history.History) bool) {
	p.tb.Helper()
	p.startPairs()
	stopProducer := p.produce()
	for i, step := range p.schedule.Steps {
		if step.Action != "" {
			p.note("step %d: %v", i+1, step)
			p.take(step)
			time.Sleep(step.Pause)
		}
	}
	if stopProducer(); p.pairs != nil {
		p.finishPairs(delivered)
	} else {
		p.finish(delivered)
	}
}

func (p *Player) take(step schedule.Step) {
	p.tb.Helper()
	if step.Action == schedule.Settle {
		p.settle()
		return
	}
	parts := []func(schedule.Step) (known bool){p.traffic, p.operate, p.operatePair, p.faultNodes, p.faultNameServers, p.faultBroker}
	if !slices.ContainsFunc(parts, func(take func(schedule.Step) bool) bool { return take(step) }) {
		p.tb.Fatalf("nothing carries out %q", step.Action)
	}
}

func (p *Player) write(edit func(*history.History)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit(&p.record)
}

func (p *Player) note(format string, args ...any) {
	p.write(func(h *history.History) {
		h.Notes = append(h.Notes, history.Note{At: time.Now(), Text: fmt.Sprintf(format, args...)})
	})
}

// queues returns those that the masters have now. Any goroutine may call it.
func (p *Player) queues() (queues []history.Queue) {
	for _, b := range p.Simulator.Brokers() {
		for _, name := range []string{schedule.Orders, schedule.Scratch} {
			topic, _ := b.Master().Topic(name)
			for id := range topic.ReadQueues {
				queues = append(queues, history.Queue{BrokerName: b.Name(), Topic: name, QueueID: id})
			}
		}
	}
	return queues
}

// within polls until something has happened, and does not mind if it never does.
func within(limit, interval time.Duration, happened func() bool) {
	for end := time.Now().Add(limit); !happened() && time.Now().Before(end); {
		time.Sleep(interval)
	}
}
