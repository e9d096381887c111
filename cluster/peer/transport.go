// Package peer carries Raft and Gantry's own calls between nodes, over one port.
//
// Each connection opens with a hello that names its purpose, the cluster and
// both nodes, so that a node never mistakes a stranger for a member. Calls use
// remoting frames, on a connection apart from Raft's heartbeats.
//
// Under mutual TLS the hello's sender must be the node that its certificate
// names, and only members get further than an introduction and a status call.
package peer

import (
	"container/list"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/cluster"
)

const (
	// maxConnections is far more than a cluster needs: each peer opens about six.
	maxConnections = 1024
	// maxGreetings bounds the connections that have yet to finish their hello.
	maxGreetings = maxConnections / 2
	// warningInterval keeps a stranger from flooding the log.
	warningInterval = 10 * time.Second
)

// MutualTLS secures connections on which both ends prove their node id. The caller bounds
// a handshake by closing the socket. Plain TCP is a nil MutualTLS, not a nil pointer in one.
type MutualTLS interface {
	// Accept does the listening end's handshake, and returns the id that the other end proved.
	Accept(socket net.Conn) (_ net.Conn, id string, _ error)
	// Connect does the dialling end's. The other must prove the id want, or if that is blank any id.
	Connect(socket net.Conn, want string) (net.Conn, error)
}

// Transport implements cluster.Transport over TCP.
type Transport struct {
	self     string
	cluster  atomic.Pointer[string]
	listener net.Listener
	log      hclog.Logger
	raft     *raftListener
	tls      MutualTLS // nil for plain TCP
	members  atomic.Pointer[func() []cluster.Member]
	guests   guests
	// warnedAt is when a refusal was last logged as a warning, in Unix nanoseconds.
	warnedAt atomic.Int64

	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu       sync.Mutex
	handlers map[string]cluster.Handler
	links    map[cluster.Member]*link
}

// Listen starts serving the peers of node self on a listener, with mutual TLS unless tls
// is nil. With TLS it takes nobody for a member until SetMembers is called.
func Listen(self string, listener net.Listener, tls MutualTLS, log hclog.Logger) *Transport {
	t := &Transport{
		self: self, listener: listener, tls: tls, log: log, guests: guests{admitted: map[string]bool{}},
		handlers: map[string]cluster.Handler{}, links: map[cluster.Member]*link{},
	}
	t.SetCluster("")
	t.ctx, t.stop = context.WithCancel(context.Background())
	t.raft = newRaftListener(t.ctx, listener.Addr())
	t.workers.Go(t.accept)
	return t
}

// SetCluster implements cluster.Transport.
func (t *Transport) SetCluster(id string) { t.cluster.Store(&id) }

// Close ends every connection and waits for the calls being served.
func (t *Transport) Close() error {
	t.mu.Lock()
	t.stop() // Under the lock, so that no link starts a worker after the wait begins.
	t.mu.Unlock()
	err := t.listener.Close()
	t.workers.Wait()
	return err
}

func (t *Transport) accept() {
	slots := make(chan struct{}, maxConnections)
	var greetings lobby
	for t.ctx.Err() == nil {
		conn, err := t.listener.Accept()
		if err != nil {
			if t.ctx.Err() == nil {
				t.log.Warn("could not accept a peer", "error", err)
				time.Sleep(100 * time.Millisecond)
			}
			continue
		}
		select {
		case slots <- struct{}{}:
			leave := greetings.enter(conn)
			t.workers.Go(func() {
				t.serve(conn, leave)
				<-slots
			})
		default:
			conn.Close()
		}
	}
}

func (t *Transport) serve(socket net.Conn, greeted func()) {
	conn, greeting, err := t.answerHello(socket)
	greeted()
	switch {
	case err != nil:
		t.logRefusal(socket.RemoteAddr(), err)
		socket.Close()
	case greeting.Purpose == forRaft:
		t.raft.deliver(memberStream{Conn: conn, transport: t, from: greeting.From})
	default:
		t.serveCalls(conn, greeting)
	}
}

// logRefusal warns only under TLS, where the other end is told too little to mend the fault.
func (t *Transport) logRefusal(from net.Addr, err error) {
	level, now, last := hclog.Debug, time.Now().UnixNano(), t.warnedAt.Load()
	routine := errors.Is(err, io.EOF) || errors.Is(err, errStarting) || t.ctx.Err() != nil
	if t.tls != nil && !routine && now-last > int64(warningInterval) && t.warnedAt.CompareAndSwap(last, now) {
		level = hclog.Warn
	}
	t.log.Log(level, "refused a connection", "from", from, "error", err)
}

// lobby closes the oldest of too many unfinished hellos, so that silent sockets cannot keep members out.
type lobby struct {
	mu      sync.Mutex
	waiting list.List // of net.Conn
}

func (l *lobby) enter(conn net.Conn) (leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting.Len() >= maxGreetings {
		l.waiting.Remove(l.waiting.Front()).(net.Conn).Close()
	}
	place := l.waiting.PushBack(conn)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.waiting.Remove(place)
	}
}
