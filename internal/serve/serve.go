// Package serve is the remoting ports. Its table has a row for each request code: the name, who
// may send it, and how each kind of port handles it. Start with table.go.
//
// The handlers are in standalone, nameserver and relay, one package for each kind of port, and
// those that all share in tool. They stand on session and wire.
package serve

import (
	"github.com/gantrymq/gantry/internal/attach"
	"github.com/gantrymq/gantry/internal/serve/nameserver"
	"github.com/gantrymq/gantry/internal/serve/relay"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/standalone"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
)

// Standalone serves a connection to a node that has no real brokers.
func Standalone(host *session.Host, cfg standalone.Config, conn *remoting.Conn) remoting.Session {
	return port[alone]{standalone.NewSession(host, cfg, conn), func(r *row) *handling[alone] { return r.standalone }, ""}
}

// NameServer serves a connection to the main port of an attached node.
func NameServer(host *session.Host, brokers *attach.Reconciler, router nameserver.Router, conn *remoting.Conn) remoting.Session {
	return port[names]{
		nameserver.NewSession(host, brokers, router, conn), func(r *row) *handling[names] { return r.nameServer },
		": this port is only a name server; routes give each broker's address",
	}
}

// Relay serves a connection to the port that stands for a broker name.
func Relay(shared *relay.Relay, broker string, conn *remoting.Conn) remoting.Session {
	return port[relayed]{
		shared.NewSession(broker, conn, serveBroker), func(r *row) *handling[relayed] { return r.relay },
		": Gantry does not relay it; send it to the broker itself",
	}
}

// port serves one connection by one column of the table.
type port[S kind] struct {
	session S
	column  func(*row) *handling[S]
	// hint ends the refusal of a code that it lacks.
	hint string
}

func (p port[S]) Serve(request *remoting.Request) {
	r := rowOf(request.Code)
	switch h := p.column(r); {
	case p.session.RefusesMisaddressed(request):
	case h == nil:
		refuse(request, p.hint)
	default:
		if r.from == tools {
			p.session.MarkAsTool(request)
		}
		h.serve(p.session, request)
	}
}

func (p port[S]) Closed() { p.session.Closed() }

func serveBroker(s relayed, request *remoting.Request) {
	if toClient := rowOf(request.Code).toClient; toClient != nil {
		toClient(s, request)
	} else {
		refuse(request, "")
	}
}

func refuse(request *remoting.Request, hint string) {
	request.Reply(wire.Failure(remoting.NotSupported, "request type %d not supported%s", request.Code, hint))
}
