package node

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting"
)

const neighbourInterval = 100 * time.Millisecond

// serveVIP serves a standalone node's VIP channel until stop is called, if its port is free.
func (p clientPorts) serveVIP(main *net.TCPAddr, member *cluster.Node, newSession func(*remoting.Conn) remoting.Session) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		// The port may be that of another node on this machine, which then could not start.
		for !neighboursListen(ctx, member) {
			if !wait.Pause(ctx, neighbourInterval) {
				return
			}
		}
		l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: main.IP, Zone: main.Zone, Port: main.Port - fsm.VIPDistance})
		if err != nil {
			p.log.Warn("clients with the VIP channel on cannot use this node", "error", err)
			return
		}
		defer p.serve("", l, newSession).Close()
		<-ctx.Done()
	})
	return func() {
		cancel()
		serving.Wait()
	}
}

// neighboursListen reports whether every member on this node's host has bound its own ports.
func neighboursListen(ctx context.Context, member *cluster.Node) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	own, _, _ := net.SplitHostPort(member.Self().Address)
	return !slices.ContainsFunc(member.Survey(ctx, false), func(m cluster.MemberStatus) bool {
		host, _, _ := net.SplitHostPort(m.Address)
		return host == own && m.Status == nil
	})
}
