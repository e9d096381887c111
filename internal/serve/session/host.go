// Package session is what a client connection has on every kind of port: its place in groups,
// its commits in order, its passes through fences, its suspended pulls, and the goroutines that
// serve its requests. Start with [Session].
package session

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/internal/serve/stall"
)

// Config is what every session needs of its node.
type Config struct {
	Node     *cluster.Node
	Admin    *admin.Service
	Channels *channels.Registry
	Logger   hclog.Logger
}

// Host owns the goroutines and the suspended pulls of all of a node's sessions.
type Host struct {
	Config
	// Ctx ends with Close.
	Ctx     context.Context
	Started time.Time
	Stalls  *stall.Watch

	pulls   suspendedPulls
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Start returns a Host that works until Close.
func Start(cfg Config) *Host {
	h := &Host{Config: cfg, Started: time.Now(), Stalls: stall.NewWatch(), pulls: suspendedPulls{listed: map[*SuspendedPull]bool{}}}
	h.Ctx, h.stop = context.WithCancel(context.Background())
	h.Go(func() { h.Stalls.Run(h.Ctx) })
	h.Go(h.releasePullsOnReset)
	return h
}

// Go runs a function that ends soon after Ctx does.
func (h *Host) Go(do func()) { h.workers.Go(do) }

// Close ends the requests in progress. Close client connections first.
func (h *Host) Close() {
	h.stop()
	h.workers.Wait()
}
