package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gantrymq/gantry/internal/security/auth"
	"github.com/gantrymq/gantry/internal/security/certs"
)

const (
	dialTimeout = 2 * time.Second
	// tlsWarningInterval keeps redials from filling the log.
	tlsWarningInterval = time.Minute
)

// Access is what locked-down servers ask of Gantry. The zero value suits open ones.
type Access struct {
	// Signer puts every request under Gantry's own account, clients' too: Gantry has checked those itself.
	Signer *auth.Signer
	TLS    *certs.Client
}

// What it may mean that a server hangs up before its first reply. RocketMQ never says.
const (
	hintWantsTLS     = "a server with tls.server.mode=enforcing does that unless Gantry has --broker-tls"
	hintLacksTLS     = "a server with tls.server.mode=disabled does that, and one that could not load its own certificate"
	hintWantsCert    = "it asks for a client certificate, so give Gantry --broker-cert and --broker-key"
	hintRefusesCert  = "it may not accept --broker-cert, whose CA must be in its tls.server.trustCertPath"
	hintUnknownCA    = "put its CA in --broker-ca, or for a server with tls.test.mode.enable=true pass --broker-tls unverified"
	hintUnlistedName = "add that name to --broker-tls-names, or pass --broker-tls verify-ca"
)

// connect also tells failed of a server that it reaches, and with which TLS does not work.
func (a Access) connect(ctx context.Context, address string, failed func(error)) (net.Conn, error) {
	socket, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if a.TLS == nil {
		return &explainedConn{Conn: socket, hint: hintWantsTLS, failed: func(error) {}}, nil
	}
	// A busy server is as slow with a handshake as with a call.
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	host, _, _ := net.SplitHostPort(address)
	secured, asked, err := a.TLS.Connect(ctx, socket, host)
	switch {
	case err != nil:
		socket.Close()
		if err = a.explainHandshake(address, asked, err); ctx.Err() == nil {
			failed(err)
		}
		return nil, err
	case asked:
		conn := &explainedConn{Conn: secured, hint: a.certificateHint(), failed: failed}
		conn.spoken.Store(true) // The handshake awaits its verdict.
		return conn, nil
	default:
		return secured, nil
	}
}

// warnOfTLS is all that gives the cause for a proxy or a slave, which are only reported as silent.
func (p *Pool) warnOfTLS(address string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.warned, func(_ string, at time.Time) bool { return time.Since(at) > tlsWarningInterval })
	if _, recently := p.warned[address]; !recently {
		p.warned[address] = time.Now()
		p.log.Warn("TLS with a server fails", "error", err)
	}
}

func (a Access) certificateHint() string {
	if a.TLS.HasCertificate() {
		return hintRefusesCert
	}
	return hintWantsCert
}

func (a Access) explainHandshake(address string, asked bool, err error) error {
	var hint string
	switch {
	case errors.Is(err, certs.ErrUntrusted):
		hint = hintUnknownCA
	case errors.Is(err, certs.ErrWrongName):
		hint = hintUnlistedName
	case asked && endedByServer(err):
		hint = a.certificateHint()
	case hungUp(err):
		return fmt.Errorf("%s hung up on the TLS handshake; %s", address, hintLacksTLS)
	default:
		return fmt.Errorf("TLS handshake with %s: %w", address, err)
	}
	return fmt.Errorf("TLS handshake with %s: %w; %s", address, err, hint)
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// endedByServer also knows a TLS alert, for which crypto/tls has no type of its own.
func endedByServer(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "remote error" || hungUp(err)
}

// explainedConn gives a hint if the server ends the connection in place of its first reply.
type explainedConn struct {
	net.Conn
	hint     string
	failed   func(error)
	spoken   atomic.Bool
	answered bool // Only the reader uses it.
}

func (c *explainedConn) Write(p []byte) (int, error) {
	c.spoken.Store(true)
	return c.Conn.Write(p)
}

func (c *explainedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.answered = c.answered || n > 0; !c.answered && c.spoken.Load() && endedByServer(err) {
		// Not wrapped: remoting has words of its own for io.EOF.
		err = fmt.Errorf("%s hung up before its first reply (%s); %s", c.RemoteAddr(), err.Error(), c.hint)
		c.failed(err)
	}
	return n, err
}

// CloseWrite is that of net.TCPConn or tls.Conn.
func (c *explainedConn) CloseWrite() error {
	return c.Conn.(interface{ CloseWrite() error }).CloseWrite()
}
