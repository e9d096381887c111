package admin

import (
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// updateGroup serves 200.
func (c *call) updateGroup() (*remoting.Command, error) {
	group := fsm.NewGroupConfig("")
	if err := readBody(c.Request, &group); err != nil {
		return nil, err
	}
	return configured(c.service.putGroups(c.ctx, c.actor(), c.broker, []fsm.GroupConfig{group}))
}

// updateGroupList serves 225, all or nothing.
func (c *call) updateGroupList() (*remoting.Command, error) {
	var list body.GroupConfigs[fsm.GroupConfig]
	if err := readBody(c.Request, &list); err != nil {
		return nil, err
	}
	return configured(c.service.putGroups(c.ctx, c.actor(), c.broker, list.Groups))
}

// deleteGroup serves 207. Its flag is removeOffset in 4.x and cleanOffset in 5.x.
func (c *call) deleteGroup() (*remoting.Command, error) {
	command := fsm.DeleteGroup{
		Audit: c.actor().audit(), Broker: c.broker, Name: c.fields.group("groupName"),
		DeleteOffsets: c.fields.flag("removeOffset") || c.fields.flag("cleanOffset"),
	}
	if c.fields.err != nil {
		return nil, c.fields.err
	}
	return configured(c.service.configure(c.ctx, func(*fsm.State) (fsm.Edit, error) { return command, nil }))
}

// groupConfig serves 352. A broker would create the group, though this is a read.
func (c *call) groupConfig() (*remoting.Command, error) {
	name := c.fields.group("group")
	state, err := c.view()
	if err != nil {
		return nil, err
	}
	if !groupExists(state, name) {
		return failure(remoting.GroupNotExist, "%v", noGroup(name)), nil
	}
	return successWith(groupConfig(state, c.broker, name))
}

// allGroupConfigs serves 201.
func (c *call) allGroupConfigs() (*remoting.Command, error) {
	page := c.readPage("groupSeq", "maxGroupNum")
	state, err := c.view()
	if err != nil {
		return nil, err
	}
	table := body.GroupTable[fsm.GroupConfig]{Version: dataVersion(state.GroupsVersion()), Groups: map[string]fsm.GroupConfig{}}
	groups, total := cut(state.Groups(), page.forVersion(table.Version))
	for _, group := range groups {
		table.Groups[group.Name] = group.GroupConfig
	}
	return successWith(table, numberField("totalGroupNum", total))
}
