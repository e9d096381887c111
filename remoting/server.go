package remoting

import (
	"container/list"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	defaultMaxConnections = 20000
	minAcceptBackoff      = 5 * time.Millisecond
	maxAcceptBackoff      = time.Second
	// warningInterval keeps a storm of connections from flooding the log.
	warningInterval = 10 * time.Second
)

// ServerOptions configures a Server. The zero value is usable.
type ServerOptions struct {
	// Options applies to every accepted connection.
	Options
	// MaxConnections bounds the open connections; the default is 20000.
	// A further one takes the place of the oldest that has yet to send a whole
	// frame. If there is none, it is closed as soon as it is accepted.
	MaxConnections int
}

// Server makes a Conn of each connection that a listener accepts.
type Server struct {
	listener   net.Listener
	options    ServerOptions
	closing    chan struct{}
	acceptDone chan struct{}
	closeOnce  sync.Once
	closeErr   error

	mu    sync.Mutex // Guards the fields below.
	conns map[*Conn]struct{}
	// arrivals holds the connections, oldest first, until displace has looked at them.
	arrivals list.List
}

// NewServer takes ownership of l and starts accepting.
//
// Accepted connections with a SetLinger method, such as *net.TCPConn, send RST
// if the process dies: Java 4 clients fail their suspended pulls at once on RST, but
// wait half a minute after FIN.
func NewServer(l net.Listener, o ServerOptions) *Server {
	o.Options = o.withDefaults()
	if o.MaxConnections <= 0 {
		o.MaxConnections = defaultMaxConnections
	}
	s := &Server{
		listener:   l,
		options:    o,
		closing:    make(chan struct{}),
		acceptDone: make(chan struct{}),
		conns:      make(map[*Conn]struct{}),
	}
	go s.acceptLoop()
	return s
}

// Close stops accepting, closes all connections in parallel as [Conn.Close]
// does, and waits for them. It may be called again.
func (s *Server) Close() error {
	s.closeOnce.Do(func() {
		close(s.closing)
		if err := s.listener.Close(); !errors.Is(err, net.ErrClosed) {
			s.closeErr = err
		}
		<-s.acceptDone

		s.mu.Lock()
		conns := slices.Collect(maps.Keys(s.conns))
		s.mu.Unlock()
		for _, c := range conns {
			c.cancel(errClosedLocally)
		}
		for _, c := range conns {
			<-c.done
		}
	})
	return s.closeErr
}

func (s *Server) acceptLoop() {
	defer close(s.acceptDone)
	var failures, refusals throttle
	backoff := minAcceptBackoff
	for {
		nc, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if errors.Is(err, syscall.EMFILE) && s.displace() {
			continue
		}
		if err != nil {
			// Errors such as EMFILE pass, and giving up would leave the node deaf.
			if waitFor(s.closing, backoff) {
				return
			}
			backoff = min(2*backoff, maxAcceptBackoff)
			if count, due := failures.note(); due {
				s.options.Logger.Warn("accept failed, retrying", "error", err, "failures", count)
			}
			continue
		}
		backoff = minAcceptBackoff
		if s.admit(nc) || s.displace() && s.admit(nc) {
			continue
		}
		if count, due := refusals.note(); due {
			s.options.Logger.Warn("too many connections, refusing new ones",
				"limit", s.options.MaxConnections, "remote", nc.RemoteAddr(), "refused", count)
		}
		_ = nc.Close() // Nothing was written to it.
	}
}

// admit starts serving nc unless the server is full.
func (s *Server) admit(nc net.Conn) bool {
	s.mu.Lock()
	if len(s.conns) >= s.options.MaxConnections {
		s.mu.Unlock()
		return false
	}
	c := newConn(nc, s.options.Options)
	s.conns[c] = struct{}{}
	arrival := s.arrivals.PushBack(c)
	s.mu.Unlock()

	setLinger(nc, lingerReset)
	if s.options.Budget != nil {
		limitUnsent(nc)
	}
	c.start(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
		s.arrivals.Remove(arrival)
	})
	return true
}

// displace closes the oldest connection that has sent no frame, if there is one.
func (s *Server) displace() bool {
	var silent *Conn
	s.mu.Lock()
	for silent == nil && s.arrivals.Len() > 0 {
		if c := s.arrivals.Remove(s.arrivals.Front()).(*Conn); !c.spoke.Load() {
			silent = c
		}
	}
	s.mu.Unlock()
	if silent == nil {
		return false
	}
	silent.evict(errDisplaced)
	<-silent.done
	return true
}

// throttle lets a repeated event be reported once per warningInterval.
type throttle struct {
	reportedAt time.Time
	unreported int
}

// note records an event. When a report is due, it returns the events since the last.
func (t *throttle) note() (count int, due bool) {
	t.unreported++
	if time.Since(t.reportedAt) < warningInterval {
		return 0, false
	}
	count = t.unreported
	*t = throttle{reportedAt: time.Now()}
	return count, true
}
