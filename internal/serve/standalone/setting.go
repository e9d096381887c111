package standalone

import (
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// Setting serves GET_KV_CONFIG.
func (s *Session) Setting(c *session.Call) (*remoting.Command, error) {
	namespace, key := c.Header.Text("namespace"), c.Header.Text("key")
	if c.Header.Err != nil {
		return nil, c.Header.Err
	}
	reply := wire.Failure(remoting.QueryNotFound, "No config item, Namespace: %s Key: %s", namespace, key)
	err := s.Node.Read(c.Ctx, func(state *fsm.State) {
		if value, ok := state.Setting(namespace, key); ok {
			reply = wire.Success(remoting.Field{Key: "value", Value: value})
		}
	})
	return reply, err
}

// Settings serves GET_KVLIST_BY_NAMESPACE.
func (s *Session) Settings(c *session.Call) (*remoting.Command, error) {
	namespace := c.Header.Text("namespace")
	state, err := c.View()
	if err != nil {
		return nil, err
	}
	table := map[string]string{}
	for setting := range state.Settings(namespace) {
		table[setting.Key] = setting.Value
	}
	if len(table) == 0 {
		return wire.Failure(remoting.QueryNotFound, "No config item, Namespace: %s", namespace), nil
	}
	return wire.SuccessWith(body.Table{Table: table})
}
