package node

import (
	"net"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/internal/security/certs"
	"github.com/gantrymq/gantry/internal/serve"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/internal/web/metrics"
	"github.com/gantrymq/gantry/remoting"
)

// clientBudget bounds the memory that all clients' frames hold together.
const clientBudget = 256 << 20

// clientPorts gives the main port and the brokers' ports the same defences.
type clientPorts struct {
	defences
	allowPlain bool
	budget     *remoting.Budget
	meters     *metrics.Metrics
	log        hclog.Logger
}

// serve takes a broker name, or "" for the main port.
func (p clientPorts) serve(name string, l net.Listener, newSession func(*remoting.Conn) remoting.Session) *remoting.Server {
	if p.tls != nil {
		l = certs.Listen(l, p.tls.Config, p.allowPlain)
	}
	port := p.meters.Port(name)
	return remoting.NewServer(l, remoting.ServerOptions{Options: remoting.Options{
		Version: wire.ProtocolVersion, Budget: p.budget, Finished: port.Finished, Logger: p.log.Named("remoting"),
		NewSession: func(conn *remoting.Conn) remoting.Session {
			session := newSession(conn)
			if p.guard != nil {
				session = serve.Protect(p.guard, conn, session)
			}
			port.Opened()
			return countedSession{Session: session, port: port}
		},
	}})
}

type countedSession struct {
	remoting.Session
	port *metrics.Port
}

func (s countedSession) Closed() {
	defer s.port.Closed()
	s.Session.Closed()
}
