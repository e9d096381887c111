package admin

import (
	"context"
	"slices"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
)

// Groups lists the groups that have a configuration, offsets or members.
func (s *Service) Groups(ctx context.Context) (api.Groups, error) {
	list := api.Groups{Groups: []api.GroupSummary{}, UnreachableNodes: s.channels.Refresh(ctx)}
	state, err := s.view(ctx)
	if err != nil {
		return list, err
	}
	brokers, _ := s.askStandings(ctx, state) // Failing that, lag is unknown.
	for _, name := range s.groupNames(state) {
		_, lag := progressOf(state, name, brokers)
		list.Groups = append(list.Groups, api.GroupSummary{
			Name: name, Members: s.countMembers(state, name), Topics: topicsWithOffsets(state, name), Lag: lag,
		})
	}
	return list, nil
}

func (s *Service) groupNames(state *fsm.State) []string {
	names := append(state.GroupsWithOffsets(), s.channels.Consumers()...)
	for group := range state.Groups() {
		names = append(names, group.Name)
	}
	return sortedSet(names)
}

// countMembers asks no broker: it counts the direct members as they were last seen.
func (s *Service) countMembers(state *fsm.State, group string) int {
	_, direct := ownersOf(state, group)
	return direct + len(s.channels.Members(channels.Group{Name: group}))
}

func topicsWithOffsets(state *fsm.State, group string) []string {
	topics := []string{}
	for _, row := range state.Rows(group) {
		topics = append(topics, row.Topic)
	}
	return sortedSet(topics)
}

// DescribeGroup returns a group's members and stored offsets.
func (s *Service) DescribeGroup(ctx context.Context, name string) (api.Group, error) {
	if err := fsm.CheckGroup("group", name); err != nil {
		return api.Group{}, err
	}
	roster := s.members(ctx, name)
	members := roster.Members
	state, err := s.view(ctx)
	if err != nil {
		return api.Group{}, err
	}
	if len(members) == 0 && !groupExists(state, name) {
		return api.Group{}, noGroup(name)
	}
	group := api.Group{Name: name, Members: []api.Member{}, Offsets: []api.QueueOffset{}, UnreachableNodes: roster.missedNodes, UnreachableBrokers: roster.missedBrokers}
	brokers, _ := s.askStandings(ctx, state) // Failing that, lag is unknown.
	group.Progress, group.Lag = progressOf(state, name, brokers)
	group.Owners, _ = ownersOf(state, name)
	group.Pending, group.Losses = driftOf(state, name)
	for _, member := range members {
		group.Members = append(group.Members, describeMember(member))
	}
	for _, row := range state.Rows(name) {
		for o := range state.Offsets(row) {
			group.Offsets = append(group.Offsets, api.QueueOffset{Queue: queueOf(o.QueueKey), Offset: o.Offset})
		}
	}
	return group, nil
}

func describeMember(m channels.Member) api.Member {
	nodes := []string{}
	for _, c := range m.Channels {
		if c.LostAt == "" && !c.Direct() {
			nodes = append(nodes, c.Node)
		}
	}
	return api.Member{
		ClientID: m.ClientID, Address: m.Address, Language: m.Language, Direct: m.Direct(),
		Nodes: sortedSet(nodes), Topics: append([]string{}, channels.Members{m}.Topics()...),
	}
}

func groupExists(state *fsm.State, name string) bool {
	return len(slices.Collect(state.GroupsNamed(name))) > 0 || len(state.Rows(name)) > 0
}

// groupConfig returns the defaults for a group that has no configuration.
func groupConfig(state *fsm.State, broker, name string) fsm.GroupConfig {
	if group, ok := state.Group(broker, name); ok {
		return group.GroupConfig
	}
	return fsm.NewGroupConfig(name)
}

func (s *Service) wantsNotices(group string) (wants bool) {
	wants = true
	s.node.Local().Read(func(state *fsm.State) {
		for config := range state.GroupsNamed(group) {
			wants = wants && config.NotifyMembersChanged
		}
	})
	return wants
}

func (s *Service) putGroups(ctx context.Context, by Actor, brokerName string, groups []fsm.GroupConfig) (configOutcome, error) {
	for _, group := range groups {
		if err := checkAttributes(group.Attributes, groupAttributeRules()); err != nil {
			return configOutcome{}, err
		}
		if s.attached != nil && !rocketmq.AdoptsGroup(group.Name) {
			return configOutcome{}, fsm.Invalid("groupName", "%q is not one that Gantry keeps", group.Name)
		}
	}
	return s.configure(ctx, func(*fsm.State) (fsm.Edit, error) {
		return fsm.PutGroups{Audit: by.audit(), Broker: brokerName, Groups: groups}, nil
	})
}

func ownersOf(state *fsm.State, group string) (owners []api.Ownership, direct int) {
	for b := range state.Brokers() {
		a := state.Ownership(b.Name, group)
		if _, exists := state.Group(b.Name, group); exists || a.Owner != fsm.OwnerBroker {
			described := api.Ownership{Broker: b.Name, Owner: string(a.Owner)}
			if a.Owner == fsm.OwnerBroker {
				described.Owner = "broker"
			}
			owners, direct = append(owners, described), max(direct, a.Direct)
		}
	}
	return owners, direct
}

func driftOf(state *fsm.State, group string) (pending []api.Delivery, losses int) {
	for b := range state.Brokers() {
		pending = append(pending, pendingDeliveries(state, b.Name, func(d fsm.Delivery) bool { return d.Group == group })...)
		for loss := range state.Losses(b.Name) {
			if loss.Group == group {
				losses++
			}
		}
	}
	return pending, losses
}
