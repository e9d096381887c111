package session

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/fence"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
)

const (
	// hangUpAfter separates a client that gave up on a waiting request, which Java
	// does after 3 to 5 s, from one that happened to leave during an ordinary one.
	hangUpAfter = time.Second
	// leaveTimeout outlasts an election, and is inside the 3 s that Java waits for UNREGISTER_CLIENT.
	leaveTimeout = 2 * time.Second
)

// Session is one client connection.
type Session struct {
	Config
	Host   *Host
	Conn   *remoting.Conn
	Handle *channels.Handle
	// Broker is the broker name that the port stands for, or "" for all.
	Broker string
	Passes fence.Passes
	// Relaying counts the commits that are on their way to a real broker.
	Relaying Backlog

	late lateLine
	// commits counts those that have been queued and have not finished.
	commits         atomic.Int64
	pulls           map[*SuspendedPull]bool // guarded by the lock of the host's pulls
	warnedOfSilence sync.Once

	mu        sync.Mutex
	clientIDs map[channels.Group]string
	// address is the peer's, and namedAddress has its last client id in front, once it has had one.
	address, namedAddress string
	// toolAddress is the peer's, once it has shown itself to be an admin tool.
	toolAddress string
	// examined is the group whose progress a tool last asked for.
	examined     string
	waiting      int
	waitingSince time.Time // when a waiting request last ended, or the first began
}

// New lets all nodes reach the client through asked, which leads to conn.
func (h *Host) New(broker string, conn *remoting.Conn, asked channels.Conn) *Session {
	s := &Session{Config: h.Config, Host: h, Conn: conn, Handle: h.Channels.Connect(asked), Broker: broker}
	s.address = conn.RemoteAddr().String()
	s.namedAddress, s.Passes.Report = s.address, s.reportPass
	return s
}

// Reader reads a request's header fields.
func (s *Session) Reader(request *remoting.Request) wire.Reader {
	return wire.NewReader(request.Fields, s.Broker)
}

// Closed ends a session that leads to no real broker.
func (s *Session) Closed() { s.End(func() {}) }

// End calls hangUp between storing the last commits and leaving the groups. The members stay
// listed if their client gave up on a waiting request: it is still consuming, and will be back.
func (s *Session) End(hangUp func()) {
	s.mu.Lock()
	gaveUp := s.waiting > 0 && time.Since(s.waitingSince) > hangUpAfter
	s.mu.Unlock()
	s.storeLastCommits()
	hangUp()
	s.Handle.Disconnect(gaveUp)
	s.dropPulls()
}

// storeLastCommits delays a member's departure until the commits that it sent on
// leaving are stored, so that the next owner of its queues starts from them.
func (s *Session) storeLastCommits() {
	ctx, cancel := context.WithTimeout(s.Host.Ctx, leaveTimeout)
	defer cancel()
	s.late.Wait(ctx)
	s.Relaying.Wait(ctx)
	_ = s.AwaitCommits(ctx) // The next owner then repeats a few messages.
}

// addressAfter returns an fsm.Sender's Address.
func (s *Session) addressAfter(name string) string {
	return strings.TrimSpace(strings.ToValidUTF8(fmt.Sprintf("%.128s", name), "?") + " " + s.address)
}
