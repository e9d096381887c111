// Package standalone stands in for a name server and a broker that has no messages, from the
// state alone. [Session] does so for clients, and [Brokers] for the operations of package admin.
package standalone

import (
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/tool"
	"github.com/gantrymq/gantry/remoting"
)

// brokerName is the name under which a standalone Gantry appears to RocketMQ clients.
const brokerName = "broker-a"

// Config is what a standalone node says of itself.
type Config struct {
	// Balancer, if set, is the only address that routes list.
	Balancer string
	// Version is Gantry's, as mqadmin shows it.
	Version string
}

// Session is a connection to a standalone node, which is the name server and the only broker.
type Session struct {
	tool.Session
	cfg     Config
	queries queryQueue
}

// NewSession serves a connection.
func NewSession(host *session.Host, cfg Config, conn *remoting.Conn) *Session {
	return &Session{Session: tool.Session{Session: host.New(brokerName, conn, conn)}, cfg: cfg}
}
