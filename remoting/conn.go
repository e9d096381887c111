package remoting

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	defaultMaxInFlight = 8192
	defaultIdleTimeout = 120 * time.Second
	dialTimeout        = 10 * time.Second
	// flushTimeout bounds an orderly close, from its start to the socket's end.
	flushTimeout = time.Second
)

// Reasons for a connection's end, found in its context's cause.
var (
	errClosedLocally = errors.New("closed by this end")
	errPeerHungUp    = fmt.Errorf("peer hung up: %w", io.EOF)
	errIdle          = errors.New("idle for too long")
	errStalledFrame  = fmt.Errorf("frame unfinished after %s", frameTimeout)
	errSlowReader    = errors.New("slow reader")
	errOverBudget    = errors.New("closed to keep all connections within their memory budget")
	errDisplaced     = errors.New("closed to make room, having sent no frame")
	errSessionPanic  = errors.New("panic in session")
)

// Options configures a connection. The zero value is usable.
type Options struct {
	// NewSession is called once, before the connection reads anything, and must
	// not block. If it is nil, every request is answered with NotSupported.
	NewSession func(*Conn) Session
	// Version is stamped on outgoing commands whose own Version is 0.
	Version int32
	// MaxInFlight bounds the unanswered requests of a connection; the default
	// is 8192. Their frames are also limited to 32 MiB in all. A request past
	// either bound waits, and nothing behind it is read, replies included.
	// It is never answered "busy", which some clients misread.
	MaxInFlight int
	// IdleTimeout closes a connection that has received nothing for this long.
	// The default is 120 s; a negative value means never.
	IdleTimeout time.Duration
	// MaxReadSize lets a peer send frames larger than MaxFrameSize, up to this many bytes.
	// It has no effect together with a Budget.
	MaxReadSize int
	// RecycleBodies is for a trusted peer, most of whose large replies are given to Command.Recycle.
	RecycleBodies bool
	// Budget bounds the memory of all connections that share it. The default is no bound.
	Budget *Budget
	// Finished is told of each request that the peer made, with its reply or nil if it was
	// dropped. It must not block.
	Finished func(request Code, reply *Command, took time.Duration)
	// Logger is told why a connection ended. The default discards it.
	Logger hclog.Logger
}

func (o Options) withDefaults() Options {
	if o.MaxInFlight <= 0 {
		o.MaxInFlight = defaultMaxInFlight
	}
	if o.IdleTimeout == 0 {
		o.IdleTimeout = defaultIdleTimeout
	}
	if o.Budget != nil {
		o.MaxReadSize = 0
	}
	if o.Logger == nil {
		o.Logger = hclog.NewNullLogger()
	}
	return o
}

// Conn is either end of a connection. Its methods are safe for concurrent use.
// One goroutine reads and one writes, so no caller ever waits on the socket.
type Conn struct {
	socket  net.Conn
	options Options
	ctx     context.Context
	cancel  context.CancelCauseFunc

	outbox    outbox
	inFlight  inFlight
	calls     callTable
	callbacks callbackTable
	account   *account    // nil without a Budget
	spoke     atomic.Bool // Set once a whole frame has arrived.

	readerDone chan struct{}
	done       chan struct{} // Closed when both goroutines have finished.
	closeOnce  sync.Once
}

// NewConn takes ownership of nc and starts serving it.
func NewConn(nc net.Conn, o Options) *Conn {
	c := newConn(nc, o)
	c.start(func() {})
	return c
}

// Dial connects to a TCP address, waiting 10 s at most. ctx bounds only the dialling.
func Dial(ctx context.Context, addr string, o Options) (*Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	nc, err := dialer.DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return NewConn(nc, o), nil
}

func newConn(nc net.Conn, o Options) *Conn {
	c := &Conn{
		socket:     nc,
		options:    o.withDefaults(),
		readerDone: make(chan struct{}),
		done:       make(chan struct{}),
	}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.outbox.filled = make(chan struct{}, 1)
	c.inFlight.freed = make(chan struct{}, 1)
	c.inFlight.maxCount = int64(c.options.MaxInFlight)
	c.account = c.options.Budget.open(c)
	c.outbox.account = c.account
	return c
}

// start runs the connection and calls finished when it is over.
func (c *Conn) start(finished func()) {
	session := c.openSession()
	go c.readLoop(session)
	go func() {
		defer close(c.done)
		defer finished()
		c.writeLoop()
		<-c.readerDone
		c.account.close()
		c.logEnd()
	}()
}

func (c *Conn) openSession() Session {
	var session Session
	if c.options.NewSession != nil {
		c.guard(func() { session = c.options.NewSession(c) })
	}
	if session == nil {
		return unsupportedSession{}
	}
	return session
}

// guard confines a panic in the session's code to this connection.
func (c *Conn) guard(run func()) {
	defer func() {
		if value := recover(); value != nil {
			c.options.Logger.Error("panic in session", "remote", c.RemoteAddr(), "panic", value, "stack", string(debug.Stack()))
			c.cancel(fmt.Errorf("%w: %v", errSessionPanic, value))
		}
	}()
	run()
}

// RemoteAddr returns the peer's address.
func (c *Conn) RemoteAddr() net.Addr { return c.socket.RemoteAddr() }

// Context ends when the connection does, with the reason as its cause. Work that
// must outlive the peer, such as storing its last commit, needs another context.
func (c *Conn) Context() context.Context { return c.ctx }

// Close gives queued frames up to a second to be written, then waits for the
// connection's goroutines and for Session.Closed. A Session must therefore use
// Abort instead. Close may be called again, and always returns nil.
func (c *Conn) Close() error {
	c.cancel(errClosedLocally)
	<-c.done
	return nil
}

// Abort closes the connection at once, dropping queued frames, and does not
// wait for its goroutines. It is safe to call from a Session.
func (c *Conn) Abort(reason error) {
	if reason == nil {
		reason = errClosedLocally
	}
	c.cancel(reason)
	c.closeSocket()
}

// evict is Abort with RST, so that the kernel drops its buffers too.
func (c *Conn) evict(reason error) {
	c.cancel(reason)
	c.closeSocketWith(lingerReset)
}

func (c *Conn) closeSocket() { c.closeSocketWith(lingerGraceful) }

func (c *Conn) closeSocketWith(linger int) {
	c.closeOnce.Do(func() {
		setLinger(c.socket, linger)
		_ = c.socket.Close() // The reason is already recorded.
	})
}

// logEnd warns of what an operator can act on; clients come and go all day.
func (c *Conn) logEnd() {
	reason := context.Cause(c.ctx)
	level := hclog.Debug
	for _, fault := range []error{errMalformedFrame, ErrFrameTooLarge, errStalledFrame, errSlowReader} {
		if errors.Is(reason, fault) {
			level = hclog.Warn
		}
	}
	c.options.Logger.Log(level, "connection closed", "remote", c.RemoteAddr(), "reason", reason)
}

// Values of SO_LINGER.
const (
	lingerReset    = 0  // Closing sends RST.
	lingerGraceful = -1 // Closing delivers what was written, then FIN.
)

// setLinger is best effort: it only changes how soon a peer notices a crash.
func setLinger(nc net.Conn, seconds int) {
	if tcp, ok := nc.(interface{ SetLinger(int) error }); ok {
		_ = tcp.SetLinger(seconds)
	}
}
