package session

import (
	"context"
	"sync"
)

// Backlog counts work in progress, for waiters that can give up.
type Backlog struct {
	mu      sync.Mutex
	count   int
	drained chan struct{}
}

// Add counts one more.
func (b *Backlog) Add() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.count++; b.count == 1 {
		b.drained = make(chan struct{})
	}
}

// Done counts one less.
func (b *Backlog) Done() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.count--; b.count == 0 {
		close(b.drained)
	}
}

// Wait returns once there is none, or ctx has ended.
func (b *Backlog) Wait(ctx context.Context) {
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
