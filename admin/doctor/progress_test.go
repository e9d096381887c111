package doctor

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/lag"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting/body"
)

// attached is healthy on a real broker, where queue 2 has stood at 10 of 20 for so long. The others end at 10.
func attached(t *testing.T, stood time.Duration, also ...fsm.Command) Facts {
	t.Helper()
	facts := healthy(t, append([]fsm.Command{
		fsm.PutGroups{Broker: "b", Groups: []fsm.GroupConfig{fsm.NewGroupConfig("billing")}},
		fsm.RegisterMaster{Broker: "b", Master: fsm.Master{Address: "m:1"}},
		fsm.Observe{Broker: "b", Revision: 1, Ends: []fsm.QueueEnds{{Address: "m:1", Topic: "orders", Ends: []int64{10, 10, 20, 10}}}},
	}, also...)...)
	var watch lag.Watch
	watch.Note(fsm.New().View(), nil, facts.Now.Add(-time.Hour))
	watch.Note(facts.State, []string{"billing"}, facts.Now.Add(-stood))
	facts.Past, facts.Queues = watch.Past(), lag.Queues(facts.State, "billing", nil, map[string]lag.Broker{"b": {Current: true}})
	queuesOfB(facts)[queue(2)] = body.QueueInfo{Offset: 10, Buffered: 1, BufferedMin: 12, BufferedMax: 12, LastPullMillis: facts.Now.UnixMilli()}
	return facts
}

func requireOnly(t *testing.T, facts Facts, want string) {
	t.Helper()
	lines := findings(facts, facts)
	require.Len(t, lines, 1, want)
	require.Contains(t, lines[0], want)
}

func TestAQueueThatStandsIsFirstFineThenInDoubtThenBlocked(t *testing.T) {
	require.Empty(t, findings(attached(t, 9*time.Second), attached(t, 9*time.Second)))
	requireOnly(t, attached(t, 59*time.Second), "cannot-tell: queue 2 of orders on b")
	requireOnly(t, attached(t, time.Minute), "blocked: queue 2 of orders on b: client b has been stuck on message 12 for at least 1m0s")
	require.Contains(t, findings(attached(t, 56*time.Second), attached(t, 62*time.Second))[0], "blocked: ")

	moved := attached(t, time.Hour)
	queuesOfB(moved)[queue(2)] = body.QueueInfo{Offset: 13, Buffered: 1, BufferedMin: 13}
	require.Empty(t, findings(attached(t, time.Hour), moved))
}

func TestAClientThatAnswersAtOnlyOneLookIsStillBlocked(t *testing.T) {
	silent := attached(t, time.Hour)
	silent.Clients[1].Connections = []Connection{{Channel: silent.Clients[1].Channel, Missed: "it did not answer in time"}}
	for _, lines := range [][]string{findings(silent, attached(t, time.Hour)), findings(attached(t, time.Hour), silent)} {
		require.Contains(t, strings.Join(lines, "\n"), "blocked: queue 2 of orders on b")
	}
}

func TestAnOrderlyClientThatHasNotBegunAMessageIsNotBlockedByIt(t *testing.T) {
	facts := attached(t, time.Hour)
	for _, connection := range facts.Clients[1].Connections {
		connection.Info.Properties.Orderly = "true"
	}
	requireOnly(t, facts, "stalled: queue 2 of orders on b: client b has fetched messages, and has not started")
	facts.Clients[1].Language = "GO"
	requireOnly(t, facts, "blocked: queue 2 of orders on b")
}

func TestDirectMembersAreNotMissingWhileTheirBrokerIsDown(t *testing.T) {
	facts := attached(t, 0, fsm.Observe{Broker: "b", Revision: 1, Owners: []fsm.Ownership{{Broker: "b", Group: "billing", Direct: 1}}})
	facts.Clients = nil
	requireOnly(t, facts, "no-members")
	facts.UnreachableBrokers = []string{"b"}
	requireOnly(t, facts, "unreachable-broker")
}

func TestFaultsOfSettingsAreFound(t *testing.T) {
	narrow, impatient := fsm.NewTopicConfig("orders", 4), fsm.NewGroupConfig("billing")
	narrow.WriteQueues, impatient.RetryMaxTimes = 6, 2
	requireOnly(t, attached(t, 0, fsm.PutTopics{Broker: "b", Topics: []fsm.TopicConfig{narrow}}), "unreadable-queue: queues 4-5 of orders")
	requireOnly(t, attached(t, 0, fsm.PutGroups{Broker: "c", Groups: []fsm.GroupConfig{impatient}}), "different-settings: retryMaxTimes of the group is 16 on b, but 2 on c")
}

func TestWhatARebalanceCausesMustOutlastOne(t *testing.T) {
	unowned := healthy(t)
	clear(queuesOfB(unowned))
	var seen Examination
	for range looksPastRebalance - 1 {
		seen = Examine(unowned).After(seen)
		require.True(t, seen.NeedsAnotherLook())
		require.Equal(t, "cannot-tell", string(seen.Diagnosis().Findings[0].Kind))
	}
	require.Empty(t, Examine(healthy(t)).After(seen).Diagnosis().Findings)
	require.Equal(t, "no-owner", string(Examine(unowned).After(seen).Diagnosis().Findings[0].Kind))
}

func TestAMoveIsCountedFromWhatTheClientHasConsumed(t *testing.T) {
	q := lag.Queue{Offset: 10, End: 5000}
	hung := Claim{QueueInfo: body.QueueInfo{Offset: 10, Buffered: 1, BufferedMin: 10, BufferedMax: 10}}
	busy := Claim{QueueInfo: body.QueueInfo{Offset: 30, Buffered: 1000, BufferedMin: 30, BufferedMax: 1034}}
	orderly := hung
	orderly.Orderly = true
	for name, c := range map[string]struct {
		claim                 Claim
		stuck                 bool
		to, replayed, skipped int64
	}{
		"past a hung message":       {hung, true, 11, 4989, 1},
		"to the end, while hung":    {hung, true, 5000, 0, 1},
		"past one that is not hung": {hung, false, 11, 0, 1},
		"past an orderly one":       {orderly, true, 11, 0, 1},
		"back to the stored offset": {busy, false, 10, 25, 0},
		"to the end, while busy":    {busy, false, 5000, 0, 4965},
	} {
		replayed, skipped := c.claim.Consumed(q, c.stuck).MovingTo(c.to)
		require.Equal(t, []int64{c.replayed, c.skipped}, []int64{replayed, skipped}, name)
	}
}
