package admin

import (
	"context"
	"sync"
)

// backlog counts work in progress, for waiters that can give up.
type backlog struct {
	mu      sync.Mutex
	count   int
	drained chan struct{}
}

func (b *backlog) add() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.count++; b.count == 1 {
		b.drained = make(chan struct{})
	}
}

func (b *backlog) done() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.count--; b.count == 0 {
		close(b.drained)
	}
}

func (b *backlog) wait(ctx context.Context) {
	b.mu.Lock()
	drained := b.drained
	b.mu.Unlock()
	if drained != nil {
		select {
		case <-drained:
		case <-ctx.Done():
		}
	}
}
