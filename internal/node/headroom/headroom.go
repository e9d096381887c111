// Package headroom lets a small heap grow further between collections while it is busy,
// and a large one less far.
//
// By default Go collects whenever the heap has doubled, which a busy node with a
// small table does dozens of times a second. A fixed GOGC would multiply a large
// table's memory too, and an idle node's.
package headroom

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// maxGarbageBytes is the most that a busy heap may gather, unless its live part is larger.
	maxGarbageBytes = 32 << 20
	// smallestHeapBytes is the runtime's own floor, which it scales by the percentage.
	smallestHeapBytes = 4 << 20
	// busyWithin separates a busy process from one that only ticks over.
	busyWithin     = 2 * time.Second
	defaultPercent = 100
	// From largeHeapBytes on, memory counts for more than the collector's time.
	largeHeapBytes = 48 << 20
	largePercent   = 35
)

// Keep adjusts the collector after each collection, for the rest of the process.
func Keep() { watch(time.Now(), defaultPercent) }

func watch(since time.Time, current int) {
	// The marker holds a pointer because tiny objects without one share their memory.
	runtime.AddCleanup(new(*byte), func(struct{}) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		next := percent(live[0].Value.Uint64(), time.Since(since))
		if next != current {
			debug.SetGCPercent(next)
		}
		watch(time.Now(), next)
	}, struct{}{})
}

// percent moves in large steps, since each change stops the world.
func percent(liveBytes uint64, sinceLastCollection time.Duration) int {
	if liveBytes >= largeHeapBytes {
		return largePercent
	}
	if sinceLastCollection > busyWithin {
		return defaultPercent
	}
	return defaultPercent * int(max(1, maxGarbageBytes/max(liveBytes, smallestHeapBytes)))
}
