//go:build interop

package interop

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the differential test")
	seeds     = flag.Uint64("seeds", defaultSeeds, "how many sequences the differential test runs")
)

const (
	defaultSeeds       = 10
	actionsPerSequence = 250
	// settleTime bounds how long routes and member lists may lag behind a change, on either side.
	settleTime = 10 * time.Second
)

// Every request goes to both sides. The real broker's outcome, edited by the
// rules for intended differences, must be exactly Gantry's.
//
// It runs alone, since it keeps the processors busy and clients would time out beside it.
func TestGantryAnswersAsTheRealBrokerDoes(t *testing.T) {
	broker, gantry := startRocketMQ(t, v5), startGantry(t)
	used := map[string]bool{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		// A failed sequence leaves the sides apart, which would fail the rest.
		if !t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) { newSequence(t, seed, broker, gantry, used).run() }) {
			return
		}
	}
	// A shorter run may not meet every difference.
	if *seeds >= defaultSeeds {
		require.ElementsMatch(t, documentedDifferences(t), slices.Collect(maps.Keys(used)),
			"A is the table in docs/compatibility.md, B the differences that were seen")
	}
}

// sequence is one seed's run, over names of its own.
type sequence struct {
	t              *testing.T
	rand           *rand.Rand
	broker, gantry *side
	topics, groups []string
	used           map[string]bool
	history        []string

	tables tables                   // on both sides, between steps
	ends   map[string]map[int]int64 // the highest offset Gantry has stored, by topic and queue
	joined [memberCount][]string    // the groups of each member's connection
}

func newSequence(t *testing.T, seed uint64, broker, gantry *target, used map[string]bool) *sequence {
	t.Helper()
	s := &sequence{
		t: t, rand: rand.New(rand.NewPCG(seed, 0)), used: used, ends: map[string]map[int]int64{},
		broker: newSide(t, broker), gantry: newSide(t, gantry),
	}
	for _, letter := range "abc" {
		s.topics = append(s.topics, fmt.Sprintf("topic-%d%c", seed, letter))
		s.groups = append(s.groups, fmt.Sprintf("group-%d%c", seed, letter))
	}
	s.tables = s.gantry.tables()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("repeat with -seed=%d -seeds=1; the last requests were:\n%s",
				seed, strings.Join(s.history[max(0, len(s.history)-25):], "\n"))
		}
	})
	return s
}

func (s *sequence) run() {
	actions := s.actions()
	for range actionsPerSequence {
		pick(s, actions...)()
	}
	for member := range memberCount {
		s.disconnect(member)
	}
	s.remove(s.tables, tables{})
}

func pick[T any](s *sequence, choices ...T) T { return choices[s.rand.IntN(len(choices))] }

// step is a request and what the rules may know about it.
type step struct {
	*remoting.Command
	from     sender
	badField string // the field that the request gets wrong on purpose
	stale    bool   // a commit from a member that has not seen its group's reset
	paged    bool   // a listing that is read as the 5.5 tool reads it
}

func (s *sequence) admin(req *remoting.Command) outcome { return s.do(step{Command: req, from: admin}) }

// do sends a step to both sides, compares the outcomes and leaves the sides in one state.
func (s *sequence) do(st step) outcome {
	s.history = append(s.history, fmt.Sprintf("from %d: %d %v %.300s", st.from, st.Code, st.Fields, st.Body))
	theirs, got := s.broker.send(st), s.gantry.send(st)
	tick := time.NewTicker(poll / 10)
	defer tick.Stop()
	for deadline := time.Now().Add(settleTime); ; <-tick.C {
		theirs.Tables, got.Tables = s.tables, s.tables
		if !onlyReads(st.Code) {
			theirs.Tables, got.Tables = s.broker.tables(), s.gantry.tables()
		}
		want, applied := s.predict(st, theirs, got)
		if got.Says = ""; strings.Contains(got.remark, want.Says) {
			got.Says = want.Says
		}
		if reflect.DeepEqual(want.comparable(), got.comparable()) {
			for _, id := range applied {
				s.used[id] = true
			}
			break
		}
		if time.Now().After(deadline) {
			require.Equal(s.t, want.String(), got.String(), "%s\nthe broker said %d %q\nGantry said %d %q",
				s.history[len(s.history)-1], theirs.Code, theirs.remark, got.Code, got.remark)
		}
		// A heartbeat needs no quorum, so its node may not yet know that the group was deleted.
		if lags(st.Code) || st.Code == remoting.Heartbeat {
			theirs, got = s.broker.send(st), s.gantry.send(st)
		}
	}
	s.history[len(s.history)-1] += fmt.Sprintf(" -> %d, %d", theirs.Code, got.Code)
	s.noteTables(st, got.Tables)
	s.remove(theirs.Tables.withoutBuiltIns(), got.Tables)
	return got
}

// onlyReads spares fetching the tables. Were it wrong, the next write would show it.
func onlyReads(code remoting.Code) bool {
	return lags(code) || slices.Contains([]remoting.Code{
		remoting.QueryConsumerOffset, remoting.GetTopicStats, remoting.GetConsumeStats, remoting.GetTopicConsumers,
		remoting.GetTopicsByConsumer, remoting.GetMaxOffset, remoting.GetMinOffset, remoting.SearchOffsetByTimestamp,
		remoting.GetKVConfig, remoting.GetKVList, remoting.GetTopicConfig, remoting.GetClusterInfo,
	}, code)
}

// lags reports whether a request only reads, and reads something that is spread after the fact.
func lags(code remoting.Code) bool {
	return slices.Contains([]remoting.Code{
		remoting.GetRoute, remoting.GetTopicList, remoting.GetTopicsByCluster,
		remoting.GetConsumerList, remoting.GetConsumerConnections, remoting.GetProducerConnections,
	}, code)
}

func (s *sequence) noteTables(st step, now tables) {
	s.tables = now
	if st.Code == remoting.DeleteTopicInBroker {
		delete(s.ends, st.Fields.Get("topic"))
	}
	for key, row := range now.Offsets {
		topic, _, _ := strings.Cut(key, "@")
		if s.ends[topic] == nil {
			s.ends[topic] = map[int]int64{}
		}
		for queue, offset := range row {
			s.ends[topic][queue] = max(s.ends[topic][queue], offset)
		}
	}
}

// remove deletes from both sides whatever differs between a and b, so that an
// intended difference does not spread to later steps.
func (s *sequence) remove(a, b tables) {
	topics, groups := differingKeys(a.Topics, b.Topics), differingKeys(a.Groups, b.Groups)
	for _, key := range differingKeys(a.Offsets, b.Offsets) {
		_, group, _ := strings.Cut(key, "@")
		groups = append(groups, group)
	}
	var requests []*remoting.Command
	for _, topic := range topics {
		delete(s.ends, topic)
		requests = append(requests, deleteTopicRequests(topic)...)
	}
	for _, group := range groups {
		requests = append(requests, deleteGroupRequest(group, true))
	}
	if len(requests) == 0 {
		return
	}
	s.history = append(s.history, fmt.Sprintf("removed from both sides: %v %v", topics, groups))
	for _, req := range requests {
		for _, side := range []*side{s.broker, s.gantry} {
			reply := side.send(step{Command: req, from: admin})
			require.Equal(s.t, remoting.Success, reply.Code, reply.remark)
		}
	}
	s.tables = s.gantry.tables()
	require.Equal(s.t, s.broker.tables().withoutBuiltIns(), s.tables)
}

func differingKeys[V any](a, b map[string]V) (keys []string) {
	for _, key := range slices.Concat(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b))) {
		if !reflect.DeepEqual(a[key], b[key]) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
