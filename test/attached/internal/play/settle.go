package play

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/test/attached/internal/history"
	"github.com/gantrymq/gantry/test/attached/internal/schedule"
	"github.com/gantrymq/gantry/test/harness"
)

const judgeInterval = 100 * time.Millisecond

func (p *Player) settle() {
	p.tb.Helper()
	p.healBrokers()
	p.healNameServers()
	p.healNodes()
	p.calls.Wait()
	p.settlePairs()
	p.AwaitPoll()
	p.Await("a report of drift", func() bool { return p.drift(p.Leader(), true) })
	p.write(func(h *history.History) {
		for i := range h.BrokerFaults {
			if h.BrokerFaults[i].To.IsZero() {
				h.BrokerFaults[i].To = time.Now()
			}
		}
	})
}

// finish sends each queue a last message, behind which no skip can hide.
func (p *Player) finish(delivered func(history.History) bool) {
	p.tb.Helper()
	p.note("the steps have ended")
	if steps := p.schedule.Steps; steps[len(steps)-1].Action != schedule.Settle {
		p.settle()
	}
	p.send(1)
	// A topic that Gantry writes back during the first round brings messages for a second.
	if p.drain(delivered) && !delivered(p.History()) {
		p.drain(delivered)
	}
}

// drain reports whether the relayed groups had everything when they were stopped.
func (p *Player) drain(delivered func(history.History) bool) (all bool) {
	p.tb.Helper()
	for _, g := range schedule.Groups() {
		if g.Relayed {
			p.start(p.groups[g.Name])
		} else {
			p.stop(p.groups[g.Name], true)
		}
	}
	p.readChanges()
	within(harness.Patience, judgeInterval, func() bool {
		all = delivered(p.History())
		return all
	})
	for _, g := range schedule.Groups() {
		p.stop(p.groups[g.Name], true)
	}
	p.Retry("every change to be delivered, or left to the operator", func() error {
		var list api.Brokers
		if err := p.Leader().Call(p.tb.Context(), http.MethodGet, "/v1/brokers", nil, &list); err != nil {
			return err
		}
		if slices.ContainsFunc(list.Pending, func(d api.Delivery) bool { return d.State != api.StateUnconfirmed }) {
			return fmt.Errorf("still pending: %+v", list.Pending)
		}
		return nil
	})
	p.settle()
	p.readChanges()
	return all
}
