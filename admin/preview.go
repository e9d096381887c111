package admin

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
)

// A reset to the latest offset, say, would have other targets by the time that it is agreed to.
// So the node that shows such a plan remembers its targets, and those are what is applied.

const methodFindPreview cluster.Method[string, remembered] = "find-preview"

const (
	previewLife       = time.Hour
	maxPreviews       = 1024
	maxPreviewTargets = 1 << 20
	findPreviewWait   = time.Second
)

// remembered is one preview. Without Targets it stands for one that is not known.
type remembered struct {
	Targets []int64 `json:"targets,omitempty"`
	// Index is that of the state from which it was made.
	Index uint64 `json:"index,omitempty"`

	key string
	at  time.Time
}

type previews struct {
	mu      sync.Mutex
	list    []remembered // oldest first
	targets int
}

func (p *previews) add(r remembered) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.list, p.targets = append(p.list, r), p.targets+len(r.Targets)
	for len(p.list) > maxPreviews || p.targets > maxPreviewTargets && len(p.list) > 1 {
		p.targets -= len(p.list[0].Targets)
		p.list = slices.Delete(p.list, 0, 1)
	}
}

func (p *previews) find(_ context.Context, key string) (remembered, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range slices.Backward(p.list) {
		if r.key == key && time.Since(r.at) < previewLife {
			return r, nil
		}
	}
	return remembered{}, nil
}

// findPreview asks the other nodes too, since a plan may be applied through any.
func (s *Service) findPreview(ctx context.Context, key string) remembered {
	if own, _ := s.previews.find(ctx, key); own.Targets != nil {
		return own
	}
	ctx, cancel := context.WithTimeout(ctx, findPreviewWait)
	defer cancel()
	others := slices.DeleteFunc(s.node.Members(), func(m cluster.Member) bool { return m.ID == s.node.Self().ID })
	answers := make(chan remembered, len(others))
	for _, member := range others {
		go func() { // It ends with ctx.
			found, _ := methodFindPreview.Call(ctx, s.cfg.Transport, member, key) // The plan may hold without it.
			answers <- found
		}()
	}
	for range others {
		if found := <-answers; found.Targets != nil {
			return found
		}
	}
	return remembered{}
}

// pinnedTargets returns those of the plan that a move names. It returns none if the group that
// they were read from has been changed since, so that the plan is refused.
func (s *Service) pinnedTargets(ctx context.Context, state *fsm.State, m move, p prepared) []int64 {
	if !m.pins || m.options.Plan == "" || state.Level() < fsm.PlanLevel {
		return nil
	}
	preview := s.findPreview(ctx, m.keyed(m.options.Plan))
	for change := range state.History() {
		if change.Index <= preview.Index || p.source == "" {
			break
		}
		if slices.ContainsFunc(change.Rows, func(r fsm.RowChange) bool { return r.Group == p.source }) {
			return nil
		}
	}
	return preview.Targets
}
