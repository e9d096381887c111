package admin

import (
	"cmp"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/figures"
)

// Figures returns what the leader reports to Prometheus, from its own replica. It asks no
// other node, so only the leader's are current.
func (s *Service) Figures() figures.Cluster {
	state := s.node.Local().View()
	var f figures.Cluster
	var brokers map[string]standing
	if s.attached != nil {
		f.Attached, f.NameServersUp = true, s.attached.Directory.Failure() == nil
		brokers = s.standings(state, s.attached.LocalHealth())
	}
	for _, name := range sortedKeys(brokers) {
		f.Brokers = append(f.Brokers, brokerFigures(state, name, brokers[name]))
	}
	for topic := range state.Topics() {
		b := brokers[topic.Broker]
		if ends := state.KnownEnds(topic.Broker, topic.Name).Offsets; b.current() && len(ends) > 0 {
			f.Ends = append(f.Ends, figures.Sum{Cluster: b.listedCluster, Broker: b.Name, Topic: topic.Name, Value: sumOf(ends)})
		}
	}
	for _, name := range s.groupNames(state) {
		if group, exists := s.groupFigures(state, name, brokers); exists {
			f.Groups = append(f.Groups, group)
		}
	}
	return f
}

func brokerFigures(state *fsm.State, name string, b standing) figures.Broker {
	f := figures.Broker{
		Name: name, Cluster: b.listedCluster, Held: b.hold != "", Losses: b.losses,
		Tried: (b.Problem != "" || !b.LastPoll.IsZero()), Up: b.up, LastPoll: b.LastPoll,
	}
	for d := range state.Deliveries(name) {
		switch d.Stage {
		case fsm.Waiting, fsm.Sent:
			f.Pending++
		case fsm.Unconfirmed:
			f.Unconfirmed++
		default:
		}
	}
	return f
}

// groupFigures gives no lag for a topic unless every broker name's part is known: a partial
// sum would look like a consumer catching up.
func (s *Service) groupFigures(state *fsm.State, name string, brokers map[string]standing) (_ figures.Group, exists bool) {
	group := figures.Group{Name: name, Members: s.countMembers(state, name), Lag: map[string]float64{}}
	var unknown []string
	for _, key := range state.Rows(name) {
		if _, configured := state.Group(key.Broker, name); !configured && s.attached != nil {
			continue // A broker keeps a deleted group's offsets, and their lag would grow for ever.
		}
		b, offsets := brokers[key.Broker], state.Row(key).Offsets
		group.Offsets = append(group.Offsets, figures.Sum{Cluster: cmp.Or(b.listedCluster, standaloneCluster), Broker: key.Broker, Topic: key.Topic, Value: sumOf(offsets)})
		if !b.lagIsKnown() {
			unknown = append(unknown, key.Topic)
			continue
		}
		for p := range progressOn(state, key) {
			group.Lag[key.Topic] += float64(p.Lag)
		}
	}
	for _, topic := range unknown {
		delete(group.Lag, topic)
	}
	for range state.GroupsNamed(name) {
		exists = true
	}
	return group, exists || group.Members > 0 || len(group.Offsets) > 0
}

// sumOf is a float, as a sample is, since offsets that clients choose could overflow an integer.
func sumOf(offsets []int64) (sum float64) {
	for _, offset := range offsets {
		sum += float64(max(0, offset))
	}
	return sum
}
