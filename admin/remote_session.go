package admin

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach/lineage"
	"github.com/gantrymq/gantry/internal/relay"
	"github.com/gantrymq/gantry/remoting"
)

const (
	// requestTimeout is a little over a write's own, whose failure says more.
	requestTimeout = cluster.WriteTimeout + 2*time.Second
	// holdTimeout is how long a request that must not fail waits for a leader.
	holdTimeout = 30 * time.Second
	// hangUpAfter separates a client that gave up on a held request, which Java
	// does after 3 to 5 s, from one that happened to leave during an ordinary one.
	hangUpAfter = time.Second
	// leaveTimeout outlasts an election, and is inside the 3 s that Java waits for 35.
	leaveTimeout = 2 * time.Second
)

// session is one client connection.
type session struct {
	service *Service
	conn    *remoting.Conn
	handle  *channels.Handle
	// broker is the broker name that the port stands for, or "" for all that are attached.
	broker string
	// link leads to that broker if it is attached.
	link          *relay.Client
	guard         *lineage.Guard
	writesThrough backlog
	late          lateLine
	// commits counts those that have been queued and have not finished.
	commits atomic.Int64
	queries queryQueue
	pulls   map[*heldPull]bool // guarded by the lock of the service's pulls

	warnedOfSilence sync.Once

	mu        sync.Mutex
	clientIDs map[channels.Group]string
	// toolAddress is the peer's, once it has shown itself to be an admin tool.
	toolAddress string
	passes      map[fsm.QueueKey]pass
	held        int
	heldSince   time.Time // when a held request last ended, or the first began
}

// NewSession serves RocketMQ's protocol on a connection, as a name server and,
// unless the node is attached, as the only broker.
func (s *Service) NewSession(conn *remoting.Conn) remoting.Session {
	if s.attached != nil {
		return nameServerSession{s.newSession("", conn, conn)}
	}
	return s.newSession(standaloneBroker, conn, conn)
}

// newSession lets all nodes reach the client through asked, which leads to conn.
func (s *Service) newSession(broker string, conn *remoting.Conn, asked channels.Conn) *session {
	return &session{service: s, conn: conn, handle: s.channels.Connect(asked), broker: broker}
}

func (s *session) reader(request *remoting.Request) fieldReader {
	return fieldReader{fields: request.Fields, broker: s.broker}
}

// Closed keeps the members listed if their client hung up on a held request: it is
// still consuming, and will be back.
func (s *session) Closed() {
	s.mu.Lock()
	gaveUp := s.held > 0 && time.Since(s.heldSince) > hangUpAfter
	s.mu.Unlock()
	s.storeLastCommits()
	if s.link != nil {
		s.link.Close()
	}
	s.handle.Disconnect(gaveUp)
	s.service.dropPulls(s)
}

// storeLastCommits holds a member's departure back until the commits that it sent on
// leaving are stored, so that the next owner of its queues starts from them.
func (s *session) storeLastCommits() {
	ctx, cancel := context.WithTimeout(s.service.ctx, leaveTimeout)
	defer cancel()
	s.late.wait(ctx)
	s.writesThrough.wait(ctx)
	_ = s.awaitCommits(ctx) // The next owner then repeats a few messages.
}

// markAsTool puts the account in front of the address, since a commit has no other place for it.
func (s *session) markAsTool(request *remoting.Request) {
	account := strings.ToValidUTF8(fmt.Sprintf("%.128s", request.Fields.Get("AccessKey")), "?")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.toolAddress = strings.TrimSpace(account + " " + s.conn.RemoteAddr().String())
}

// call is one request on its way through a handler.
type call struct {
	*session
	*remoting.Request
	fields fieldReader
	// ctx does not end with the connection, since a write that was received
	// should not depend on its sender waiting for the reply.
	ctx context.Context
}

func (c *call) actor() Actor {
	return Actor{Name: c.Fields.Get("AccessKey"), Address: c.conn.RemoteAddr().String()}
}

// spawn runs a handler in a goroutine of its own.
func (s *session) spawn(request *remoting.Request, handle handler) {
	s.run(request, func(c *call) {
		if reply, err := handle(c); err == nil {
			request.Reply(reply)
		} else if reply = errorReply(err); reply.Code == remoting.InvalidParameter { // A broker refuses that too.
			request.Reply(reply)
		} else {
			s.fail(request, reply)
		}
	})
}

// spawnTool is spawn for what only admin tools send.
func (s *session) spawnTool(request *remoting.Request, handle handler) {
	s.markAsTool(request)
	s.spawn(request, afterCommits(handle))
}

// hold is spawn for the requests that must never be answered "unavailable". Java 4
// reads any failure of 14 as "no offset", and Go any failure of 38 as "no queues".
// Silence costs them nothing but time.
func (s *session) hold(request *remoting.Request, handle handler) {
	s.work(request.Code, func() {
		var reply *remoting.Command
		err := s.holding(func(ctx context.Context) (err error) {
			reply, err = handle(s.newCall(ctx, request))
			return err
		})
		switch _, invalid := errors.AsType[*fsm.InvalidError](err); {
		case err == nil:
			request.Reply(reply)
		case invalid:
			request.Reply(errorReply(err))
		default:
			request.Drop()
		}
	})
}

// holding runs wait while the connection counts as being kept waiting.
func (s *session) holding(wait func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(s.service.ctx, holdTimeout)
	defer cancel()
	defer context.AfterFunc(s.conn.Context(), cancel)()
	s.countHeld(+1)
	err := wait(ctx)
	if s.conn.Context().Err() == nil { // Otherwise Closed must still find it held.
		s.countHeld(-1)
	}
	return err
}

func (s *session) countHeld(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held += change; change < 0 || s.held == 1 {
		s.heldSince = time.Now()
	}
}

func (s *session) run(request *remoting.Request, serve func(*call)) {
	s.work(request.Code, func() {
		ctx, cancel := context.WithTimeout(s.service.ctx, requestTimeout)
		defer cancel()
		serve(s.newCall(ctx, request))
	})
}

func (s *session) newCall(ctx context.Context, request *remoting.Request) *call {
	return &call{session: s, Request: request, fields: s.reader(request), ctx: ctx}
}

// work runs in a goroutine of its own, where a panic costs only this connection.
func (s *session) work(code remoting.Code, do func()) {
	s.service.workers.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				s.service.cfg.Logger.Error("panic in a handler", "code", code, "panic", cause, "stack", string(debug.Stack()))
				s.conn.Abort(errors.New("panic in a handler"))
			}
		}()
		do()
	})
}

// afterCommits makes a handler see the commits sent before it on its connection,
// one-way ones too.
func afterCommits(handle handler) handler {
	return func(c *call) (*remoting.Command, error) {
		if err := c.awaitCommits(c.ctx); err != nil {
			return nil, err
		}
		return handle(c)
	}
}

// awaitCommits fails if one of the connection's commits may still be waiting.
func (s *session) awaitCommits(ctx context.Context) error {
	if s.late.wait(ctx); s.commits.Load() == 0 {
		return nil
	}
	return s.service.node.Flush(ctx)
}

// view returns the current state, unless one of the fields read so far was faulty.
func (c *call) view() (*fsm.State, error) {
	if c.fields.err != nil {
		return nil, c.fields.err
	}
	return c.service.view(c.ctx)
}
