package relay

import (
	"errors"
	"fmt"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/tool"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// ask returns the broker's reply, or one that says why there is none.
func (s *Session) ask(c *session.Call) *remoting.Command {
	reply, err := s.link.Call(c.Ctx, &c.Command)
	if err != nil {
		return s.unreachable(remoting.SystemError, err)
	}
	return reply
}

// BrokerConfig serves GET_BROKER_CONFIG, without what may be a secret.
func (s *Session) BrokerConfig(c *session.Call) (*remoting.Command, error) {
	return tool.WithoutSecrets(s.ask(c)), nil
}

// Forbidden serves UPDATE_AND_GET_GROUP_FORBIDDEN, which only reads if it lacks the field readable.
func (s *Session) Forbidden(c *session.Call) (*remoting.Command, error) {
	if _, updates := c.Fields.Lookup("readable"); !updates {
		return s.ask(c), nil
	}
	if !c.Header.Has("readable") { // A broker would take it for false.
		return nil, fsm.Invalid("readable", "is blank; it must be true or false")
	}
	return s.SetReadable(c)
}

// User serves AUTH_GET_USER. The password is left out and not masked, since a tool that
// copies users would make the mask their password.
func (s *Session) User(c *session.Call) (*remoting.Command, error) { return only[body.User](s.ask(c)) }

// Users serves AUTH_LIST_USER in the same way.
func (s *Session) Users(c *session.Call) (*remoting.Command, error) {
	return only[[]body.User](s.ask(c))
}

// only drops the properties of a reply that Body lacks.
func only[Body any](reply *remoting.Command) (*remoting.Command, error) {
	if len(reply.Body) == 0 {
		return reply, nil
	}
	var kept Body
	if fastjson.Unmarshal(reply.Body, &kept) != nil { // The error might quote a secret.
		return nil, errors.New("the broker's reply cannot be read")
	}
	return wire.SuccessWith(kept)
}

// Elsewhere says where to send what this port does not serve.
func (s *Session) Elsewhere() string {
	address := s.relay.brokers.MasterAddress(s.Broker)
	if address == "" {
		return fmt.Sprintf("Gantry does not relay it; send it to broker %s itself, which has no master now", s.Broker)
	}
	return fmt.Sprintf("Gantry does not relay it; send it to broker %s itself, at %s", s.Broker, address)
}
