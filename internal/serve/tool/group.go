package tool

import (
	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// UpdateGroup serves UPDATE_AND_CREATE_SUBSCRIPTIONGROUP.
func (s *Session) UpdateGroup(c *session.Call) (*remoting.Command, error) {
	group := fsm.NewGroupConfig("")
	if err := wire.ReadBody(c.Request, &group); err != nil {
		return nil, err
	}
	return configured(s.Admin.PutGroups(c.Ctx, c.Actor(), s.Broker, []fsm.GroupConfig{group}))
}

// UpdateGroupList serves UPDATE_AND_CREATE_SUBSCRIPTIONGROUP_LIST, all or nothing.
func (s *Session) UpdateGroupList(c *session.Call) (*remoting.Command, error) {
	var list body.GroupConfigs[fsm.GroupConfig]
	if err := wire.ReadBody(c.Request, &list); err != nil {
		return nil, err
	}
	return configured(s.Admin.PutGroups(c.Ctx, c.Actor(), s.Broker, list.Groups))
}

// DeleteGroup serves DELETE_SUBSCRIPTIONGROUP. Its flag is removeOffset in 4.x and cleanOffset in 5.x.
func (s *Session) DeleteGroup(c *session.Call) (*remoting.Command, error) {
	name, withOffsets := c.Header.Group("groupName"), c.Header.Flag("removeOffset") || c.Header.Flag("cleanOffset")
	if c.Header.Err != nil {
		return nil, c.Header.Err
	}
	return configured(s.Admin.DeleteGroupOn(c.Ctx, c.Actor(), s.Broker, name, withOffsets))
}

// GroupConfig serves GET_SUBSCRIPTIONGROUP_CONFIG. A broker would create the group, though this is a read.
func (s *Session) GroupConfig(c *session.Call) (*remoting.Command, error) {
	name := c.Header.Group("group")
	state, err := c.View()
	if err != nil {
		return nil, err
	}
	if !state.HasGroup(name) {
		return wire.Failure(remoting.GroupNotExist, "%v", admin.NoGroup(name)), nil
	}
	return wire.SuccessWith(state.GroupOrDefaults(s.Broker, name))
}
