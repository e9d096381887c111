package channels

import (
	"maps"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/remoting/body"
)

// Member is one client id of a group, however many connections it has.
type Member struct {
	// Channel is the best way to reach the member.
	*Channel
	// Channels are all its connections, on all nodes.
	Channels []*Channel
}

// Members are a group's clients, by client id.
type Members []Member

// Members returns a group's clients. Their channels on the nodes to avoid are
// chosen last.
func (r *Registry) Members(group Group, avoid ...string) Members {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.members(group, avoid)
}

func (r *Registry) members(group Group, avoid []string) Members {
	cost := func(c *Channel) int {
		switch {
		case c.LostAt != "":
			return 3
		case slices.Contains(avoid, c.Node):
			return 2
		case c.Node != r.self:
			return 1
		default:
			return 0
		}
	}
	clients := r.groups[group]
	members := make(Members, 0, len(clients))
	for _, id := range slices.Sorted(maps.Keys(clients)) {
		best := clients[id][0]
		for _, c := range clients[id] {
			// Of two on one node, the older may be a connection that died unnoticed.
			if cost(c) < cost(best) || c.Node == best.Node && cost(c) == cost(best) && c.Conn > best.Conn {
				best = c
			}
		}
		members = append(members, Member{Channel: best, Channels: slices.Clone(clients[id])})
	}
	return members
}

// Consumers returns the sorted names of the consumer groups that have members.
func (r *Registry) Consumers() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var names []string
	for group := range r.groups {
		if !group.Producer {
			names = append(names, group.Name)
		}
	}
	slices.Sort(names)
	return names
}

// IDs returns the client ids.
func (members Members) IDs() []string {
	ids := make([]string, len(members))
	for i, member := range members {
		ids[i] = member.ClientID
	}
	return ids
}

// Subscriptions returns, by topic, the newest subscription that any member has.
func (members Members) Subscriptions() map[string]body.Subscription {
	newest := map[string]body.Subscription{}
	for _, member := range members {
		for _, s := range member.Subscriptions {
			if old, ok := newest[s.Topic]; !ok || s.Version > old.Version {
				newest[s.Topic] = s
			}
		}
	}
	return newest
}

// Topics returns the sorted topics to which any member subscribes.
func (members Members) Topics() []string { return slices.Sorted(maps.Keys(members.Subscriptions())) }

// With returns members together with those of others that have another client id.
func (members Members) With(others Members) Members {
	if len(others) == 0 {
		return members
	}
	all := slices.Concat(members, others)
	slices.SortStableFunc(all, func(a, b Member) int { return strings.Compare(a.ClientID, b.ClientID) })
	return slices.CompactFunc(all, func(a, b Member) bool { return a.ClientID == b.ClientID })
}

// Where returns the members that belong.
func (members Members) Where(belongs func(Member) bool) Members {
	return slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return !belongs(m) })
}

// Only returns the member with that client id, if there is one.
func (members Members) Only(clientID string) Members {
	return members.Where(func(m Member) bool { return m.ClientID == clientID })
}

// Subscribing returns the members that subscribe to a topic.
func (members Members) Subscribing(topic string) Members {
	return members.Where(func(m Member) bool {
		return slices.ContainsFunc(m.Subscriptions, func(s body.Subscription) bool { return s.Topic == topic })
	})
}
