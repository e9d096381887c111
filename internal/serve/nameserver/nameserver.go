// Package nameserver is the main port of an attached node. It passes on what the real name
// servers say, with the brokers' own addresses ([Direct]) or with Gantry's ([Relayed]).
package nameserver

import (
	"fmt"
	"strings"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/internal/attach"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/tool"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
)

// A Router answers the requests whose replies give brokers' addresses.
type Router interface {
	Route(*session.Call) (*remoting.Command, error)
	ClusterInfo(*session.Call) (*remoting.Command, error)
	SystemTopics(*session.Call) (*remoting.Command, error)
}

// Session is a connection to the main port of an attached node.
type Session struct {
	tool.Session
	Router
	brokers *attach.Reconciler
}

// NewSession serves a connection.
func NewSession(host *session.Host, brokers *attach.Reconciler, router Router, conn *remoting.Conn) *Session {
	return &Session{Session: tool.Session{Session: host.New("", conn, conn)}, Router: router, brokers: brokers}
}

// AskOne passes a request to one real name server.
func (s *Session) AskOne(c *session.Call) (*remoting.Command, error) { return ask(c, s.brokers) }

// TellAll passes a change to every real name server.
func (s *Session) TellAll(c *session.Call) (*remoting.Command, error) {
	if err := s.brokers.CheckManaged(); err != nil {
		return nil, err
	}
	return wire.Success(), s.brokers.Directory.Tell(c.Ctx, &c.Command)
}

// Config serves GET_NAMESRV_CONFIG with that of one real name server.
func (s *Session) Config(c *session.Call) (*remoting.Command, error) {
	reply, err := ask(c, s.brokers)
	if err != nil {
		return nil, err
	}
	return tool.WithoutSecrets(reply), nil
}

// Elsewhere says where to send what this port does not serve.
func (s *Session) Elsewhere() string {
	return fmt.Sprintf("this port is only a name server; send it to the real ones, at %s, or if it is for a broker to the address in a route",
		strings.Join(s.brokers.Directory.Addresses(), ";"))
}

func ask(c *session.Call, brokers *attach.Reconciler) (*remoting.Command, error) {
	reply, err := brokers.Directory.Ask(c.Ctx, &c.Command)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", cluster.ErrUnavailable, err)
	}
	return reply, nil
}

// Direct is the Router that sends clients straight to the brokers.
type Direct struct{ Brokers *attach.Reconciler }

// Route serves GET_ROUTEINFO_BY_TOPIC.
func (d Direct) Route(c *session.Call) (*remoting.Command, error) {
	if c.Header.Text("topic"); c.Header.Err != nil {
		return nil, c.Header.Err
	}
	return ask(c, d.Brokers)
}

// ClusterInfo serves GET_BROKER_CLUSTER_INFO.
func (d Direct) ClusterInfo(c *session.Call) (*remoting.Command, error) { return ask(c, d.Brokers) }

// SystemTopics serves GET_SYSTEM_TOPIC_LIST_FROM_NS.
func (d Direct) SystemTopics(c *session.Call) (*remoting.Command, error) { return ask(c, d.Brokers) }
