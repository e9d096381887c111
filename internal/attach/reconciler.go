// Package attach keeps the state and the real brokers in step.
//
// The leader runs a watcher for each broker name. Each round it polls the broker,
// compares, stores what it adopts, and then writes what is due. Start with [Reconciler], then
// watcher.go; compare.go and decide.go hold the rules of whose value wins. [Brokers] is what
// the operations of package admin see of all this.
package attach

import (
	"cmp"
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
	"github.com/gantrymq/gantry/internal/security/certs"
)

// DefaultInterval is the pause between polls of a broker.
const DefaultInterval = 2 * time.Second

// directoryInterval bounds how long traffic goes on to a deposed master.
const directoryInterval = 500 * time.Millisecond

// Config describes a Reconciler.
type Config struct {
	Node      *cluster.Node
	Transport cluster.Transport
	Channels  *channels.Registry
	Logger    hclog.Logger

	NameServers []string
	// Proxies are the remoting addresses of RocketMQ's. Without any, they are looked for.
	Proxies []string
	// Signer is nil for brokers without ACL, and TLS for plain connections.
	Signer *auth.Signer
	TLS    *certs.Client
	// Manage allows writes to the brokers.
	Manage   bool
	Interval time.Duration
	// Balancer, if set, is the only host that routes list.
	Balancer string
}

// Reconciler is one node's access to the attached brokers.
type Reconciler struct {
	Directory *rocketmq.Directory
	Pool      *rocketmq.Pool
	Relayed   *lineage.Relayed

	cfg     Config
	stop    context.CancelFunc
	workers sync.WaitGroup
	masters atomic.Pointer[map[string]datedChoice]
	proxies atomic.Pointer[proxies]

	mu       sync.Mutex
	watchers map[string]*watcher // nil unless this node leads
}

// Start returns a Reconciler that works until Close.
func Start(cfg Config) *Reconciler {
	cfg.Interval = cmp.Or(cfg.Interval, DefaultInterval)
	rc := &Reconciler{cfg: cfg, Pool: rocketmq.NewPool(cfg.Logger, rocketmq.Access{Signer: cfg.Signer, TLS: cfg.TLS}), Relayed: lineage.NewRelayed()}
	rc.Directory = rocketmq.NewDirectory(rc.Pool, cfg.NameServers)
	ctx, stop := context.WithCancel(context.Background())
	rc.stop = stop
	methodSync.Handle(cfg.Transport, rc.serveSync)
	methodRelayed.Handle(cfg.Transport, rc.serveRelayed)
	rc.workers.Go(func() { rc.followNameServers(ctx) })
	rc.workers.Go(func() { rc.followMasters(ctx) })
	rc.workers.Go(func() { rc.followProxies(ctx) })
	rc.workers.Go(func() { rc.pruneRelayed(ctx) })
	rc.workers.Go(func() { cfg.Node.WhileLeading(ctx, rc.lead) })
	rc.workers.Go(func() { rc.keepMode(ctx) })
	return rc
}

// Close stops watching.
func (rc *Reconciler) Close() {
	rc.stop()
	rc.workers.Wait()
	rc.Pool.Close()
}

func (rc *Reconciler) followNameServers(ctx context.Context) {
	ticker := time.NewTicker(directoryInterval)
	defer ticker.Stop()
	for failing := false; ctx.Err() == nil; {
		switch err := rc.Directory.Refresh(ctx); {
		case err != nil && !failing && ctx.Err() == nil:
			failing = true
			rc.cfg.Logger.Warn("no name server answers", "error", err)
		case err == nil && failing:
			failing = false
			rc.cfg.Logger.Info("a name server answers again")
		}
		for _, name := range rc.Directory.Names() {
			rc.Relayed.NoteMaster(name, rc.Directory.Listing(name).Master)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// lead keeps a watcher running for each broker name that is listed or known.
func (rc *Reconciler) lead(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	watchers := map[string]*watcher{}
	defer rc.publish(nil)
	ticker := time.NewTicker(directoryInterval / 5)
	defer ticker.Stop()
	for ctx.Err() == nil {
		names := rc.names()
		for name, w := range watchers {
			if !slices.Contains(names, name) {
				w.stop()
				delete(watchers, name)
			}
		}
		for _, name := range names {
			if watchers[name] == nil {
				w := newWatcher(ctx, rc, name)
				watchers[name] = w
				running.Go(w.run)
			}
			watchers[name].noticeMaster()
		}
		rc.publish(maps.Clone(watchers))
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// names returns the broker names that are listed or known.
func (rc *Reconciler) names() []string {
	names := rc.Directory.Names()
	rc.cfg.Node.Local().Read(func(state *fsm.State) {
		for b := range state.Brokers() {
			names = append(names, b.Name)
		}
	})
	slices.Sort(names)
	return slices.Compact(names)
}

func (rc *Reconciler) publish(watchers map[string]*watcher) {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	rc.watchers = watchers
}

func (rc *Reconciler) published() map[string]*watcher {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	return rc.watchers
}

func (rc *Reconciler) known(name string) (b fsm.Broker) {
	rc.cfg.Node.Local().Read(func(state *fsm.State) { b, _ = state.Broker(name) })
	return b
}

// held says why nothing may be written to a broker, or is blank. A recovery holds it from
// the start, before the leader has recorded that.
func (rc *Reconciler) held(b fsm.Broker) fsm.HoldReason {
	if b.Held == "" && b.ClusterID != "" && b.ClusterID != rc.cfg.Node.ClusterID() {
		return fsm.HeldForRecovery
	}
	return b.Held
}

func ownAudit(brokerAddress string) fsm.Audit {
	return fsm.Audit{UnixMillis: time.Now().UnixMilli(), Actor: "gantry", Address: brokerAddress}
}
