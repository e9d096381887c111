//go:build interop

package interop

import (
	"net"
	"sync/atomic"
	"testing"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/harness/rocketmq"
)

// staleNameServer is a second name server, which brokers reach through a front that can be cut.
type staleNameServer struct {
	rocketmq.NameServer
	front string
	cut   atomic.Bool
}

func startStaleNameServer(t *testing.T, r release) *staleNameServer {
	t.Helper()
	s := &staleNameServer{NameServer: rocketmq.StartNameServer(t, r.serverJVM()), front: harness.FreeAddress(t)}
	open := func(*remoting.Command) bool { return !s.cut.Load() }
	relay(t, s.front, func() []string { return []string{s.Addr} }, func(broker, server net.Conn) {
		if s.cut.Load() {
			return
		}
		both(func() { pass(server, broker, open) }, func() { pass(broker, server, open) })
		if s.cut.Load() {
			broker.Close()
			<-t.Context().Done() // A name server drops a broker whose connection closes.
		}
	})
	return s
}

// cutOff leaves the name server with what it knows now, for the two minutes that it keeps a silent broker.
func (s *staleNameServer) cutOff() { s.cut.Store(true) }
