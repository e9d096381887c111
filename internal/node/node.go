// Package node wires one gantry-node together, and takes it apart in order.
package node

import (
	"cmp"
	"context"
	"errors"
	"net"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/admin/checkpoint"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/cluster/peer"
	"github.com/gantrymq/gantry/internal/serve"
	"github.com/gantrymq/gantry/internal/version"
	"github.com/gantrymq/gantry/internal/web"
	"github.com/gantrymq/gantry/internal/web/metrics"
	"github.com/gantrymq/gantry/remoting"
)

const (
	handoverTimeout = 3 * time.Second
	flushTimeout    = time.Second
)

// Run serves until ctx ends, or until the node fails, and then says why.
func Run(ctx context.Context, cfg Config, log hclog.Logger) (err error) {
	if err := cfg.Check(); err != nil {
		return err
	}
	peers, _ := parsePeers(cfg.Peers)
	defend, err := cfg.load(cfg.ID, log)
	if err != nil {
		return err
	}
	// The directory comes first: a second process is then told about that, whatever its ports.
	dir, err := cluster.OpenDataDir(cfg.DataDir, cfg.ID, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	agreed, err := cfg.readMode()
	if err != nil {
		return err
	}
	checkpoints, err := checkpoint.Open(checkpoint.Config{
		Dir:    filepath.Join(cfg.DataDir, "checkpoints"),
		MaxAge: cmp.Or(cfg.CheckpointMaxAge, checkpoint.DefaultMaxAge), MaxBytes: cmp.Or(cfg.CheckpointMaxBytes, checkpoint.DefaultMaxBytes),
	})
	if err != nil {
		return err
	}

	clients, err := cfg.Client.listen("", "", cfg.lacking("--acl-file", cfg.ACLFile))
	if err != nil {
		return err
	}
	defer clients.Close()
	host, _, _ := net.SplitHostPort(clients.advertised)
	httpPort, err := cfg.HTTP.listen("http-", host, cfg.lacking("--acl-file", cfg.ACLFile))
	if err != nil {
		return err
	}
	defer httpPort.Close()
	cfg.Peer.Advertise = cmp.Or(cfg.Peer.Advertise, addressOf(peers, cfg.ID))
	raftPort, err := cfg.Peer.listen("peer-", host, cfg.lacking("--peer-cert", cfg.PeerCert))
	if err != nil {
		return err
	}
	transport := peer.Listen(cfg.ID, raftPort, defend.peerTLS(), log.Named("peer"))
	defer transport.Close()

	self := cluster.Member{ID: cfg.ID, Address: raftPort.advertised}
	if len(peers) == 0 {
		peers = []cluster.Member{self}
	}
	member := cluster.New(cluster.Config{
		Self: self, Peers: peers, DataDir: dir, Transport: transport, Logger: log,
		ClientAddress: clients.advertised, HTTPAddress: httpPort.advertised, Version: version.String(), Mode: cfg.mode(), Agreement: agreed.Agreement,
		ElectionTimeout: cfg.ElectionTimeout, SnapshotEntries: cfg.SnapshotEntries, SnapshotBytes: cfg.SnapshotBytes,
	})
	defer member.Close()
	transport.SetMembers(member.Members)
	budget := remoting.NewBudget(clientBudget)
	meters := metrics.New(member, budget, version.String(), serve.Labels())
	defer defend.follow(meters)()
	log.Info("starting", "version", version.String(), "clients", clients.advertised, "http", httpPort.advertised, "peer", self.Address)
	api := web.Serve(defend.secureHTTP(httpPort), web.Config{
		Node: member, Metrics: meters, Logger: log.Named("http"), Guard: defend.guard, Auditor: defend.auditor,
		Hosts: cfg.hosts(clients.advertised, httpPort.advertised, self.Address),
	})
	defer api.Close()
	if err := member.Start(ctx); err != nil {
		if ctx.Err() != nil {
			return nil // Being told to stop is no failure.
		}
		return err
	}
	f := &front{
		member: member, transport: transport, checkpoints: checkpoints, api: api, clients: clients,
		ports: clientPorts{defences: defend, allowPlain: cfg.AllowPlain, budget: budget, meters: meters, log: log},
	}
	defer f.stop()
	serving, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(member.Failed(), stop)()
	defer context.AfterFunc(member.Retired(), stop)()
	if err := f.follow(serving, &modeTracker{flags: cfg, member: member, log: log, record: agreed}); err != nil {
		return err
	}
	return f.leave(ctx, cfg.DrainTimeout)
}

// leave hands the node's work over, unless it has failed.
func (f *front) leave(ctx context.Context, drainTimeout time.Duration) error {
	member, log := f.member, f.ports.log
	select {
	case <-member.Failed().Done():
		return context.Cause(member.Failed())
	case <-member.Retired().Done():
		log.Warn("stopping: " + context.Cause(member.Retired()).Error())
		drainTimeout = 0 // A drain has had its wait.
	case <-ctx.Done():
		log.Info("stopping")
	}
	handover, cancel := context.WithTimeout(member.Failed(), handoverTimeout)
	defer cancel()
	if err := member.Drain(handover); err != nil {
		log.Warn("stopping without a handover", "error", err)
	}
	f.linger(drainTimeout)
	// Writes in flight get their acknowledgements before the connections close.
	flush, cancel := context.WithTimeout(member.Failed(), flushTimeout)
	defer cancel()
	if err := member.Flush(flush); err != nil {
		log.Warn("stopping with writes unfinished", "error", err)
	}
	return nil
}
