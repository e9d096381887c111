package client

import (
	"context"
	"sync"
	"time"

	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting"
)

// Java's timers, some 30 to 100 times faster.
const (
	routeInterval     = 400 * time.Millisecond
	heartbeatInterval = time.Second
	commitInterval    = 250 * time.Millisecond
	pullSuspension    = time.Second
	pauseAfterFailure = 100 * time.Millisecond
)

// pullBatch is Java's default.
const pullBatch = 32

// Run consumes every queue of the route until ctx ends. Every other round of commits waits
// for acknowledgements, so that the record shows what was promised.
func (c *Consumer) Run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { every(ctx, heartbeatInterval, func() { _ = c.Heartbeat(ctx) }) })
	pulling := map[Queue]bool{}
	every(ctx, routeInterval, func() {
		_ = c.Refresh(ctx)
		for _, q := range c.Queues() {
			if !pulling[q] {
				pulling[q] = true
				loops.Go(func() { c.keepPulling(ctx, q) })
				loops.Go(func() { c.keepCommitting(ctx, q) })
			}
		}
	})
}

func (c *Consumer) keepPulling(ctx context.Context, q Queue) {
	for ctx.Err() == nil {
		// Java waits for a rebalance after a move. That also keeps a server that only ever
		// redirects from being asked without pause.
		if pulled, err := c.Pull(ctx, q, pullBatch, pullSuspension); err != nil {
			wait.Pause(ctx, pauseAfterFailure)
		} else if pulled.Code != remoting.Success {
			wait.Pause(ctx, pauseAfterFailure/10)
		}
	}
}

func (c *Consumer) keepCommitting(ctx context.Context, q Queue) {
	commits := [...]func(context.Context, Queue) error{c.CommitOneway, c.Commit}
	for round := 0; wait.Pause(ctx, commitInterval); round++ {
		_ = commits[round%len(commits)](ctx, q) // The next round repeats it.
	}
}

// Run sends a message to each queue in turn, one every interval, until ctx ends. Each
// attempt takes a fresh number.
func (p *Producer) Run(ctx context.Context, interval time.Duration, number func() int64) {
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { every(ctx, routeInterval, func() { _ = p.Refresh(ctx) }) })
	for turn := 0; wait.Pause(ctx, interval); turn++ {
		if queues := p.Queues(); len(queues) > 0 {
			_, _ = p.Send(ctx, queues[turn%len(queues)], number()) // The brokers know what was stored.
		}
	}
}

// every calls do now, and then after each interval.
func every(ctx context.Context, interval time.Duration, do func()) {
	do()
	for wait.Pause(ctx, interval) {
		do()
	}
}
