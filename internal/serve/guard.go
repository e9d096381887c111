package serve

import (
	"errors"
	"fmt"

	"github.com/gantrymq/gantry/internal/security/auth"
	"github.com/gantrymq/gantry/remoting"
)

var errNoRule = errors.New("no account may send that code")

// Protect lets only those requests through to a session that their signer may make.
func Protect(guard *auth.Guard, conn *remoting.Conn, session remoting.Session) remoting.Session {
	return &guarded{Session: session, conn: conn, caller: guard.Caller(auth.Remoting, conn.RemoteAddr().String())}
}

// guarded is used only by its connection's read goroutine.
type guarded struct {
	remoting.Session
	conn           *remoting.Conn
	caller         *auth.Caller
	isTool, joined bool
}

// Serve waits out a throttle on the read goroutine. That keeps the requests in order, and a
// connection to one place in line.
func (s *guarded) Serve(request *remoting.Request) {
	if s.caller.Admit(s.conn.Context(), request, s.authorize) {
		s.Session.Serve(request)
	}
}

func (s *guarded) authorize(account *auth.Account, request *remoting.Command) error {
	r := rowOf(request.Code)
	if r.permission == nil { // Even to an admin.
		if p, ok := s.Session.(interface{ hint() string }); ok && account.Admin {
			return fmt.Errorf("%w%s", errNoRule, p.hint())
		}
		return errNoRule
	}
	s.isTool, s.joined = s.isTool || r.from == tools, s.joined || request.Code == remoting.Heartbeat
	switch {
	case account.Admin:
		return nil
	case request.Code == remoting.UpdateConsumerOffset && s.isTool && !s.joined:
		return auth.ErrNotAdmin // That is how mqadmin clones, and resets an offline group.
	default:
		return r.permission.check(account, request)
	}
}
