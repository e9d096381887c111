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
	return port[alone]{standalone.NewSession(host, cfg, conn), func(r *row) *handling[alone] { return r.standalone }, nowhere}
}

// NameServer serves a connection to the main port of an attached node.
func NameServer(host *session.Host, brokers *attach.Reconciler, router nameserver.Router, conn *remoting.Conn) remoting.Session {
	s := nameserver.NewSession(host, brokers, router, conn)
	return port[names]{s, func(r *row) *handling[names] { return r.nameServer }, s.Elsewhere}
}

// Relay serves a connection to the port that stands for a broker name.
func Relay(shared *relay.Relay, broker string, conn *remoting.Conn) remoting.Session {
	s := shared.NewSession(broker, conn, serveBroker)
	return port[relayed]{s, func(r *row) *handling[relayed] { return r.relay }, s.Elsewhere}
}

// port serves one connection by one column of the table.
type port[S kind] struct {
	session S
	column  func(*row) *handling[S]
	// elsewhere says where to send a code that it lacks.
	elsewhere func() string
}

func nowhere() string { return "" }

// hint ends a refusal.
func (p port[S]) hint() string {
	if where := p.elsewhere(); where != "" {
		return ": " + where
	}
	return ""
}

func (p port[S]) Serve(request *remoting.Request) {
	r := rowOf(request.Code)
	switch h := p.column(r); {
	case p.session.RefusesMisaddressed(request):
	case h == nil:
		refuse(request, p.hint())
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
