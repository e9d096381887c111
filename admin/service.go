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

	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Start returns a Service on a node that has started.
func Start(cfg Config) *Service {
	ctx, stop := context.WithCancel(context.Background())
	s := &Service{cfg: cfg, node: cfg.Node, channels: cfg.Channels, brokers: cfg.Brokers, stop: stop}
	methodFindCheckpoint.Handle(cfg.Transport, s.serveFindCheckpoint)
	s.workers.Go(func() { s.takeCheckpoints(ctx) })
	s.workers.Go(func() { s.node.WhileLeading(ctx, s.keepTime) })
	return s
}

// Close ends the node's duties: checkpoints, and the expiry of locks and fences.
func (s *Service) Close() {
	s.stop()
	s.workers.Wait()
}

// Actor is who asks for a change.
type Actor struct {
	Name    string
	Address string
}

// Audit is what the history records of a change that a asks for now.
func (a Actor) Audit() fsm.Audit {
	const most = 256
	return fsm.Audit{UnixMillis: time.Now().UnixMilli(), Actor: a.Name[:min(len(a.Name), most)], Address: a.Address}
}
