// Package attach keeps the state and the real brokers in step.
//
// The leader runs a watcher for each broker name. Each round it looks at the broker,
// compares, stores what it adopts, and then writes what is due. Start with [Keeper], then
// watcher.go; compare.go and owner.go hold the rules of whose value wins.
package attach

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach/lineage"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/internal/security/auth"
)

// DefaultInterval is the pause between looks at a broker.
const DefaultInterval = 2 * time.Second

// directoryInterval bounds how long traffic goes on to a deposed master.
const directoryInterval = 500 * time.Millisecond

// Config describes a Keeper.
type Config struct {
	Node      *cluster.Node
	Transport cluster.Transport
	Channels  *channels.Registry
	Logger    hclog.Logger

	NameServers []string
	// Signer is nil for brokers without ACL.
	Signer *auth.Signer
	// Manage allows writes to the brokers.
	Manage   bool
	Interval time.Duration
}

// Keeper is one node's access to the attached brokers.
type Keeper struct {
	Directory *rocketmq.Directory
	Pool      *rocketmq.Pool
	Relayed   *lineage.Relayed

	cfg     Config
	stop    context.CancelFunc
	workers sync.WaitGroup
	masters atomic.Pointer[map[string]datedChoice]

	mu       sync.Mutex
	watchers map[string]*watcher // nil unless this node leads
}

// Start returns a Keeper that works until Close.
func Start(cfg Config) *Keeper {
	k := &Keeper{cfg: cfg, Pool: rocketmq.NewPool(cfg.Logger, cfg.Signer), Relayed: lineage.NewRelayed()}
	k.Directory = rocketmq.NewDirectory(k.Pool, cfg.NameServers)
	ctx, stop := context.WithCancel(context.Background())
	k.stop = stop
	methodSync.Handle(cfg.Transport, k.serveSync)
	methodRelayed.Handle(cfg.Transport, k.serveRelayed)
	k.workers.Go(func() { k.followNameServers(ctx) })
	k.workers.Go(func() { k.followMasters(ctx) })
	k.workers.Go(func() { k.pruneRelayed(ctx) })
	k.workers.Go(func() { cfg.Node.WhileLeading(ctx, k.lead) })
	k.workers.Go(func() { k.keepMode(ctx) })
	return k
}

// Close stops watching.
func (k *Keeper) Close() {
	k.stop()
	k.workers.Wait()
	k.Pool.Close()
}

func (k *Keeper) followNameServers(ctx context.Context) {
	ticker := time.NewTicker(directoryInterval)
	defer ticker.Stop()
	for failing := false; ctx.Err() == nil; {
		switch err := k.Directory.Refresh(ctx); {
		case err != nil && !failing && ctx.Err() == nil:
			failing = true
			k.cfg.Logger.Warn("no name server answers", "error", err)
		case err == nil && failing:
			failing = false
			k.cfg.Logger.Info("a name server answers again")
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// lead keeps a watcher running for each broker name that is listed or known.
func (k *Keeper) lead(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	watchers := map[string]*watcher{}
	defer k.publish(nil)
	ticker := time.NewTicker(directoryInterval / 5)
	defer ticker.Stop()
	for ctx.Err() == nil {
		names := k.names()
		for name, w := range watchers {
			if !slices.Contains(names, name) {
				w.stop()
				delete(watchers, name)
			}
		}
		for _, name := range names {
			if watchers[name] == nil {
				w := newWatcher(ctx, k, name)
				watchers[name] = w
				running.Go(w.run)
			}
			watchers[name].noticeMaster()
		}
		k.publish(maps.Clone(watchers))
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// names returns the broker names that are listed or known.
func (k *Keeper) names() []string {
	names := k.Directory.Names()
	k.cfg.Node.Local().Read(func(state *fsm.State) {
		for b := range state.Brokers() {
			names = append(names, b.Name)
		}
	})
	slices.Sort(names)
	return slices.Compact(names)
}

func (k *Keeper) publish(watchers map[string]*watcher) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.watchers = watchers
}

func (k *Keeper) published() map[string]*watcher {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.watchers
}

func (k *Keeper) known(name string) (b fsm.Broker) {
	k.cfg.Node.Local().Read(func(state *fsm.State) { b, _ = state.Broker(name) })
	return b
}

// Held says why nothing may be written to a broker, or is blank. A recovery holds it from
// the start, before the leader has recorded that.
func (k *Keeper) Held(b fsm.Broker) fsm.HoldReason {
	if b.Held == "" && b.Keeper != "" && b.Keeper != k.cfg.Node.ClusterID() {
		return fsm.HeldForRecovery
	}
	return b.Held
}

func ownAudit(brokerAddress string) fsm.Audit {
	return fsm.Audit{UnixMillis: time.Now().UnixMilli(), Actor: "gantry", Address: brokerAddress}
}
