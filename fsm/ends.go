package fsm

import "slices"

// Queue ends are stored in the format of offsets, in two tables. Only this file makes their keys.

// highestKey is for the highest offset ever stored in each of a topic's queues, by any group.
func highestKey(broker, topic string) RowKey { return RowKey{Broker: broker, Topic: topic} }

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
