package session

import (
	"context"
	"errors"
	"runtime/debug"
	"time"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
)

const (
	// requestTimeout is a little over a write's own, whose failure says more.
	requestTimeout = cluster.WriteTimeout + 2*time.Second
	// leaderTimeout is how long a request that must not fail waits for a leader.
	leaderTimeout = 30 * time.Second
)

// Call is one request on its way through a Handler.
type Call struct {
	*remoting.Request
	Header wire.Reader
	// Ctx does not end with the connection, since a write that was received
	// should not depend on its sender waiting for the reply.
	Ctx context.Context

	session *Session
}

// A Handler returns the reply to a call, or an error that [wire.ErrorReply] turns into one.
type Handler func(*Call) (*remoting.Command, error)

func (s *Session) newCall(ctx context.Context, request *remoting.Request) *Call {
	return &Call{Request: request, Header: s.Reader(request), Ctx: ctx, session: s}
}

// Actor is who sent the request.
func (c *Call) Actor() admin.Actor {
	return admin.Actor{Name: c.Fields.Get("AccessKey"), Address: c.session.address, Hurried: true}
}

// View returns the current state, unless one of the fields read so far was faulty.
func (c *Call) View() (*fsm.State, error) {
	if c.Header.Err != nil {
		return nil, c.Header.Err
	}
	return c.session.Node.View(c.Ctx)
}

// Spawn runs a handler in a goroutine of its own.
func (s *Session) Spawn(request *remoting.Request, handle Handler) {
	s.Run(request, func(c *Call) {
		if reply, err := handle(c); err == nil {
			request.Reply(reply)
		} else if reply = wire.ErrorReply(err); reply.Code == remoting.InvalidParameter { // A broker refuses that too.
			request.Reply(reply)
		} else {
			s.Fail(request, reply)
		}
	})
}

// SpawnAfterCommits makes the handler see the commits sent before it on its connection, one-way ones too.
func (s *Session) SpawnAfterCommits(request *remoting.Request, handle Handler) {
	s.Spawn(request, func(c *Call) (*remoting.Command, error) {
		if err := s.AwaitCommits(c.Ctx); err != nil {
			return nil, err
		}
		return handle(c)
	})
}

// SpawnOrDrop is Spawn for the requests that must never be answered "unavailable". Java 4 reads
// any failure of an offset query as "no offset", and Go any failure of a member list as "no
// queues". Silence costs them nothing but time.
func (s *Session) SpawnOrDrop(request *remoting.Request, handle Handler) {
	request.Work()
	s.Work(request.Code, func() {
		var reply *remoting.Command
		err := s.KeepWaiting(func(ctx context.Context) (err error) {
			reply, err = handle(s.newCall(ctx, request))
			return err
		})
		switch _, invalid := errors.AsType[*fsm.InvalidError](err); {
		case err == nil:
			request.Reply(reply)
		case invalid:
			request.Reply(wire.ErrorReply(err))
		default:
			request.Drop()
		}
	})
}

// KeepWaiting runs a function that may wait for a leader, while the client counts as being kept waiting.
func (s *Session) KeepWaiting(wait func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(s.Host.Ctx, leaderTimeout)
	defer cancel()
	defer context.AfterFunc(s.Conn.Context(), cancel)()
	s.countWaiting(+1)
	err := wait(ctx)
	if s.Conn.Context().Err() == nil { // Otherwise End must still find it waiting.
		s.countWaiting(-1)
	}
	return err
}

func (s *Session) countWaiting(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting += change; change < 0 || s.waiting == 1 {
		s.waitingSince = time.Now()
	}
}

// Run is Spawn for a function that sees to the reply itself.
func (s *Session) Run(request *remoting.Request, serve func(*Call)) {
	request.Work()
	s.Work(request.Code, func() {
		ctx, cancel := context.WithTimeout(s.Host.Ctx, requestTimeout)
		defer cancel()
		serve(s.newCall(ctx, request))
	})
}

// Work runs in a goroutine of its own, where a panic costs only this connection.
func (s *Session) Work(code remoting.Code, do func()) {
	s.Host.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				s.Logger.Error("panic in a handler", "code", code, "panic", cause, "stack", string(debug.Stack()))
				s.Conn.Abort(errors.New("panic in a handler"))
			}
		}()
		do()
	})
}
