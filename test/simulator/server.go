package simulator

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

var errHungUp = errors.New("the simulated server hung up")

// server is what name servers and brokers share: sockets, and the faults of a process.
type server struct {
	cluster *Cluster
	// addresses has the main one first.
	addresses []string
	// broker is nil on a name server.
	broker  *Broker
	version Version
	// handle returns nil if it has kept the exchange, to answer later.
	handle       func(*exchange) *remoting.Command
	disconnected func(*remoting.Conn)

	// process is nil while the server is down.
	process *process
	blocked func(Call) bool
}

// process is one run of a server.
type process struct {
	listeners []net.Listener
	servers   []*remoting.Server
	conns     map[*remoting.Conn]struct{}
	frozen    bool
	// backlog is what has come due during a freeze. remoting bounds each connection's share.
	backlog []func()
}

// Addr returns the server's address, which lasts across restarts.
func (s *server) Addr() string { return s.addresses[0] }

// Running reports whether the process exists, frozen or not.
func (s *server) Running() bool {
	defer s.cluster.lock()()
	return s.process != nil
}

// Freeze stops the process. Its sockets go on taking connections and requests.
func (s *server) Freeze() {
	defer s.cluster.lock()()
	if s.process != nil {
		s.process.frozen = true
	}
}

// Block makes the requests that match vanish, as if their callers could not reach the server.
// nil matches all. The function must not call the simulator.
func (s *server) Block(match func(Call) bool) {
	defer s.cluster.lock()()
	if s.blocked = match; match == nil {
		s.blocked = func(Call) bool { return true }
	}
}

// Unblock ends Block.
func (s *server) Unblock() {
	defer s.cluster.lock()()
	s.blocked = nil
}

func (s *server) awake() bool { return s.process != nil && !s.process.frozen }

func (s *server) thaw() {
	if p := s.process; p != nil {
		backlog := p.backlog
		p.frozen, p.backlog = false, nil
		for _, task := range backlog {
			task()
		}
	}
}

// within runs a task as a process would: after a freeze, and never once it has ended.
func (s *server) within(p *process, task func()) {
	switch {
	case s.process != p:
	case p.frozen:
		p.backlog = append(p.backlog, task)
	default:
		task()
	}
}

// boot reports whether it started a process.
func (s *server) boot() bool {
	select {
	case <-s.cluster.ended:
		return false
	default:
	}
	if s.process != nil {
		return false
	}
	p := &process{conns: map[*remoting.Conn]struct{}{}}
	s.process = p
	for _, address := range s.addresses {
		options := remoting.Options{Version: s.version.ordinal(), NewSession: func(conn *remoting.Conn) remoting.Session {
			defer s.cluster.lock()()
			if p.conns[conn] = struct{}{}; s.process != p {
				conn.Abort(errHungUp)
			}
			return session{server: s, process: p, conn: conn, vip: address != s.Addr()}
		}}
		listener, err := listen(address)
		if err != nil {
			s.cluster.tb.Errorf("the simulator cannot listen: %v", err)
			continue
		}
		p.listeners = append(p.listeners, listener)
		p.servers = append(p.servers, remoting.NewServer(listener, remoting.ServerOptions{Options: options}))
	}
	return true
}

// listen tries again, since a child process holds a closed listener from its fork to its exec.
func listen(address string) (net.Listener, error) {
	for end := time.Now().Add(harness.Patience); ; time.Sleep(time.Millisecond) {
		if listener, err := net.Listen("tcp", address); err == nil || time.Now().After(end) {
			return listener, err
		}
	}
}

func (s *server) halt() {
	p := s.process
	if p == nil {
		return
	}
	s.process = nil
	for _, listener := range p.listeners {
		listener.Close()
	}
	for conn := range p.conns {
		conn.Abort(errHungUp)
	}
	for _, server := range p.servers {
		s.cluster.tasks.Go(func() { server.Close() }) // It waits for sessions, which need the lock.
	}
}

type session struct {
	server  *server
	process *process
	conn    *remoting.Conn
	vip     bool
}

func (s session) Serve(request *remoting.Request) {
	defer s.server.cluster.lock()()
	x := &exchange{session: s, request: request, Call: Call{Command: request.Command, Server: s.server.Addr()}}
	if b := s.server.broker; b != nil {
		x.Broker = b.cfg.Name
	}
	if blocked := s.server.blocked; blocked != nil && blocked(x.Call) {
		request.Drop()
		return
	}
	s.server.within(s.process, func() { s.server.cluster.admit(x) })
}

func (s session) Closed() {
	defer s.server.cluster.lock()()
	delete(s.process.conns, s.conn)
	if s.server.disconnected != nil {
		s.server.within(s.process, func() { s.server.disconnected(s.conn) })
	}
}

// brokerAddresses reserves a port and its VIP port, which is 2 lower, as harness.FreeAddress does.
func brokerAddresses(tb testing.TB) []string {
	tb.Helper()
	for {
		main := netip.MustParseAddrPort(harness.FreeAddress(tb))
		vip := fmt.Sprint(main.Addr(), ":", main.Port()-2)
		claim, err := net.ListenPacket("udp", vip)
		if err != nil {
			continue
		}
		tb.Cleanup(func() { claim.Close() })
		if harness.IsFree(vip) {
			return []string{main.String(), vip}
		}
	}
}
