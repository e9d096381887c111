package cluster

import (
	"context"
	"time"
)

// internal/wait has these two for the packages beyond cluster, which may not import it.

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// nudge wakes the goroutine that reads wake, which has room for one. It never blocks.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
