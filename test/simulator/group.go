package simulator

import (
	"maps"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

type groupTable struct {
	version body.DataVersion
	configs map[string]fsm.GroupConfig
}

// PutGroup creates or replaces a group.
func (r *Replica) PutGroup(group fsm.GroupConfig) {
	defer r.cluster.lock()()
	r.putGroup(group)
}

// DeleteGroup removes a group with its offsets.
func (r *Replica) DeleteGroup(group string) {
	defer r.cluster.lock()()
	r.deleteGroup(group, true)
}

// Group returns a group's config.
func (r *Replica) Group(name string) (fsm.GroupConfig, bool) {
	defer r.cluster.lock()()
	group, found := r.groups.configs[name]
	return group, found
}

// Groups returns the groups other than those that every broker has.
func (r *Replica) Groups() map[string]fsm.GroupConfig {
	defer r.cluster.lock()()
	groups := maps.Clone(r.groups.configs)
	maps.DeleteFunc(groups, func(name string, _ fsm.GroupConfig) bool { return isSystemGroup(name) })
	return groups
}

func (r *Replica) putGroup(group fsm.GroupConfig) {
	if len(group.Attributes) == 0 {
		group.Attributes = nil
	}
	if r.version == V4 { // It drops the settings that it does not know.
		blank := fsm.NewGroupConfig("")
		group.Orderly, group.RetryPolicy, group.SysFlag = blank.Orderly, blank.RetryPolicy, blank.SysFlag
		group.ConsumeTimeoutMinutes, group.Subscriptions, group.Attributes = blank.ConsumeTimeoutMinutes, nil, nil
	}
	r.groups.configs[group.Name] = group
	r.advance(&r.groups.version)
}

func (r *Replica) deleteGroup(name string, withOffsets bool) {
	if _, found := r.groups.configs[name]; found {
		delete(r.groups.configs, name)
		r.advance(&r.groups.version)
	}
	if withOffsets {
		r.dropOffsets(func(key OffsetKey) bool { return key.Group == name })
	}
}

// findGroup creates the group, if the broker's settings allow.
func (r *Replica) findGroup(name string) (fsm.GroupConfig, bool) {
	if _, found := r.groups.configs[name]; !found && !r.cfg.NoAutoCreateGroup && (r.version == V4 || legalName.MatchString(name)) {
		r.putGroup(fsm.NewGroupConfig(name))
	}
	group, found := r.groups.configs[name]
	return group, found
}

func (r *Replica) updateGroup(x *exchange) *remoting.Command {
	group := fsm.NewGroupConfig("")
	if err := fastjson.Unmarshal(x.Body, &group); err != nil {
		return refusal(remoting.SystemError, "%v", err)
	}
	return r.changeGroup(group)
}

func (r *Replica) updateGroups(x *exchange) *remoting.Command {
	var list body.GroupConfigs[fsm.GroupConfig]
	if err := fastjson.Unmarshal(x.Body, &list); err != nil {
		return refusal(remoting.SystemError, "%v", err)
	}
	for _, group := range list.Groups {
		if reply := r.changeGroup(group); reply.Code != remoting.Success {
			return reply
		}
	}
	return success()
}

// changeGroup takes the attributes as a change.
func (r *Replica) changeGroup(group fsm.GroupConfig) *remoting.Command {
	if r.version == V5 {
		refused := r.checkName("group", group.Name)
		if old, found := r.groups.configs[group.Name]; refused == nil {
			group.Attributes, refused = changeAttributes(old.Attributes, group.Attributes, found)
		}
		if refused != nil {
			return refused
		}
	}
	r.putGroup(group)
	return success()
}

// deleteGroupInBroker on 5.5, if it is to keep the offsets, looks the group up afterwards, and
// so creates it again.
func (r *Replica) deleteGroupInBroker(x *exchange) *remoting.Command {
	withOffsets := x.flag(byVersion(r.version, "removeOffset", "cleanOffset"))
	if r.deleteGroup(x.Group(), withOffsets); r.version == V5 && !withOffsets {
		r.findGroup(x.Group())
	}
	return success()
}

// groupConfig is a read that creates the group.
func (r *Replica) groupConfig(x *exchange) *remoting.Command {
	if group, found := r.findGroup(x.Group()); found {
		return withBody(group)
	}
	return refusal(remoting.GroupNotExist, "No group in this broker")
}

// group4 is a group as 4.9 writes it.
type group4 struct {
	Name                 string `json:"groupName"`
	ConsumeEnable        bool   `json:"consumeEnable"`
	ConsumeFromMinEnable bool   `json:"consumeFromMinEnable"`
	BroadcastEnable      bool   `json:"consumeBroadcastEnable"`
	RetryQueues          int32  `json:"retryQueueNums"`
	RetryMaxTimes        int32  `json:"retryMaxTimes"`
	BrokerID             int64  `json:"brokerId"`
	BrokerIDWhenSlow     int64  `json:"whichBrokerWhenConsumeSlowly"`
	NotifyMembersChanged bool   `json:"notifyConsumerIdsChangedEnable"`
}

func (r *Replica) allGroups(*exchange) *remoting.Command {
	t := r.groups
	if r.version == V5 {
		return withBody(struct {
			Version   body.DataVersion            `json:"dataVersion"`
			Groups    map[string]fsm.GroupConfig  `json:"subscriptionGroupTable"`
			Forbidden map[string]map[string]int32 `json:"forbiddenTable"`
		}{Version: t.version, Groups: t.configs}, field("totalGroupNum", len(t.configs)))
	}
	groups := map[string]group4{}
	for name, g := range t.configs {
		groups[name] = group4{
			g.Name, g.ConsumeEnable, g.ConsumeFromMinEnable, g.BroadcastEnable,
			g.RetryQueues, g.RetryMaxTimes, g.BrokerID, g.BrokerIDWhenSlow, g.NotifyMembersChanged,
		}
	}
	return withBody(struct {
		Version dataVersion4      `json:"dataVersion"`
		Groups  map[string]group4 `json:"subscriptionGroupTable"`
	}{dataVersion4{t.version.Counter, t.version.UnixMillis}, groups})
}
