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

func (f *front) publish(service *admin.Service) {
	f.api.Attach(service)
	f.ports.meters.Attach(service)
}

func (f *front) stop() {
	f.publish(nil)
	for _, closer := range slices.Backward(f.closers) {
		closer()
	}
	f.closers = nil
	f.clients.Close()
}
