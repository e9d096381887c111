package fsm

import "slices"

// Queue ends are stored in the format of offsets, in two tables. Only this file makes their keys.

// highestKey is for the highest offset ever stored in each of a topic's queues, by any group.
func highestKey(broker, topic string) RowKey { return RowKey{Broker: broker, Topic: topic} }

// maxRaised bounds the queue ends that the history keeps for one change.
const maxRaised = MaxQueues

// RaisedEnd is the highest offset ever stored in a queue, before and after a change.
type RaisedEnd struct {
	Queue
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// raises is false on an attached broker, whose ends are real.
func (s *State) raises(broker string, highest, offset int64) bool {
	return offset > highest && s.Level() >= PlanLevel && !s.attached(broker)
}

func (s *State) raisedBy(change Change) (raised []RaisedEnd) {
	places := map[Queue]int{}
	for _, r := range change.Rows {
		highest := s.highest.row(highestKey(r.Broker, r.Topic))
		for i, id := range r.Queues {
			queue := Queue{Broker: r.Broker, Topic: r.Topic, ID: id}
			if !s.raises(r.Broker, highest.at(id), r.After[i]) {
				continue
			}
			if place, listed := places[queue]; listed {
				raised[place].To = max(raised[place].To, r.After[i])
			} else if len(raised) < maxRaised {
				places[queue], raised = len(raised), append(raised, RaisedEnd{Queue: queue, From: highest.at(id), To: r.After[i]})
			}
		}
	}
	return raised
}

// lowerEnds puts back the ends that nothing has raised further, but below no stored offset.
func (s *State) lowerEnds(raised []RaisedEnd) {
	if len(raised) == 0 {
		return
	}
	ends := map[Queue]int64{}
	for _, r := range slices.Backward(raised) {
		now, lowered := ends[r.Queue]
		if !lowered {
			now = s.highest.row(highestKey(r.Broker, r.Topic)).at(r.ID)
		}
		if now == r.To {
			ends[r.Queue] = r.From
		}
	}
	for r := range s.offsets.all() {
		for o := range r.stored {
			if end, lowered := ends[o.OnBroker()]; lowered {
				ends[o.OnBroker()] = max(end, o.Offset)
			}
		}
	}
	for queue, end := range ends {
		highest := s.highest.row(highestKey(queue.Broker, queue.Topic))
		s.highest.put(&highest, queue.ID, max(0, end))
	}
}

// replicaTopic is a topic on the master or slave at an address.
type replicaTopic struct{ broker, address, topic string }

func (r replicaTopic) stored() RowKey {
	return RowKey{Group: r.address, Broker: r.broker, Topic: r.topic}
}

func replicaTopicOf(stored RowKey) replicaTopic {
	return replicaTopic{broker: stored.Broker, address: stored.Group, topic: stored.Topic}
}

// ReplicaEnds returns a topic's queue ends as last read from the replica at an
// address, or nil. They must not be changed.
func (s *State) ReplicaEnds(broker, address, topic string) []int64 {
	return s.replicaEnds.row(replicaTopic{broker, address, topic}.stored()).offsets
}

// putReplicaEnds takes none to mean that the replica lacks the topic.
func (s *State) putReplicaEnds(key replicaTopic, ends []int64) {
	if len(ends) > 0 {
		s.replicaEnds.set(row{RowKey: key.stored(), offsets: ends})
	} else {
		s.replicaEnds.delete(key.stored())
	}
}

// keepReplicas forgets the ends of a broker's other replicas.
func (s *State) keepReplicas(broker string, addresses []string) {
	for _, r := range slices.Collect(s.replicaEnds.all()) {
		if key := replicaTopicOf(r.RowKey); key.broker == broker && !slices.Contains(addresses, key.address) {
			s.putReplicaEnds(key, nil)
		}
	}
}

// KnownEnds returns a topic's queue ends as last read from its master.
func (s *State) KnownEnds(broker, topic string) Row {
	b, _ := s.Broker(broker)
	return Row{Offsets: s.ReplicaEnds(broker, b.Master.Address, topic)}
}

// KnownEnd returns one of the KnownEnds, or NoOffset.
func (s *State) KnownEnd(broker, topic string, queue int32) int64 {
	return s.KnownEnds(broker, topic).At(queue)
}

// QueueEnd returns a queue's end on an attached broker, and otherwise the highest
// offset ever stored for it. It is 0 where nothing is known.
func (s *State) QueueEnd(broker, topic string, queue int32) int64 {
	if s.attached(broker) {
		return max(0, s.KnownEnd(broker, topic, queue))
	}
	return max(0, s.highest.row(highestKey(broker, topic)).at(queue))
}
