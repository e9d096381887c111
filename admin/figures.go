package admin

import (
	"cmp"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
)

// Figures are what all nodes share, at one log index.
type Figures struct {
	// NameServersUp is nil if there are none.
	NameServersUp *bool
	Brokers       []BrokerFigures
	// Ends are the topics' queue ends, on the brokers whose master was read lately.
	Ends   []Sum
	Groups []GroupFigures
}

// BrokerFigures are those of one attached broker name.
type BrokerFigures struct {
	Name, Cluster string
	// Up means nothing until this leader has Tried to read the master.
	Tried, Up bool
	// LastPoll is this leader's last that succeeded, if any has.
	LastPoll time.Time
	Held     bool

	Pending, Unconfirmed, Losses int
}

// GroupFigures are those of one consumer group, online or not.
type GroupFigures struct {
	Name    string
	Members int
	Offsets []Sum
	// Lag goes by topic, and lacks those for which it is not known.
	Lag map[string]float64
}

// Sum adds up the queues of one topic on one broker name.
type Sum struct {
	Cluster, Broker, Topic string
	Value                  float64
}

// Figures returns what the leader reports to Prometheus, from its own replica. It asks no
// other node, so only the leader's are current.
func (s *Service) Figures() Figures {
	state := s.node.Local().View()
	health := s.brokers.LocalHealth(state)
	f, brokers := Figures{NameServersUp: health.NameServersUp}, health.Brokers
	for _, name := range sorted.Keys(brokers) {
		f.Brokers = append(f.Brokers, brokerFigures(state, name, brokers[name]))
	}
	for topic := range state.Topics() {
		b := brokers[topic.Broker]
		if ends := state.KnownEnds(topic.Broker, topic.Name).Offsets; b.current() && len(ends) > 0 {
			f.Ends = append(f.Ends, Sum{Cluster: b.ListedCluster, Broker: b.Name, Topic: topic.Name, Value: sumOf(ends)})
		}
	}
	for _, name := range s.GroupNames(state) {
		if group, exists := s.groupFigures(state, name, brokers); exists {
			f.Groups = append(f.Groups, group)
		}
	}
	return f
}

func brokerFigures(state *fsm.State, name string, b BrokerHealth) BrokerFigures {
	f := BrokerFigures{
		Name: name, Cluster: b.ListedCluster, Held: b.Hold != "", Losses: b.Losses,
		Tried: (b.Problem != "" || !b.LastPoll.IsZero()), Up: b.Up, LastPoll: b.LastPoll,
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
func (s *Service) groupFigures(state *fsm.State, name string, brokers map[string]BrokerHealth) (_ GroupFigures, exists bool) {
	group := GroupFigures{Name: name, Members: s.countMembers(state, name), Lag: map[string]float64{}}
	var unknown []string
	for _, key := range state.Rows(name) {
		if _, configured := state.Group(key.Broker, name); !configured && brokers[key.Broker].Name != "" {
			continue // A real broker keeps a deleted group's offsets, and their lag would grow for ever.
		}
		b, offsets := brokers[key.Broker], state.Row(key).Offsets
		group.Offsets = append(group.Offsets, Sum{Cluster: cmp.Or(b.ListedCluster, DefaultCluster), Broker: key.Broker, Topic: key.Topic, Value: sumOf(offsets)})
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
