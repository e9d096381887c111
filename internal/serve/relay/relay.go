// Package relay serves a client in place of an attached broker. Messages pass through
// unchanged. Commits are also replicated, and no pull or query goes past a truncation.
//
// Start with [Session]; pull.go has a pull's whole way.
package relay

import (
	"sync"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/internal/attach"
	"github.com/gantrymq/gantry/internal/attach/lineage"
	"github.com/gantrymq/gantry/internal/serve/relay/link"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/tool"
	"github.com/gantrymq/gantry/remoting"
)

// Relay is what all of a node's relayed connections share.
type Relay struct {
	host      *session.Host
	transport cluster.Transport
	brokers   *attach.Reconciler
	presence  *link.Presence
	claims    sync.Map // of the fsm.ClaimGroup under way
	sessions  sync.Map // whose keys are the open *Session
	clones    cloneCalls
}

// Start returns a Relay that works until Close. balanced means that any node may be a client's id 0.
func Start(host *session.Host, transport cluster.Transport, brokers *attach.Reconciler, balanced bool) *Relay {
	r := &Relay{host: host, transport: transport, brokers: brokers}
	r.presence = link.StartPresence(link.PresenceConfig{Node: host.Node, Channels: host.Channels, Brokers: brokers, Balanced: balanced})
	methodCloneID.Handle(transport, r.clones.join)
	host.Go(r.tellStuckClients)
	return r
}

// InUse reports whether any client is connected.
func (r *Relay) InUse() (inUse bool) {
	for range r.sessions.Range {
		return true
	}
	return false
}

// Close comes after the client connections have closed.
func (r *Relay) Close() { r.presence.Close() }

// Session is a connection to the port that stands for one broker name.
type Session struct {
	tool.Session
	relay *Relay
	link  *link.Client
	guard *lineage.Guard

	committed committed
	steering  steering
	rescues   rescues
}

// NewSession serves a connection. The broker's requests to the client go to fromBroker.
func (r *Relay) NewSession(broker string, conn *remoting.Conn, fromBroker func(*Session, *remoting.Request)) *Session {
	s := &Session{Session: tool.Session{Session: r.host.New(broker, conn, movedByPulls{conn})}, relay: r}
	s.link = r.presence.Connect(broker, s.Handle, func(request *remoting.Request) { fromBroker(s, request) })
	s.guard = lineage.NewGuard(guardHost{s}, r.brokers.Relayed)
	r.sessions.Store(s, true)
	return s
}

// Closed takes the client off the broker's lists too.
func (s *Session) Closed() {
	s.relay.sessions.Delete(s)
	s.End(s.link.Close)
}
