package remoting

import (
	"bytes"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

// patience bounds waits on real sockets. Tests of timeouts use synctest's clock instead.
const patience = 10 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// serveFunc is a Session with nothing to clean up.
type serveFunc func(*Request)

func (f serveFunc) Serve(r *Request) { f(r) }
func (serveFunc) Closed()            {}

func serving(f serveFunc) Options {
	return Options{NewSession: func(*Conn) Session { return f }}
}

func echo(r *Request) { r.Reply(&Command{Remark: r.Remark, Fields: r.Fields, Body: r.Body}) }

// inbox is a Session that leaves the answering to the test.
type inbox chan *Request

func (in inbox) Serve(r *Request) { in <- r }
func (in inbox) Closed()          { close(in) }

func newInbox() (inbox, Options) {
	in := make(inbox, 2*defaultMaxInFlight)
	return in, Options{NewSession: func(*Conn) Session { return in }}
}

// pipe returns a Conn and the raw, unbuffered other end of it.
func pipe(t *testing.T, o Options) (*Conn, net.Conn) {
	t.Helper()
	near, far := net.Pipe()
	c := NewConn(near, o)
	t.Cleanup(func() {
		_ = far.Close()
		_ = c.Close()
	})
	return c, far
}

// clientOf returns a Conn joined in memory to another that has the given options.
func clientOf(t *testing.T, server Options) *Conn {
	t.Helper()
	_, raw := pipe(t, server)
	client := NewConn(raw, Options{})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func listen(tb testing.TB) net.Listener {
	tb.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	return l
}

func startServer(tb testing.TB, l net.Listener, o ServerOptions) *Server {
	tb.Helper()
	s := NewServer(l, o)
	tb.Cleanup(func() { require.NoError(tb, s.Close()) })
	return s
}

func dial(tb testing.TB, s *Server) *Conn {
	tb.Helper()
	c, err := Dial(tb.Context(), s.listener.Addr().String(), Options{})
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = c.Close() })
	return c
}

func dialRaw(tb testing.TB, addr string) net.Conn {
	tb.Helper()
	nc, err := net.Dial("tcp", addr)
	require.NoError(tb, err)
	require.NoError(tb, nc.SetDeadline(time.Now().Add(patience)))
	tb.Cleanup(func() { _ = nc.Close() })
	return nc
}

func frameOf(tb testing.TB, c *Command) []byte {
	tb.Helper()
	frame, err := AppendFrame(nil, c)
	require.NoError(tb, err)
	return frame
}

func write(tb testing.TB, nc net.Conn, data []byte) {
	tb.Helper()
	_, err := nc.Write(data)
	require.NoError(tb, err)
}

func read(tb testing.TB, nc net.Conn) *Command {
	tb.Helper()
	c, err := ReadFrame(nc)
	require.NoError(tb, err)
	return c
}

type logBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (l *logBuffer) logger() hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Output: &l.buf, Mutex: &l.mu})
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.String()
}
