//go:build bench

package bench

import (
	"testing"
	"time"

	"github.com/gantrymq/gantry/test/bench/internal/load"
	"github.com/gantrymq/gantry/test/harness"
)

// offsetStore is a server that takes commits.
type offsetStore interface {
	// commit raises the offsets of each consumer's first slots for one turn.
	commit(consumers []*consumer, slots int, duration time.Duration) load.Result
	// verify requires the offsets that were last acknowledged.
	verify(consumers []*consumer)
}

// remotingStore is a broker, or Gantry through one of its nodes.
type remotingStore struct {
	b      *testing.B
	entry  func() string // asked at each turn, since the leader may change
	copies []string
}

func (s remotingStore) commit(consumers []*consumer, slots int, duration time.Duration) load.Result {
	return drive(s.b, s.entry(), consumers, commits, slots, duration)
}

func (s remotingStore) query(consumers []*consumer, duration time.Duration) load.Result {
	return drive(s.b, s.entry(), consumers, queries, slotsEach, duration)
}

func (s remotingStore) verify(consumers []*consumer) {
	for _, address := range s.copies {
		verifyStored(s.b, address, consumers)
	}
}

// offsetSubject takes a turn in each round.
type offsetSubject struct {
	name      string
	store     offsetStore
	consumers []*consumer

	rate, p99, singleP50, queryRate *series
}

func BenchmarkOffsets(b *testing.B) {
	// Rows print in reverse.
	queried, single, committed := newRow(b, "Linearizable queries, 1,024 in flight"), newRow(b, "One commit at a time"), newRow(b, "Commits, 1,024 in flight")
	subject := func(name string, store offsetStore, consumers []*consumer) *offsetSubject {
		s := &offsetSubject{
			name: name, store: store, consumers: consumers,
			rate: committed.series(name, "/s"), p99: committed.series(name+", p99", "ms"), singleP50: single.series(name+", p50", "ms"),
		}
		if _, answersQueries := store.(remotingStore); answersQueries {
			s.queryRate = queried.series(name, "/s")
		}
		return s
	}

	brokerConsumers, gantryConsumers := newConsumers(), newConsumers()
	warmBroker := warmForOffsets(b, brokerConsumers)
	gantry := harness.StartCluster(b, 3)
	var nodes []string
	for _, n := range gantry.Nodes {
		nodes = append(nodes, n.Addr)
	}
	leader := subject("leader", remotingStore{b, func() string { return gantry.Leader().Addr }, nodes}, gantryConsumers)
	follower := subject("follower", remotingStore{b, func() string { return gantry.Followers()[0].Addr }, nodes}, gantryConsumers)
	broker := subject("broker", warmBroker, brokerConsumers)
	etcd := subject("etcd", startEtcd(b), newConsumers())

	for range *rounds {
		for _, s := range []*offsetSubject{leader, broker, follower, etcd} {
			s.takeTurn()
		}
	}
	for _, s := range []*offsetSubject{leader, follower} {
		committed.atLeast(s.name+" ÷ broker", s.rate.median()/broker.rate.median(), 1.5)
		committed.atLeast(s.name+" ÷ etcd", s.rate.median()/etcd.rate.median(), 6)
		committed.atMost(s.name+", p99 in ms", s.p99.median(), 40)
		queried.atLeast(s.name+" ÷ broker", s.queryRate.median()/broker.queryRate.median(), 1)
	}
	// etcd is asked through its leader, so a follower's extra hop has nothing to compare with.
	single.atMost("leader ÷ etcd", leader.singleP50.median()/etcd.singleP50.median(), 1)
}

func (s *offsetSubject) takeTurn() {
	result := s.store.commit(s.consumers, slotsEach, *roundTime)
	s.rate.add(result.PerSecond())
	s.p99.add(millis(result.P99))
	s.store.verify(s.consumers)

	// A third of a turn is hundreds of samples already.
	s.singleP50.add(millis(s.store.commit(s.consumers[:1], 1, *roundTime/3).P50))
	s.store.verify(s.consumers[:1])

	if store, answersQueries := s.store.(remotingStore); answersQueries {
		s.queryRate.add(store.query(s.consumers, *roundTime).PerSecond())
	}
}

// warmForOffsets starts a broker with the consumers' topics and groups, without which it
// would store nothing.
func warmForOffsets(b *testing.B, consumers []*consumer) remotingStore {
	b.Helper()
	broker := startBroker(b)
	for slot := 0; slot < slotsEach; slot += queuesPerTopic {
		broker.createTopic(topicOf(slot), queuesPerTopic)
	}
	for _, c := range consumers {
		broker.createGroup(c.group)
	}
	store := remotingStore{b, func() string { return broker.Addr }, []string{broker.Addr}}
	warm(
		func(d time.Duration) { store.commit(consumers, slotsEach, d) },
		func(d time.Duration) { store.query(consumers, d) },
	)
	return store
}
