package node

import (
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/admin/checkpoint"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/internal/serve/relay"
	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/internal/web"
)

const modeInterval = 100 * time.Millisecond

// front is what serves clients and the API. It is started afresh when the mode changes,
// while the node stays a member.
type front struct {
	member      *cluster.Node
	transport   cluster.Transport
	checkpoints *checkpoint.Store
	api         *web.Server
	ports       clientPorts
	clients     listener

	closers []func()
	// relay is nil unless routes lead clients to this node by name.
	relay *relay.Relay
}

// follow does the node's duty until ctx ends, and leaves the last one running for stop.
func (f *front) follow(ctx context.Context, modes *modeTracker) error {
	var current duty
	for ok := true; ok; ok = wait.Pause(ctx, modeInterval) {
		next, err := modes.next(ctx)
		if err != nil || ctx.Err() != nil {
			return err
		}
		if next != current {
			if err := f.change(current, next, modes.flags); err != nil {
				return err
			}
			current = next
		}
		f.member.StandAside(ctx, current.aside)
	}
	return nil
}

func (f *front) change(from, to duty, flags Config) error {
	log := f.ports.log
	if from != (duty{}) || to.aside != "" {
		f.stop()
	}
	switch {
	case to.aside != "":
		log.Error(to.aside)
		return nil
	case to.mode() != flags.mode():
		log.Warn("running in the cluster's mode until all members have the same flags", "cluster", to.mode(), "flags", flags.mode())
	case from != (duty{}):
		log.Info("all members have the same flags, which now take effect", "flags", flags.mode())
	}
	if from != (duty{}) {
		again, err := net.Listen("tcp", f.clients.Addr().String())
		if err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		f.clients.Listener = again
	}
	return f.start(to.Config)
}

// linger serves relayed clients until they have all had time to refresh their routes.
func (f *front) linger(timeout time.Duration) {
	needed := func() bool { return f.relay != nil && f.relay.InUse() && f.member.Relieved() }
	if timeout == 0 || !needed() {
		return
	}
	f.ports.log.Info("serving on until relayed clients have moved to other nodes; a second signal stops at once", "for", timeout)
	ctx, cancel := context.WithTimeout(f.member.Failed(), timeout)
	defer cancel()
	for needed() {
		if !wait.Pause(ctx, modeInterval) {
			return
		}
	}
}

func (f *front) publish(service *admin.Service) {
	f.api.Attach(service)
	f.ports.meters.Attach(service)
}

func (f *front) stop() {
	f.publish(nil)
	for _, closer := range slices.Backward(f.closers) {
		closer()
	}
	f.closers, f.relay = nil, nil
	f.clients.Close()
}
