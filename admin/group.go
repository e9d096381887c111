package admin

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
)

// Groups lists the groups that have a configuration, offsets or members. They are sorted by name, or
// worst first by the figure that has that name in the JSON.
func (s *Service) Groups(ctx context.Context, sort string) (api.Groups, error) {
	order, err := groupOrder(sort)
	if err != nil {
		return api.Groups{}, err
	}
	list := api.Groups{Groups: []api.GroupSummary{}, UnreachableNodes: s.channels.Refresh(ctx)}
	state, err := s.node.View(ctx)
	if err != nil {
		return list, err
	}
	v, names := s.surveyOf(state, s.brokers.Health(ctx, state)), s.GroupNames(state)
	queues := s.measureAll(ctx, v, names)
	list.UncountedBrokers = v.brokersWithout(BrokerHealth.lagIsKnown)
	for _, name := range names {
		list.Groups = append(list.Groups, api.GroupSummary{
			Name: name, Members: s.countMembers(state, name), Topics: state.TopicsWithOffsets(name), Backlog: v.backlog(name, queues[name]),
			Pause: pauseOf(state, name), LiteTopic: state.LiteTopic(name),
		})
	}
	slices.SortStableFunc(list.Groups, order)
	return list, nil
}

func groupOrder(sort string) (func(a, b api.GroupSummary) int, error) {
	byLag := func(a, b api.GroupSummary) int {
		return worseFirst(cmp.Or(a.Lag, a.LagAtLeast), cmp.Or(b.Lag, b.LagAtLeast))
	}
	switch sort {
	case "name":
		return func(a, b api.GroupSummary) int { return strings.Compare(a.Name, b.Name) }, nil
	case "lag":
		return byLag, nil
	case "lagSeconds":
		return func(a, b api.GroupSummary) int {
			return cmp.Or(worseFirst(cmp.Or(a.LagSeconds, a.LagSecondsAtLeast), cmp.Or(b.LagSeconds, b.LagSecondsAtLeast)), byLag(a, b))
		}, nil
	case "deadLetters":
		return func(a, b api.GroupSummary) int { return worseFirst(a.DeadLetters, b.DeadLetters) }, nil
	default:
		return nil, fsm.Invalid("sort", "is %.40q; it must be lagSeconds, lag, deadLetters or name", sort)
	}
}

// worseFirst ranks an unknown figure just above 0.
func worseFirst[Figure int64 | float64](a, b *Figure) int {
	rank := func(figure *Figure) float64 {
		if figure == nil {
			return math.SmallestNonzeroFloat64
		}
		return float64(*figure)
	}
	return cmp.Compare(rank(b), rank(a))
}

// GroupNames returns the sorted names of the groups that Groups lists.
func (s *Service) GroupNames(state *fsm.State) []string {
	names := append(state.GroupsWithOffsets(), s.channels.Consumers()...)
	for group := range state.Groups() {
		names = append(names, group.Name)
	}
	return sorted.Set(names)
}

// countMembers asks no broker: it counts the direct members as they were last seen.
func (s *Service) countMembers(state *fsm.State, group string) int {
	_, direct := ownersOf(state, group)
	return direct + len(s.channels.Members(channels.Group{Name: group}))
}

// DescribeGroup returns a group's members, stored offsets and lag.
func (s *Service) DescribeGroup(ctx context.Context, name string) (api.Group, error) {
	if err := fsm.CheckExistingGroup("group", name); err != nil {
		return api.Group{}, err
	}
	members, missed := s.Consumers(ctx, name)
	state, err := s.node.View(ctx)
	if err != nil {
		return api.Group{}, err
	}
	if len(members) == 0 && !state.HasGroup(name) {
		return api.Group{}, NoGroup(name)
	}
	group := api.Group{Name: name, Members: []api.Member{}, Offsets: []api.QueueOffset{}, UnreachableNodes: missed.Nodes, UnreachableBrokers: missed.Brokers}
	v := s.surveyOf(state, s.brokers.Health(ctx, state))
	queues := s.measure(ctx, v, name, members)
	group.Progress, group.Backlog = v.progress(queues), v.backlog(name, queues)
	group.Owners, _ = ownersOf(state, name)
	group.Pause, group.LiteTopic, group.UnreachableProxies = pauseOf(state, name), state.LiteTopic(name), missed.Proxies
	group.Pending, group.Losses = driftOf(state, name)
	for g := range state.GroupsNamed(name) {
		group.Settings = append(group.Settings, api.StoredConfig{Broker: g.Broker, Config: rawJSON(&g.GroupConfig)})
	}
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
		ClientID: m.ClientID, Address: m.Address, Language: m.Language, Direct: m.Direct(), Proxy: m.Proxy,
		Nodes: sorted.Set(nodes), Topics: append([]string{}, channels.Members{m}.Topics()...),
	}
}

// WantsNotices reports whether a group's members are to be told when they change.
func WantsNotices(local *fsm.Machine, group string) (wants bool) {
	wants = true
	local.Read(func(state *fsm.State) {
		for config := range state.GroupsNamed(group) {
			wants = wants && config.NotifyMembersChanged
		}
	})
	return wants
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
