package fsm

import (
	"cmp"
	"strings"
)

// Author is who keeps a group's offsets on one broker name.
type Author string

// The authors. A group with no record is the broker's.
const (
	AuthorBroker Author = ""
	// AuthorGantry has the offsets written back whenever the broker falls behind them.
	AuthorGantry Author = "gantry"
	// AuthorPOP is the broker too, but of offsets that it advances by itself. Writing
	// them would rewind or skip.
	AuthorPOP Author = "pop"
)

// Authorship is what is known of a group's consumers on one broker name.
type Authorship struct {
	Group  string `json:"group"`
	Broker string `json:"broker"`
	Author Author `json:"author,omitempty"`
	// Direct counts the members that were last seen to bypass Gantry.
	Direct int `json:"direct,omitempty"`
}

func compareAuthorships(a, b Authorship) int {
	return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Broker, b.Broker))
}

// Authorship returns who keeps a group's offsets on a broker name.
func (s *State) Authorship(broker, group string) Authorship {
	key := Authorship{Group: group, Broker: broker}
	if stored, ok := s.authors.Get(key); ok {
		return stored
	}
	return key
}

func (s *State) putAuthorship(a Authorship) {
	if a.Author == AuthorBroker && a.Direct == 0 {
		s.authors.Delete(a)
	} else {
		s.authors.Set(a)
	}
}

// ClaimGroup makes Gantry a group's author, unless it is known to have other members.
// A consumer may come and go between two looks at the broker.
type ClaimGroup struct {
	Broker string `json:"broker"`
	Group  string `json:"group"`
}

func (ClaimGroup) kind() kind { return kindClaimGroup }

// Validate implements Command.
func (c ClaimGroup) Validate() error {
	return cmp.Or(CheckText("broker", c.Broker), CheckGroup("group", c.Group))
}

// Needed reports whether c would change s.
func (c ClaimGroup) Needed(s *State) bool {
	now := s.Authorship(c.Broker, c.Group)
	return now.Author == AuthorBroker && now.Direct == 0 && s.attached(c.Broker)
}

func (c ClaimGroup) apply(s *State) Result {
	if c.Needed(s) {
		s.putAuthorship(Authorship{Group: c.Group, Broker: c.Broker, Author: AuthorGantry})
	}
	return Result{}
}
