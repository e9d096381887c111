package admin

import (
	"cmp"
	"context"
	"time"

	"github.com/gantrymq/gantry/admin/lag"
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
	Paused  bool
	Offsets []Sum
	// Lag goes by topic, and lacks those for which it is not known.
	Lag         map[string]float64
	Rows        []RowFigures
	DeadLetters *int64
}

// RowFigures are a group's lag on one topic of one broker name that is up.
type RowFigures struct {
	Broker, Topic string
	lag.Total
	// Stalled is the longest that any one queue has been.
	Stalled time.Duration
}

// Sum adds up the queues of one topic on one broker name.
type Sum struct {
	Cluster, Broker, Topic string
	Value                  float64
}

// Figures returns what the leader reports to Prometheus, from its own replica. It asks no
// other node, so only the leader's are current.
func (s *Service) Figures(ctx context.Context) Figures {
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
	v, names := s.surveyOf(state, health), s.GroupNames(state)
	queues := s.measureAll(ctx, v, names)
	for _, name := range names {
		if group, exists := s.groupFigures(v, name, queues[name]); exists {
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
func (s *Service) groupFigures(v survey, name string, queues []lag.Queue) (_ GroupFigures, exists bool) {
	group := GroupFigures{Name: name, Members: s.countMembers(v.state, name), Lag: map[string]float64{}}
	_, group.Paused = v.state.Pause(name)
	for _, key := range v.state.Rows(name) {
		if !v.leftBehind(key) {
			cluster := cmp.Or(v.health[key.Broker].ListedCluster, DefaultCluster)
			group.Offsets = append(group.Offsets, Sum{Cluster: cluster, Broker: key.Broker, Topic: key.Topic, Value: sumOf(v.state.Row(key).Offsets)})
		}
	}
	if !v.state.IsConfigured(name) && group.Members == 0 && len(group.Offsets) == 0 {
		return group, false
	}
	var unknown []string
	for row := range lag.Rows(queues) {
		switch key, total := row[0].RowKey, lag.Sum(row); {
		case v.leftBehind(key):
		case !row[0].Current || total.Counted.Partial():
			unknown = append(unknown, key.Topic)
		case total.Counted.Whole():
			figures := RowFigures{Broker: key.Broker, Topic: key.Topic, Total: total}
			for _, q := range row {
				figures.Stalled = max(figures.Stalled, v.past.Stalled(q, v.now))
			}
			group.Rows, group.Lag[key.Topic] = append(group.Rows, figures), group.Lag[key.Topic]+float64(total.Messages)
		}
	}
	for _, topic := range unknown {
		delete(group.Lag, topic)
	}
	group.DeadLetters = v.deadLetters(name).Waiting
	return group, true
}

// leftBehind reports whether a real broker has kept offsets of a deleted group, whose lag would grow for ever.
func (v survey) leftBehind(key fsm.RowKey) bool {
	_, configured := v.state.Group(key.Broker, key.Group)
	return !configured && v.health[key.Broker].Name != "" && v.state.HasOffsets(key)
}

// sumOf is a float, as a sample is, since offsets that clients choose could overflow an integer.
func sumOf(offsets []int64) (sum float64) {
	for _, offset := range offsets {
		sum += float64(max(0, offset))
	}
	return sum
}
