// Package stall notices that this process has stood still, as a frozen or swapped-out one does.
// What it then reads from its sockets may be long out of date.
package stall

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gantrymq/gantry/internal/wait"
)

const (
	beat = 50 * time.Millisecond
	// aftermath is by when all that waited during a stall has been read.
	aftermath = 2 * time.Second
	// long is less than any two elections of a broker take.
	long = time.Second
)

// Watch is safe for concurrent use.
type Watch struct {
	start time.Time
	// These are durations, the first two since start.
	lastBeat, ended, length atomic.Int64
	count                   atomic.Uint64
}

// NewWatch returns one that is right for as long as Run runs.
func NewWatch() *Watch { return &Watch{start: time.Now()} }

// Run returns once ctx has ended.
func (w *Watch) Run(ctx context.Context) {
	for wait.Pause(ctx, beat) {
		w.beatAt(time.Since(w.start))
	}
}

func (w *Watch) beatAt(now time.Duration) {
	if gap := now - time.Duration(w.lastBeat.Load()); gap >= w.recentAt(now) && gap > 2*beat {
		w.length.Store(int64(gap))
		w.ended.Store(int64(now))
	}
	if now-time.Duration(w.lastBeat.Load()) > long {
		w.count.Add(1)
	}
	w.lastBeat.Store(int64(now))
}

// Count returns a number that changes with each long stall.
func (w *Watch) Count() uint64 {
	if time.Since(w.start)-time.Duration(w.lastBeat.Load()) > long { // The next beat counts it.
		return w.count.Load() + 1
	}
	return w.count.Load()
}

// Recent returns the length of a stall that has only just ended, or about 0.
func (w *Watch) Recent() time.Duration { return w.recentAt(time.Since(w.start)) }

func (w *Watch) recentAt(now time.Duration) time.Duration {
	// A reader may wake before the next beat does.
	longest := now - time.Duration(w.lastBeat.Load())
	if now-time.Duration(w.ended.Load()) < aftermath {
		longest = max(longest, time.Duration(w.length.Load()))
	}
	return longest
}
