package fsm

import (
	"cmp"
	"strings"
)

// Owner is who keeps a group's offsets on one broker name.
type Owner string

// The owners. A group with no record is the broker's.
const (
	OwnerBroker Owner = ""
	// OwnerGantry has the offsets written back whenever the broker falls behind them.
	OwnerGantry Owner = "gantry"
	// OwnerPOP is the broker too, but of offsets that it advances by itself, ahead of any
	// acknowledgement. Only an operator may raise one.
	OwnerPOP Owner = "pop"
)

// Ownership is what is known of a group's consumers on one broker name.
type Ownership struct {
	Group  string `json:"group"`
	Broker string `json:"broker"`
	Owner  Owner  `json:"author,omitempty"`
	// Direct counts the members that were last seen to bypass Gantry.
	Direct int `json:"direct,omitempty"`
	// Unlisted means that it has, or may have, members behind a proxy, which no broker lists.
	Unlisted bool `json:"unlisted,omitempty"`
}

// Bypassed reports whether the group may have members that only the broker can move.
func (a Ownership) Bypassed() bool { return a.Direct > 0 || a.Unlisted }

func compareOwnerships(a, b Ownership) int {
	return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Broker, b.Broker))
}

// Ownership returns who keeps a group's offsets on a broker name.
func (s *State) Ownership(broker, group string) Ownership {
	key := Ownership{Group: group, Broker: broker}
	if stored, ok := s.owners.Get(key); ok {
		return stored
	}
	return key
}

// GroupsWithDirectMembers returns those that had some when last seen, once for each broker name.
func (s *State) GroupsWithDirectMembers() (groups []string) {
	for a := range filter(s.owners.all(), func(a Ownership) bool { return a.Direct > 0 }) {
		groups = append(groups, a.Group)
	}
	return groups
}

func (s *State) putOwnership(a Ownership) {
	if a.Owner == OwnerBroker && !a.Bypassed() {
		s.owners.Delete(a)
	} else {
		s.owners.Set(a)
	}
}

// ClaimGroup makes Gantry a group's owner, unless it is known to have other members.
// A consumer may come and go between two polls of the broker.
type ClaimGroup struct {
	Broker string `json:"broker"`
	Group  string `json:"group"`
}

func (ClaimGroup) kind() kind { return kindClaimGroup }
func (ClaimGroup) level() int { return 2 }

// Validate implements Command.
func (c ClaimGroup) Validate() error {
	return cmp.Or(CheckText("broker", c.Broker), CheckGroup("group", c.Group))
}

// Needed reports whether c would change s.
func (c ClaimGroup) Needed(s *State) bool {
	now := s.Ownership(c.Broker, c.Group)
	return now.Owner == OwnerBroker && !now.Bypassed() && s.attached(c.Broker)
}

func (c ClaimGroup) apply(s *State) Result {
	if c.Needed(s) {
		s.putOwnership(Ownership{Group: c.Group, Broker: c.Broker, Owner: OwnerGantry})
	}
	return Result{}
}
