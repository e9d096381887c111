package peer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/remoting"
)

const (
	// introductionMethod is a name that no cluster.Method can be called by.
	introductionMethod = ""
	// idleTimeout closes a connection that fell silent, so that the next call
	// dials afresh. Health checks keep a working one busy.
	idleTimeout = 5 * time.Second
	// redialPause makes callers share a failed dial, rather than each repeat it.
	redialPause = 20 * time.Millisecond
)

// link is the connection for calls to one peer, from its dial to its end.
type link struct {
	dialed chan struct{}
	conn   *remoting.Conn
	err    error
}

// Handle implements cluster.Transport.
func (t *Transport) Handle(method string, handler cluster.Handler) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.handlers[method] = handler
}

func (t *Transport) handler(method string) cluster.Handler {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.handlers[method]
}

// HandleIntroductions implements cluster.Transport.
func (t *Transport) HandleIntroductions(handler cluster.Handler) {
	t.Handle(introductionMethod, handler)
}

// Call implements cluster.Transport.
func (t *Transport) Call(ctx context.Context, to cluster.Member, method string, request []byte) ([]byte, error) {
	l := t.linkTo(to)
	select {
	case <-l.dialed:
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: %s does not answer: %w", remoting.ErrNotSent, to.Address, context.Cause(ctx))
	}
	if l.err != nil {
		return nil, fmt.Errorf("%w: %w", remoting.ErrNotSent, l.err)
	}
	return call(ctx, l.conn, method, request)
}

// Introduce implements cluster.Transport.
func (t *Transport) Introduce(ctx context.Context, to cluster.Member, request []byte) ([]byte, error) {
	socket, err := t.dial(ctx, to, forIntroduction)
	if err != nil {
		return nil, err
	}
	conn := remoting.NewConn(socket, t.options(nil))
	defer conn.Close()
	return call(ctx, conn, introductionMethod, request)
}

// The remark of a request names the method.
func call(ctx context.Context, conn *remoting.Conn, method string, request []byte) ([]byte, error) {
	reply, err := conn.Call(ctx, &remoting.Command{Encoding: remoting.Binary, Remark: method, Body: request})
	if err != nil {
		return nil, err
	}
	if reply.Code != remoting.Success {
		return nil, errors.New(reply.Remark)
	}
	return reply.Body, nil
}

func (t *Transport) linkTo(to cluster.Member) *link {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.links[to]
	if l != nil {
		return l
	}
	l = &link{dialed: make(chan struct{})}
	if t.ctx.Err() != nil {
		l.err = net.ErrClosed
		close(l.dialed)
		return l
	}
	t.links[to] = l
	t.workers.Go(func() {
		t.runLink(to, l)
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.links, to)
	})
	return l
}

func (t *Transport) runLink(to cluster.Member, l *link) {
	ctx, cancel := context.WithTimeout(t.ctx, helloTimeout)
	socket, err := t.dial(ctx, to, forCalls)
	cancel()
	if l.err = err; err != nil {
		close(l.dialed)
		time.Sleep(redialPause)
		return
	}
	l.conn = remoting.NewConn(socket, t.options(nil))
	close(l.dialed)
	t.holdOpen(l.conn)
}

func (t *Transport) holdOpen(conn *remoting.Conn) {
	select {
	case <-conn.Context().Done():
	case <-t.ctx.Done():
	}
	conn.Close()
}

func (t *Transport) options(newSession func(*remoting.Conn) remoting.Session) remoting.Options {
	return remoting.Options{NewSession: newSession, IdleTimeout: idleTimeout, Logger: t.log}
}

func (t *Transport) serveCalls(socket net.Conn, greeting hello) {
	t.holdOpen(remoting.NewConn(socket, t.options(func(conn *remoting.Conn) remoting.Session {
		return callSession{transport: t, ctx: conn.Context(), from: greeting.From, stranger: greeting.Purpose == forIntroduction}
	})))
}

type callSession struct {
	transport *Transport
	ctx       context.Context
	from      string
	stranger  bool
}

func (s callSession) Serve(request *remoting.Request) {
	t, method := s.transport, request.Remark
	handler := t.handler(method)
	if handler == nil || s.stranger != (method == introductionMethod) {
		request.Reply(&remoting.Command{Code: remoting.NotSupported, Remark: fmt.Sprintf("node %s does not serve %.64q", t.self, method)})
		return
	}
	t.workers.Go(func() {
		if body, err := s.run(handler, request); err != nil {
			request.Reply(&remoting.Command{Code: remoting.SystemError, Remark: err.Error()})
		} else {
			request.Reply(&remoting.Command{Code: remoting.Success, Body: body})
		}
	})
}

// run lets a non-member ask for this node's status, which is how it learns of its removal.
func (s callSession) run(handler cluster.Handler, request *remoting.Request) ([]byte, error) {
	if !s.stranger && request.Remark != string(methodStatus) {
		if err := s.transport.checkMember(s.from); err != nil {
			return nil, err
		}
	}
	return handler(s.ctx, request.Body)
}

func (callSession) Closed() {}
