package admin

import (
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// putSetting serves 100.
func (c *call) putSetting() (*remoting.Command, error) {
	value, ok := c.Fields.Lookup("value")
	if !ok {
		return nil, fsm.Invalid("value", "is missing")
	}
	return c.changeSetting(value, false)
}

// deleteSetting serves 102.
func (c *call) deleteSetting() (*remoting.Command, error) { return c.changeSetting("", true) }

func (c *call) changeSetting(value string, remove bool) (*remoting.Command, error) {
	setting := fsm.Setting{Namespace: c.Fields.Get("namespace"), Key: c.Fields.Get("key"), Value: value}
	_, err := c.service.node.Propose(c.ctx, fsm.PutSetting{Audit: c.actor().audit(), Setting: setting, Remove: remove})
	return success(), err
}

// setting serves 101.
func (c *call) setting() (*remoting.Command, error) {
	namespace, key := c.fields.text("namespace"), c.fields.text("key")
	if c.fields.err != nil {
		return nil, c.fields.err
	}
	reply := failure(remoting.QueryNotFound, "No config item, Namespace: %s Key: %s", namespace, key)
	err := c.service.read(c.ctx, func(state *fsm.State) {
		if value, ok := state.Setting(namespace, key); ok {
			reply = success(remoting.Field{Key: "value", Value: value})
		}
	})
	return reply, err
}

// settings serves 219.
func (c *call) settings() (*remoting.Command, error) {
	namespace := c.fields.text("namespace")
	state, err := c.view()
	if err != nil {
		return nil, err
	}
	table := map[string]string{}
	for setting := range state.Settings(namespace) {
		table[setting.Key] = setting.Value
	}
	if len(table) == 0 {
		return failure(remoting.QueryNotFound, "No config item, Namespace: %s", namespace), nil
	}
	return successWith(body.Table{Table: table})
}
