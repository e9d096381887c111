// Package admin carries out each of Gantry's operations, once, for both the
// HTTP API and RocketMQ's remoting protocol.
//
// An operation gathers live facts from all nodes, proposes one command that holds
// them, and names whatever it could not reach. The remote_*.go files translate
// RocketMQ's requests; remote_table.go lists the codes. The relay_*.go files do the
// same in place of attached brokers.
package admin

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/checkpoint"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach"
	"github.com/gantrymq/gantry/internal/relay"
	"github.com/gantrymq/gantry/internal/security/auth"
	"github.com/gantrymq/gantry/internal/serve/stall"
)

// The names under which a standalone Gantry appears to RocketMQ clients.
const (
	standaloneCluster = "DefaultCluster"
	standaloneBroker  = "broker-a"
)

// Config describes a Service.
type Config struct {
	Node      *cluster.Node
	Transport cluster.Transport
	Logger    hclog.Logger
	// Balancer, if set, is the only address that routes list.
	Balancer string
	// Version is Gantry's, as mqadmin shows it.
	Version string
	// Checkpoints gets the offsets every CheckpointInterval.
	Checkpoints        *checkpoint.Store
	CheckpointInterval time.Duration

	// NameServers attaches the node to real brokers, which it reads every AttachInterval.
	NameServers    []string
	AttachInterval time.Duration
	// Manage lets it write to them and relay their traffic.
	Manage bool
	// Signer holds Gantry's account on brokers that use ACL.
	Signer *auth.Signer
}

// Service is one node's admin plane.
type Service struct {
	cfg      Config
	node     *cluster.Node
	channels *channels.Registry
	pulls    heldPulls
	stalls   *stall.Watch
	started  time.Time

	attached *attach.Reconciler // nil if standalone
	presence *relay.Presence    // nil unless it relays
	routes   *relay.Routes      // likewise
	claims   sync.Map           // of the fsm.ClaimGroup under way
	clones   cloneCalls

	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Start returns a Service on a node that has started.
func Start(cfg Config) *Service {
	s := &Service{cfg: cfg, node: cfg.Node, started: time.Now(), stalls: stall.NewWatch()}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.pulls.held = map[*heldPull]bool{}
	s.channels = channels.Start(channels.Config{
		Cluster: cfg.Node, Transport: cfg.Transport, Logger: cfg.Logger, Notifies: s.wantsNotices,
	})
	methodFindCheckpoint.Handle(cfg.Transport, s.serveFindCheckpoint)
	methodCloneID.Handle(cfg.Transport, s.clones.join)
	s.startAttached()
	s.workers.Go(func() { s.stalls.Run(s.ctx) })
	s.workers.Go(s.takeCheckpoints)
	s.workers.Go(s.releasePullsOnReset)
	s.workers.Go(func() { s.node.WhileLeading(s.ctx, s.keepTime) })
	return s
}

func (s *Service) startAttached() {
	cfg := s.cfg
	if len(cfg.NameServers) == 0 {
		return
	}
	s.attached = attach.Start(attach.Config{
		Node: s.node, Transport: cfg.Transport, Channels: s.channels, Logger: cfg.Logger.Named("attach"),
		NameServers: cfg.NameServers, Signer: cfg.Signer, Manage: cfg.Manage, Interval: cmp.Or(cfg.AttachInterval, attach.DefaultInterval),
	})
	if cfg.Manage {
		s.routes = relay.StartRoutes(relay.RoutesConfig{Node: s.node, Transport: cfg.Transport, NameServers: s.attached.Directory})
		s.presence = relay.StartPresence(relay.PresenceConfig{Node: s.node, Channels: s.channels, Brokers: s.attached, Balanced: cfg.Balancer != ""})
	}
}

// Quiesce prepares for the closing of client connections: it answers the pulls
// that it holds, and leaves the members listed on the other nodes.
func (s *Service) Quiesce() {
	s.channels.Close()
	s.releaseAllPulls()
}

// Close ends the requests in progress. Close client connections first.
func (s *Service) Close() {
	s.channels.Close()
	s.stop()
	s.workers.Wait()
	if s.presence != nil {
		s.presence.Close()
		s.routes.Close()
	}
	if s.attached != nil {
		s.attached.Close()
	}
}

// Actor is who asks for a change.
type Actor struct {
	Name    string
	Address string
}

func (a Actor) audit() fsm.Audit {
	const most = 256
	return fsm.Audit{UnixMillis: time.Now().UnixMilli(), Actor: a.Name[:min(len(a.Name), most)], Address: a.Address}
}

// read runs a short, linearizable read.
func (s *Service) read(ctx context.Context, read func(*fsm.State)) error {
	if err := s.node.Barrier(ctx); err != nil {
		return err
	}
	s.node.Local().Read(read)
	return nil
}

// view returns the current state frozen, for a read that should not hold up writes.
func (s *Service) view(ctx context.Context) (*fsm.State, error) {
	if err := s.node.Barrier(ctx); err != nil {
		return nil, err
	}
	return s.node.Local().View(), nil
}

// freshenTimeout is well inside the 3 s that clients wait for a route.
const freshenTimeout = time.Second

// freshen brings the local state up to date if that can be done at once, and reports
// whether it did. It serves what must work without a quorum.
func (s *Service) freshen(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, freshenTimeout)
	defer cancel()
	return s.node.Leader() != "" && s.node.Barrier(ctx) == nil
}
