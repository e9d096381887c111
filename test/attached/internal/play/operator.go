package play

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/test/attached/internal/history"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/attached/internal/schedule"
)

// callTime is how long a step waits for a call. Later steps then strike while it is under way.
const callTime = 300 * time.Millisecond

func (p *Player) operate(step schedule.Step) bool {
	reset := func(to api.Target) {
		p.change(history.Change{Kind: history.Reset}, http.MethodPost, "/v1/offsets/reset", api.ResetRequest{Group: step.Group, Topic: schedule.Orders, To: to})
	}
	switch step.Action {
	case schedule.ResetToEarliest:
		reset(api.Target{Earliest: true})
	case schedule.ResetToLatest:
		reset(api.Target{Latest: true})
	case schedule.Rewind:
		reset(api.Target{Shift: new(int64(-step.Count))})
	case schedule.Clone:
		p.change(history.Change{Kind: history.Clone, Source: step.Source}, http.MethodPost, "/v1/offsets/clone", api.CloneRequest{Source: step.Source, Target: step.Group})
	case schedule.Undo:
		if id := p.takeUndoable(); id != 0 {
			p.change(history.Change{Kind: history.Undo}, http.MethodPost, "/v1/undo", api.UndoRequest{ID: id, Destroy: true})
		}
	case schedule.CreateTopic:
		p.change(history.Change{Kind: history.Create}, http.MethodPost, "/v1/topics", api.NewTopic{Name: schedule.Scratch, TopicSettings: api.TopicSettings{Queues: new(int32(1))}})
	case schedule.DeleteTopic:
		p.change(history.Change{Kind: history.Delete}, http.MethodDelete, "/v1/topics/"+schedule.Scratch, nil)
	case schedule.Drift:
		p.call(func(n *scene.Node) { p.drift(n, false) })
	default:
		return false
	}
	return true
}

// call takes the running nodes in turn, be they frozen or cut off: an operator cannot tell.
func (p *Player) call(do func(*scene.Node)) {
	for range p.Nodes {
		p.callsStarted++
		if n := p.Nodes[p.callsStarted%len(p.Nodes)]; n.Running() {
			done := make(chan struct{})
			p.calls.Go(func() {
				defer close(done)
				do(n)
			})
			select {
			case <-done:
			case <-time.After(callTime):
			}
			return
		}
	}
}

func (p *Player) change(c history.Change, method, path string, request any) {
	actor := fmt.Sprint("operator-", p.callsStarted)
	p.call(func(n *scene.Node) {
		var reply struct{ ID, Change uint64 } // A delete names its change in the second.
		c.From = time.Now()
		err := n.CallAs(p.tb.Context(), actor, method, path, request, &reply)
		c.To, c.Acknowledged, c.ID = time.Now(), err == nil, max(reply.ID, reply.Change)
		if err != nil {
			p.note("the %s of %s through %s failed: %v", c.Kind, history.Clock(c.From), n.ID, err)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.requests[actor] = c; c.ID != 0 && c.Kind != history.Undo {
			p.undoable = append(p.undoable, c.ID)
		}
	})
}

func (p *Player) takeUndoable() (id uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.undoable) - 1; last >= 0 {
		id, p.undoable = p.undoable[last], p.undoable[:last]
	}
	return id
}

// drift reports whether the command gave a report. Any goroutine may call it.
func (p *Player) drift(n *scene.Node, settled bool) bool {
	check := history.Check{Before: p.masters(), Span: history.Span{From: time.Now()}, Settled: settled}
	out := n.Ctl("drift", "--output", "json")
	check.To, check.After, check.ExitCode = time.Now(), p.masters(), out.Code
	if err := json.Unmarshal([]byte(out.Stdout), &check.Drift); err != nil && out.Code != 0 {
		p.note("drift through %s exited with %d: %s", n.ID, out.Code, out.Stderr)
		return false
	}
	p.write(func(h *history.History) { h.Checks = append(h.Checks, check) })
	return true
}
