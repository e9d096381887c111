package play

import (
	"context"
	"slices"
	"time"

	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/history"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/attached/internal/schedule"
	"github.com/gantrymq/gantry/test/harness"
)

const (
	sendInterval = 150 * time.Millisecond
	// A fault may keep a consumer from catching up, or from saying goodbye.
	catchUpTime = 600 * time.Millisecond
	leaveTime   = 200 * time.Millisecond
)

// group is a group's consumers, of which only the last may be running.
type group struct {
	schedule.Group
	consumers []scene.Consumer
	online    []history.Span
	// stop is nil while it is offline.
	stop func()
}

func (g *group) consumer() scene.Consumer { return g.consumers[len(g.consumers)-1] }

func (p *Player) traffic(step schedule.Step) bool {
	switch step.Action {
	case schedule.Send:
		p.send(step.Count)
	case schedule.CatchUp:
		within(catchUpTime, harness.Poll, p.caughtUp)
	case schedule.StartGroup:
		p.start(p.groups[step.Group])
	case schedule.StopGroup, schedule.CrashGroup:
		p.stop(p.groups[step.Group], step.Action == schedule.StopGroup)
	default:
		return false
	}
	return true
}

func (p *Player) number() int64 {
	number := p.NextNumber()
	p.write(func(h *history.History) { h.Sent[number] = time.Now() })
	return number
}

// produce keeps a trickle of messages going through the relay.
func (p *Player) produce() (stop func()) {
	producer := p.Producer(schedule.Orders, p.Relayed())
	return p.Go(func(ctx context.Context) { producer.Run(ctx, sendInterval, p.number) })
}

// send stands for the producers that reach a master whatever has become of Gantry.
func (p *Player) send(count int) {
	queues := p.queues()
	for range count {
		for _, q := range queues {
			p.Simulator.Broker(q.BrokerName).Master().Send(q.Topic, q.QueueID, string(client.Body(p.number())))
		}
	}
}

func (p *Player) caughtUp() bool {
	for _, q := range p.queues() {
		master := p.Simulator.Broker(q.BrokerName).Master()
		_, end := master.Range(q.Topic, q.QueueID)
		for _, g := range p.groups {
			if g.stop != nil && g.Topic == q.Topic && (g.consumer().Position(q) < end || !g.Broadcasting && master.Offset(g.Name, q.Topic, q.QueueID) < end) {
				return false
			}
		}
		if slices.ContainsFunc(p.pairs, func(pair *pair) bool {
			return q.Topic == schedule.Orders && master.Offset(pair.Running, q.Topic, q.QueueID) < end
		}) {
			return false
		}
	}
	return true
}

// start gives a clustering group a new process. A broadcasting one keeps its client id and its offsets.
func (p *Player) start(g *group) {
	if g.stop != nil {
		return
	}
	if !g.Broadcasting || len(g.consumers) == 0 {
		path := p.Direct()
		if g.Relayed {
			path = p.Relayed()
		}
		g.consumers = append(g.consumers, p.ConsumerWith(client.Config{Group: g.Name, Topic: g.Topic, Broadcasting: g.Broadcasting, Java4: p.schedule.Java4}, path))
	}
	g.online = append(g.online, history.Span{From: time.Now()})
	g.stop = g.consumer().Go()
}

func (p *Player) stop(g *group, cleanly bool) {
	if g.stop == nil {
		return
	}
	g.stop()
	if c := g.consumer(); cleanly {
		ctx, cancel := context.WithTimeout(p.tb.Context(), leaveTime)
		defer cancel()
		for _, q := range c.Queues() {
			_ = c.Commit(ctx, q) // Its record shows which were acknowledged.
		}
		_ = c.Leave(ctx)
	} else {
		c.Crash()
	}
	g.stop, g.online[len(g.online)-1].To = nil, time.Now()
}

func (g *group) history() history.Group {
	recorded := history.Group{Name: g.Name, Topic: g.Topic, Relayed: g.Relayed, Broadcasting: g.Broadcasting, Online: slices.Clone(g.online)}
	if g.stop != nil {
		recorded.Online[len(g.online)-1].To = time.Now()
	}
	for _, c := range g.consumers {
		recorded.Events = append(recorded.Events, c.Events()...)
	}
	return recorded
}
