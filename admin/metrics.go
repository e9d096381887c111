package admin

import (
	"cmp"
	"context"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach"
	"github.com/gantrymq/gantry/internal/channels"
	"github.com/gantrymq/gantry/internal/figures"
)

// overdueLook is how late a look may be, though none has failed, before the ends that the
// last one found no longer count as known.
const overdueLook = time.Minute

// Figures returns what the leader reports to Prometheus, from its own replica. It asks no
// other node, so only the leader's are current.
func (s *Service) Figures() figures.Cluster {
	state := s.node.Local().View()
	var f figures.Cluster
	if s.attached != nil {
		f.Attached, f.NameServersUp = true, s.attached.Directory.Failure() == nil
		f.Brokers = s.brokerFigures(state)
	}
	brokers := map[string]figures.Broker{}
	for _, b := range f.Brokers {
		brokers[b.Name] = b
	}
	for topic := range state.Topics() {
		b := brokers[topic.Broker]
		if ends := state.KnownEnds(topic.Broker, topic.Name).Offsets; b.Current && len(ends) > 0 {
			f.Ends = append(f.Ends, figures.Sum{Cluster: b.Cluster, Broker: b.Name, Topic: topic.Name, Value: sumOf(ends)})
		}
	}
	for _, name := range s.groupNames(state) {
		if group, exists := s.groupFigures(state, name, brokers); exists {
			f.Groups = append(f.Groups, group)
		}
	}
	return f
}

func (s *Service) brokerFigures(state *fsm.State) (list []figures.Broker) {
	// The context has ended so that a node which has just lost the lead does not call its successor.
	ended, end := context.WithCancel(context.Background())
	end()
	health, _ := s.attached.Sync(ended, "", 0) // What is missing is unknown.
	maxAge := cmp.Or(s.cfg.AttachInterval, attach.DefaultInterval) + overdueLook
	for _, name := range sortedSet(append(s.brokerNames(state), s.attached.Directory.Names()...)) {
		known, met := state.Broker(name)
		h := health[name]
		b := figures.Broker{
			Name: name, Cluster: cmp.Or(known.Cluster, s.attached.Directory.Listing(name).Cluster), Held: s.attached.Held(known) != "",
			Tried: h != attach.Health{}, Up: h.Problem == "" && time.Since(h.LastLook) < maxAge, LastLook: h.LastLook,
		}
		b.Current = b.Up && met && !known.Unchecked
		for d := range state.Deliveries(name) {
			switch d.Stage {
			case fsm.Waiting, fsm.Sent:
				b.Pending++
			case fsm.Unconfirmed:
				b.Unconfirmed++
			default:
			}
		}
		for range state.Losses(name) {
			b.Losses++
		}
		list = append(list, b)
	}
	return list
}

// groupFigures counts lag as progressOf does, but gives none for a topic unless every
// broker name's part is known: a partial sum would look like a consumer catching up.
func (s *Service) groupFigures(state *fsm.State, name string, brokers map[string]figures.Broker) (_ figures.Group, exists bool) {
	_, direct := authorsOf(state, name)
	group := figures.Group{Name: name, Members: direct + len(s.channels.Members(channels.Group{Name: name})), Lag: map[string]float64{}}
	var unknown []string
	for _, key := range state.Rows(name) {
		if _, configured := state.Group(key.Broker, name); !configured && s.attached != nil {
			continue // A broker keeps a deleted group's offsets, and their lag would grow for ever.
		}
		b, offsets := brokers[key.Broker], state.Row(key).Offsets
		group.Offsets = append(group.Offsets, figures.Sum{Cluster: cmp.Or(b.Cluster, standaloneCluster), Broker: key.Broker, Topic: key.Topic, Value: sumOf(offsets)})
		if !b.Current || b.Held { // A held broker's offsets are not adopted.
			unknown = append(unknown, key.Topic)
			continue
		}
		ends := state.KnownEnds(key.Broker, key.Topic)
		for queue, offset := range offsets {
			if end := ends.At(int32(queue)); offset != fsm.NoOffset && end != fsm.NoOffset {
				group.Lag[key.Topic] += float64(max(0, end-offset))
			}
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
