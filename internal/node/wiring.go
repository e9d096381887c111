package node

import (
	"cmp"
	"net"
	"path/filepath"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/checkpoint"
	"github.com/gantrymq/gantry/internal/attach"
	"github.com/gantrymq/gantry/internal/serve"
	"github.com/gantrymq/gantry/internal/serve/nameserver"
	"github.com/gantrymq/gantry/internal/serve/relay"
	"github.com/gantrymq/gantry/internal/serve/relay/ports"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/standalone"
	"github.com/gantrymq/gantry/internal/version"
	"github.com/gantrymq/gantry/remoting"
)

// This file is the only place that chooses between standalone and attached.

// start serves in the mode that cfg gives. Each part is stopped before those that it stands on.
func (f *front) start(cfg Config) error {
	registry := channels.Start(channels.Config{
		Cluster: f.member, Transport: f.transport, Logger: f.ports.log,
		Notifies: func(group string) bool { return admin.WantsNotices(f.member.Local(), group) },
	})
	f.onStop(registry.Close)
	if cfg.Attach == "" {
		f.startStandalone(cfg, registry)
		return nil
	}
	return f.startAttached(cfg, registry)
}

func (f *front) onStop(closer func()) { f.closers = append(f.closers, closer) }

func (f *front) startStandalone(cfg Config, registry *channels.Registry) {
	host := f.startOperations(cfg, registry, standalone.Brokers{})
	newSession := func(conn *remoting.Conn) remoting.Session {
		return serve.Standalone(host, standalone.Config{Balancer: cfg.Balancer, Version: version.String()}, conn)
	}
	f.onStop(f.ports.serveVIP(f.clients.Addr().(*net.TCPAddr), f.member, newSession))
	f.open(host, newSession)
}

func (f *front) startAttached(cfg Config, registry *channels.Registry) error {
	brokers := attach.Start(attach.Config{
		Node: f.member, Transport: f.transport, Channels: registry, Logger: f.ports.log.Named("attach"),
		NameServers: cfg.nameServers(), Proxies: itemsOf(cfg.Proxies), Signer: f.ports.signer, TLS: f.ports.brokerTLS, Manage: cfg.Manage, Interval: cfg.AttachInterval, Balancer: cfg.Balancer,
	})
	f.onStop(brokers.Close)
	host := f.startOperations(cfg, registry, attach.Brokers{Reconciler: brokers})
	var router nameserver.Router = nameserver.Direct{Brokers: brokers}
	if cfg.Manage {
		relayed := nameserver.StartRelayed(f.member, f.transport, brokers)
		f.onStop(relayed.Close)
		shared := relay.Start(host, f.transport, brokers, cfg.Balancer != "")
		f.onStop(shared.Close)
		if err := f.openRelayPorts(cfg, shared); err != nil {
			return err
		}
		if router = relayed; cfg.Balancer == "" {
			f.relay = shared
		}
	}
	f.open(host, func(conn *remoting.Conn) remoting.Session { return serve.NameServer(host, brokers, router, conn) })
	return nil
}

func (f *front) startOperations(cfg Config, registry *channels.Registry, brokers admin.Brokers) *session.Host {
	service := admin.Start(admin.Config{
		Node: f.member, Transport: f.transport, Channels: registry, Brokers: brokers, Logger: f.ports.log, Mode: cfg.mode(), Version: version.String(),
		Checkpoints: f.checkpoints, CheckpointInterval: cmp.Or(cfg.CheckpointInterval, checkpoint.DefaultInterval),
	})
	f.onStop(service.Close)
	host := session.Start(session.Config{Node: f.member, Admin: service, Channels: registry, Logger: f.ports.log})
	f.onStop(host.Close)
	return host
}

// openRelayPorts listens for each broker name on the host of the client port.
func (f *front) openRelayPorts(cfg Config, shared *relay.Relay) error {
	within, _ := ports.ParseRange(cfg.RelayPorts)
	bound, _, _ := net.SplitHostPort(f.clients.Addr().String())
	advertised, _, _ := net.SplitHostPort(f.clients.advertised)
	open, err := ports.Open(ports.Config{
		Node: f.member, Logger: f.ports.log, File: filepath.Join(cfg.DataDir, "relay-ports.json"), Range: within, ListenHost: bound, AdvertiseHost: advertised,
		Serve: func(name string, l net.Listener) *remoting.Server {
			return f.ports.serve(name, l, func(conn *remoting.Conn) remoting.Session { return serve.Relay(shared, name, conn) })
		},
	})
	if err == nil {
		f.onStop(open.Close)
	}
	return err
}

// open serves the main port and the API.
func (f *front) open(host *session.Host, newSession func(*remoting.Conn) remoting.Session) {
	server := f.ports.serve("", f.clients, newSession)
	f.onStop(func() {
		host.Channels.Close() // So that the members stay listed on the other nodes.
		host.ReleasePulls()
		server.Close()
	})
	f.publish(host.Admin)
}
