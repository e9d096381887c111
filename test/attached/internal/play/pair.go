package play

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/history"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/attached/internal/schedule"
	"github.com/gantrymq/gantry/test/harness"
)

const (
	// With failedAttempts, a retry is under way for as long as a handover takes.
	retryDelay     = 500 * time.Millisecond
	failedAttempts = 2
	giveUpAfter    = 15 * time.Second
	pauseLength    = 2 * time.Second
)

// pair has a consumer for each of its groups that has been started. None is ever stopped.
type pair struct {
	history.Pair
	consumers map[string]interface{ Events() []client.Event }
}

func (p *Player) startPairs() {
	p.tb.Helper()
	for _, cfg := range p.schedule.Pairs {
		config := fsm.NewGroupConfig(cfg.Blue())
		config.Orderly = cfg.FIFO
		for _, b := range p.Simulator.Brokers() {
			b.Master().PutGroup(config)
		}
		next := &pair{Pair: history.Pair{Pair: cfg, Running: cfg.Blue()}, consumers: map[string]interface{ Events() []client.Event }{}}
		p.pairs = append(p.pairs, next)
		p.consume(next, next.Running)
	}
	for _, pair := range slices.DeleteFunc(slices.Clone(p.pairs), func(pair *pair) bool { return !pair.Standby }) {
		green := pair.Other(pair.Running)
		p.AwaitPoll()
		p.Retry("a pause", func() error {
			return p.Leader().Call(p.tb.Context(), http.MethodPost, "/v1/groups/pause", api.PauseRequest{Group: green, Like: pair.Running}, nil)
		})
		p.AwaitPoll()
		p.consume(pair, green)
	}
}

func (p *Player) consume(pair *pair, group string) {
	cfg := client.Config{Group: group, Topic: schedule.Orders, Java4: p.schedule.Java4, Retries: !pair.POP, Ordered: pair.FIFO, Fail: func(number int64, attempt int32) bool {
		return !pair.FIFO && attempt < failedAttempts && p.schedule.Faults.Fails(number)
	}}
	path := p.Direct()
	if pair.Relayed {
		path = p.Relayed()
	}
	switch {
	case pair.consumers[group] != nil:
	case pair.POP:
		popper := p.Popper(cfg, path)
		pair.consumers[group] = popper
		p.Go(popper.Run)
	default:
		consumer := p.ConsumerWith(cfg, path)
		pair.consumers[group] = consumer
		consumer.Go()
	}
}

func (p *Player) operatePair(step schedule.Step) bool {
	i := slices.IndexFunc(p.pairs, func(pair *pair) bool { return pair.Name == step.Group })
	if i < 0 {
		return false
	}
	running := p.pairs[i].Running
	post := func(path string, request any) { p.change(history.Change{}, http.MethodPost, path, request) }
	switch step.Action {
	case schedule.Handover:
		post("/v1/groups/handover", api.HandoverRequest{Source: running, Target: p.pairs[i].Other(running), GiveUpMillis: new(giveUpAfter.Milliseconds())})
	case schedule.Pause:
		post("/v1/groups/pause", api.PauseRequest{Group: running, ForMillis: new(pauseLength.Milliseconds())})
	case schedule.RewindPair:
		post("/v1/offsets/reset", api.ResetRequest{Group: running, Topic: schedule.Orders, To: api.Target{Shift: new(int64(-step.Count))}})
	case schedule.CancelHandover:
		p.call(func(n *scene.Node) { p.cancelHandover(n, running) })
	default:
		return false
	}
	return true
}

func (p *Player) cancelHandover(n *scene.Node, source string) {
	var list api.Jobs
	err := n.Call(p.tb.Context(), http.MethodGet, "/v1/jobs", nil, &list)
	for _, job := range list.Jobs {
		if job.Group == source && job.Active() && !job.HandedOver() {
			err = n.Call(p.tb.Context(), http.MethodPost, "/v1/jobs/cancel", api.CancelRequest{ID: job.ID}, nil)
		}
	}
	p.note("cancelled the handover of %s, if any: %v", source, err)
}

// settlePairs waits until each handover has finished or rolled back, and starts the consumers that it calls for.
func (p *Player) settlePairs() {
	p.tb.Helper()
	if p.pairs == nil {
		return
	}
	var list api.Jobs
	p.Retry("every handover to finish or roll back", func() error {
		list = api.Jobs{}
		err := p.Leader().Call(p.tb.Context(), http.MethodGet, "/v1/jobs", nil, &list)
		if i := slices.IndexFunc(list.Jobs, func(j api.Job) bool { return j.Active() && !j.HandedOver() }); i >= 0 {
			return fmt.Errorf("%+v", list.Jobs[i])
		}
		return err
	})
	for _, pair := range p.pairs {
		pair.Running, pair.HandedOver, pair.RolledBack = pair.Blue(), 0, 0
		for _, job := range slices.Backward(list.Jobs) {
			if job.Group == pair.Running && job.HandedOver() {
				pair.Running, pair.HandedOver = job.Target, pair.HandedOver+1
				pair.Abandoned = pair.Abandoned || strings.HasPrefix(job.State, "cancel")
			} else if job.Group == pair.Running {
				pair.RolledBack++
				p.note("job %d was rolled back: %s", job.ID, job.Problem)
			}
		}
		p.consume(pair, pair.Running)
	}
}

// finishPairs lets the groups run until delivered accepts the history, and their pauses have ended.
func (p *Player) finishPairs(delivered func(history.History) bool) {
	p.tb.Helper()
	p.settle()
	p.send(1)
	within(harness.Patience, judgeInterval, func() bool { return delivered(p.History()) })
	p.readChanges()
}

func (p *Player) historyOf(pair *pair) history.Pair {
	h := pair.Pair
	h.Events = map[string][]client.Event{}
	for _, group := range []string{pair.Blue(), pair.Other(pair.Blue())} {
		if c := pair.consumers[group]; c != nil {
			h.Events[group] = c.Events()
		}
		for _, b := range p.Simulator.Brokers() {
			if config, _ := b.Master().Group(group); config.ConsumeEnable {
				h.Enabled = append(h.Enabled, group)
			}
		}
	}
	h.Enabled = slices.Compact(h.Enabled)
	return h
}
