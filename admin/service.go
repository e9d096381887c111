// Package admin carries out each of Gantry's operations, once, for both the
// HTTP API and RocketMQ's remoting protocol.
//
// An operation gathers live facts from all nodes, proposes one command that holds them, and
// names whatever it could not reach. It does not know whether there are real brokers: it asks
// [Brokers]. Start with [Service], and change.go for the way of every change.
package admin

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/checkpoint"
	"github.com/gantrymq/gantry/admin/lag"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
)

// DefaultCluster is the cluster of a broker name that no real name server lists.
const DefaultCluster = "DefaultCluster"

// Config describes a Service.
type Config struct {
	Node      *cluster.Node
	Transport cluster.Transport
	Channels  *channels.Registry
	Brokers   Brokers
	Logger    hclog.Logger
	// Mode and Version are only reported.
	Mode    cluster.Mode
	Version string
	// Checkpoints gets the offsets every CheckpointInterval.
	Checkpoints        *checkpoint.Store
	CheckpointInterval time.Duration
}

// Service is one node's operations.
type Service struct {
	cfg      Config
	node     *cluster.Node
	channels *channels.Registry
	brokers  Brokers
	watch    lag.Watch
	ages     lag.Ages
	previews previews

	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Start returns a Service on a node that has started.
func Start(cfg Config) *Service {
	ctx, stop := context.WithCancel(context.Background())
	s := &Service{cfg: cfg, node: cfg.Node, channels: cfg.Channels, brokers: cfg.Brokers, stop: stop}
	s.ages.Open = func(ctx context.Context, state *fsm.State, broker string) (lag.Clock, error) {
		return s.brokers.Open(ctx, state, broker)
	}
	methodFindCheckpoint.Handle(cfg.Transport, s.serveFindCheckpoint)
	methodFindPreview.Handle(cfg.Transport, s.previews.find)
	s.workers.Go(func() { s.node.WhileLeading(ctx, s.driveJobs) })
	s.workers.Go(func() { s.takeCheckpoints(ctx) })
	s.workers.Go(func() { s.watchProgress(ctx) })
	s.workers.Go(func() { s.node.WhileLeading(ctx, s.keepTime) })
	return s
}

// Close ends the node's duties.
func (s *Service) Close() {
	s.stop()
	s.workers.Wait()
}

// Actor is who asks for a change.
type Actor struct {
	Name    string
	Address string
	// Hurried is for RocketMQ's tools, which wait only 3 s and show no plan.
	Hurried bool
}

// asking returns the groups whose clients a change of theirs has time to ask.
func (a Actor) asking(groups ...string) []string {
	if a.Hurried {
		return nil
	}
	return groups
}

// Audit is what the history records of a change that a asks for now.
func (a Actor) Audit() fsm.Audit {
	const most = 256
	return fsm.Audit{UnixMillis: time.Now().UnixMilli(), Actor: a.Name[:min(len(a.Name), most)], Address: a.Address}
}
