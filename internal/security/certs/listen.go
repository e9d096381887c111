package certs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	handshakeTimeout = 10 * time.Second
	// maxHandshakeBytes is several times what a client sends. Without it, crypto/tls
	// would buffer 64 KiB for each stranger.
	maxHandshakeBytes = 16 << 10
	// handshakeRecord starts every TLS connection; a remoting frame starts with 0.
	handshakeRecord = 0x16
)

var (
	errPlain         = errors.New("the client does not use TLS, which this port requires")
	errLongHandshake = fmt.Errorf("more than %d bytes", maxHandshakeBytes)
)

// Listen serves TLS on l, and with allowPlain also clients that do not use it.
// The client must speak first. A connection's first Read or Write does the handshake.
func Listen(l net.Listener, config *tls.Config, allowPlain bool) net.Listener {
	return &listener{Listener: l, config: config, allowPlain: allowPlain}
}

type listener struct {
	net.Listener
	config     *tls.Config
	allowPlain bool
}

func (l *listener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &clientConn{Conn: socket, listener: l}, nil
}

// clientConn leaves Close to the socket: that of tls.Conn can wait 5 s for a client that does not read.
type clientConn struct {
	net.Conn
	listener *listener

	once    sync.Once
	stream  io.ReadWriter
	err     error
	secured atomic.Pointer[tls.Conn]
}

func (c *clientConn) open() error {
	c.once.Do(func() {
		if c.stream, c.err = c.negotiate(); c.err != nil {
			_ = c.Close() // The first error says more.
		}
	})
	return c.err
}

func (c *clientConn) negotiate() (io.ReadWriter, error) {
	// A timer, because the socket's deadlines belong to the caller.
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
	defer cancel()
	release := func() bool { return true }
	if !c.listener.allowPlain { // A plain client may connect long before it has something to say.
		release = context.AfterFunc(ctx, func() { _ = c.Close() })
	}
	socket := &sniffed{Conn: c.Conn, first: make([]byte, 1)}
	_, err := io.ReadFull(c.Conn, socket.first)
	switch {
	case !release():
		return nil, fmt.Errorf("no TLS handshake within %s", handshakeTimeout)
	case err != nil:
		return nil, err
	case socket.first[0] == handshakeRecord:
		return c.handshake(socket)
	case c.listener.allowPlain:
		return socket, nil
	default:
		return nil, errPlain
	}
}

func (c *clientConn) handshake(socket *sniffed) (io.ReadWriter, error) {
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
	defer cancel()
	secured := tls.Server(socket, c.listener.config)
	socket.limit = &io.LimitedReader{R: c.Conn, N: maxHandshakeBytes}
	if err := secured.HandshakeContext(ctx); err != nil {
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	socket.limit = nil
	c.secured.Store(secured)
	return secured, nil
}

func (c *clientConn) Read(p []byte) (int, error) {
	if err := c.open(); err != nil {
		return 0, err
	}
	return c.stream.Read(p)
}

func (c *clientConn) Write(p []byte) (int, error) {
	if err := c.open(); err != nil {
		return 0, err
	}
	return c.stream.Write(p)
}

// CloseWrite ends the TLS stream, if there is one, and then sends FIN.
func (c *clientConn) CloseWrite() error {
	if secured := c.secured.Load(); secured != nil {
		if err := secured.CloseWrite(); err != nil {
			return err
		}
	}
	if tcp, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return tcp.CloseWrite()
	}
	return errors.ErrUnsupported
}

// SetLinger is that of net.TCPConn.
func (c *clientConn) SetLinger(seconds int) error {
	if tcp, ok := c.Conn.(interface{ SetLinger(int) error }); ok {
		return tcp.SetLinger(seconds)
	}
	return errors.ErrUnsupported
}

// SyscallConn is that of net.TCPConn, for socket options.
func (c *clientConn) SyscallConn() (syscall.RawConn, error) {
	if tcp, ok := c.Conn.(syscall.Conn); ok {
		return tcp.SyscallConn()
	}
	return nil, errors.ErrUnsupported
}

// sniffed is a socket with its first byte put back.
type sniffed struct {
	net.Conn
	first []byte
	limit *io.LimitedReader // Set during the handshake.
}

func (s *sniffed) Read(p []byte) (int, error) {
	switch {
	case len(s.first) > 0:
		n := copy(p, s.first)
		s.first = s.first[n:]
		return n, nil
	case s.limit == nil:
		return s.Conn.Read(p)
	case s.limit.N <= 0:
		return 0, errLongHandshake
	default:
		return s.limit.Read(p)
	}
}
