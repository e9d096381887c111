package fsm

// Pops reports whether a group is known to use POP on a broker name, as every gRPC consumer does.
func (s *State) Pops(broker, group string) bool { return s.Ownership(broker, group).Owner == OwnerPOP }

// PopsInOrder reports whether it is a FIFO group too. Such a group has no retry topic.
func (s *State) PopsInOrder(broker, group string) bool {
	return s.Pops(broker, group) && s.GroupOrDefaults(broker, group).Orderly
}

// PopsLike is Pops for a group that takes after another, unless it has shown otherwise: a
// remoting client's heartbeat creates the retry topic.
func (s *State) PopsLike(broker, group, like string) bool {
	_, pulled := s.Topic(broker, RetryTopic(group))
	return s.Pops(broker, group) || s.Pops(broker, like) && !pulled && s.Ownership(broker, group).Owner == OwnerBroker
}

// inheritPOP keeps a copy of a POP group from being taken for one whose offsets Gantry may raise.
func (s *State) inheritPOP(group, like string) {
	for g := range s.GroupsNamed(like) {
		if a := s.Ownership(g.Broker, group); s.PopsLike(g.Broker, group, like) {
			a.Owner = OwnerPOP
			s.putOwnership(a)
		}
	}
}

// RetryTopics returns the names under which a group may have retries of a topic on a broker name.
// A POP retry topic's name can also be that of another group's plain one.
func (s *State) RetryTopics(broker, group, topic string) []string {
	names := []string{RetryTopic(group)}
	pops := s.Pops(broker, group)
	for _, name := range POPRetryTopics(group, topic) {
		if pops || s.HasOffsets(RowKey{Group: group, Broker: broker, Topic: name}) {
			names = append(names, name)
		}
	}
	return names
}

// LiteTopic returns the parent of the lite topics that a group reads, or "".
func (s *State) LiteTopic(group string) string {
	for g := range filter(s.GroupsNamed(group), func(g Group) bool { return g.LiteTopic() != "" }) {
		return g.LiteTopic()
	}
	return ""
}

// PopsAnywhere is Pops for any broker name.
func (s *State) PopsAnywhere(group string) bool {
	for range filter(s.owners.span(Ownership{Group: group}, func(a Ownership) bool { return a.Group == group }), func(a Ownership) bool { return a.Owner == OwnerPOP }) {
		return true
	}
	return false
}
