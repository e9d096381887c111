//go:build interop

package interop

import (
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// Each test takes one replica set through every failover, since starting its JVMs costs more than a step.
// The two run side by side, and before the parallel tests, which would starve their elections.
func TestFailovers(t *testing.T) {
	warmUp(t)
	together(t, map[string]func(*testing.T){"controller": controllerFailovers, "DLedger": dledgerFailovers})
}

func controllerFailovers(t *testing.T) {
	t.Helper()
	stale := startStaleNameServer(t, v5)
	set := startControlled(t, stale.front)
	r := startRelayedSet(t, set, "--attach", stale.Addr+";"+set.nameServer)
	t.Run("mqadmin", r.d.showsEpochs)
	inTurn(t, inFullRun(
		stage{"deleted topic stays deleted on the slave", r.recreatesTopicOnSlaves},
		stage{"lossless demotion", r.lossless(r.demote)},
		stage{"lossy freeze", r.lossy(r.freeze)},
		stage{"kill under traffic", r.killsUnderTraffic},
	), []stage{
		{"lossy demotion", r.lossy(r.demote)},
		{"lossless kill", r.lossless(r.kill)},
		{"lossy kill", r.lossy(r.kill)},
		{"stale name server", func(t *testing.T) {
			t.Helper()
			r.outlivesStaleNameServer(t, stale)
		}},
	})
}

// DLedger shows consumers only what a majority has, so none of its failovers is lossy.
func dledgerFailovers(t *testing.T) {
	t.Helper()
	r := startRelayedSet(t, startDLedger(t))
	inTurn(t, inFullRun(
		stage{"lossless kill", r.lossless(r.kill)},
		stage{"lossless freeze", r.lossless(r.freeze)},
	), []stage{
		{"deleted topic that a slave kept shows as drift", r.showsUndeletedTopic},
		{"lossless demotion", r.lossless(r.demote)},
		{"kill under traffic", r.killsUnderTraffic},
	})
}

type stage struct {
	name string
	run  func(*testing.T)
}

// inFullRun is for the stages that -one-release-each leaves to the other replica set, or to the simulator.
func inFullRun(stages ...stage) []stage {
	if *oneReleaseEach {
		return nil
	}
	return stages
}

// inTurn stops at the first failure, after which the servers are in no known state.
func inTurn(t *testing.T, stages ...[]stage) {
	t.Helper()
	for _, s := range slices.Concat(stages...) {
		if !t.Run(s.name, s.run) {
			return
		}
	}
}

// relayedSet is a replica set behind three nodes, with consumers of every library on one topic.
type relayedSet struct {
	feed
	set *replicaSet
	// Each consumer is a group by itself.
	clustering, broadcasting []*application
	// earlier is what the parked groups have received, which have members only between failovers.
	earlier map[string][]int
	next    int // the first number not yet sent
}

func startRelayedSet(t *testing.T, set *replicaSet, flags ...string) *relayedSet {
	t.Helper()
	d := set.layOut(t, flags...).start(t)
	r := &relayedSet{feed: d.newFeed(t, "numbers"), set: set, earlier: map[string][]int{}}
	r.clustering = r.consumers(t, d.gantry, "clustering")
	for _, library := range relayLibraries() {
		r.broadcasting = append(r.broadcasting, r.consume(t, library, d.gantry, "broadcasting-"+library.name, "broadcasting=true"))
	}
	r.send(t, 20)
	r.catchUp(t)
	return r
}

// send puts the next numbers straight on the master.
func (r *relayedSet) send(t *testing.T, count int) []int {
	t.Helper()
	r.next += count
	numbers := r.put(t, r.next-count, r.next)
	r.awaitHeld(t, numbers)
	return numbers
}

// catchUp returns once every group has received and committed all that the master holds.
func (r *relayedSet) catchUp(t *testing.T) {
	t.Helper()
	held := r.held(t)
	parked := r.consumers(t, r.d.gantry, "parked")
	for _, a := range slices.Concat(r.clustering, r.broadcasting, parked) {
		awaitReceived(t, slices.DeleteFunc(slices.Clone(held), func(n int) bool { return slices.Contains(r.earlier[a.group], n) }), a)
	}
	r.awaitSettled(t, slices.Concat(r.clustering, parked)...)
	stopAll(t, parked)
	for _, a := range parked {
		r.earlier[a.group] = append(r.earlier[a.group], received(t, a)...)
	}
}

// deliveries counts, for each group, how often it has received any of the numbers.
func (r *relayedSet) deliveries(t *testing.T, numbers []int) map[string]int {
	t.Helper()
	all := maps.Clone(r.earlier)
	for _, a := range slices.Concat(r.clustering, r.broadcasting) {
		all[a.group] = received(t, a)
	}
	counts := map[string]int{}
	for group, got := range all {
		counts[group] = len(slices.DeleteFunc(slices.Clone(got), func(n int) bool { return !slices.Contains(numbers, n) }))
	}
	return counts
}

// A failover returns once there is a new master. What it returns brings the old one back.
type failover func(t *testing.T) (rejoin func())

func (r *relayedSet) demote(t *testing.T) func() {
	t.Helper()
	r.set.switchOver(t)
	return func() {}
}

func (r *relayedSet) kill(t *testing.T) func() {
	t.Helper()
	old := r.set.master()
	old.Kill()
	r.set.awaitMaster(t, r.set.slaves())
	return func() { old.start(t) }
}

// freeze also changes the topics while the old master sleeps, whose table must not come back unnoticed.
func (r *relayedSet) freeze(t *testing.T) func() {
	t.Helper()
	r.d.gantryctl(t, "topic create doomed --queues 1").OK()
	r.d.awaitNoDrift(t)
	r.set.awaitCopied(t)
	old := r.set.master()
	old.Freeze()
	r.set.awaitMaster(t, r.set.slaves())
	return func() {
		r.d.awaitPolls(t, 1)
		r.change(t, "topic delete doomed --yes")
		r.change(t, "topic create newborn --queues 1")
		await(t, "the changes are on the new master", func() bool {
			topics := r.set.master().target().tables(t).topics.Topics
			return topics["newborn"].Name != "" && topics["doomed"].Name == ""
		})
		old.Thaw()
		r.set.awaitWhole(t)
		r.set.awaitCopied(t)
		r.d.awaitPolls(t, 2)
		r.requireTopicChangesStay(t)
	}
}

// change accepts exit code 5, which says that a delivery is outstanding.
func (r *relayedSet) change(t *testing.T, command string) {
	t.Helper()
	out := r.d.gantryctl(t, command)
	require.Contains(t, []int{0, 5}, out.Code, "%s: %s%s", command, out.Stdout, out.Stderr)
}

func (r *relayedSet) requireTopicChangesStay(t *testing.T) {
	t.Helper()
	var inGantry []string
	for _, topic := range fetch[api.Topics](t, r.d, "/v1/topics").Topics {
		inGantry = append(inGantry, topic.Name)
	}
	require.Contains(t, inGantry, "newborn")
	require.NotContains(t, inGantry, "doomed")
	if topics := r.set.master().target().tables(t).topics.Topics; topics["newborn"].Name == "" || topics["doomed"].Name != "" {
		t.Log("the old master's topics came back")
		require.Equal(t, 5, r.d.gantryctl(t, "drift").Code)
		r.change(t, "drift repair --yes")
	}
}

// lossless fails over when the slaves have every message, but not yet the last offsets.
func (r *relayedSet) lossless(failOver failover) func(*testing.T) {
	return func(t *testing.T) {
		t.Helper()
		r.set.awaitCopied(t)
		r.send(t, 20)
		r.catchUp(t)
		r.awaitReplicated(t)
		clamps := r.d.clamps("topic=" + r.topic)
		r.survive(t, r.held(t), failOver)
		require.Equal(t, clamps, r.d.clamps("topic="+r.topic), "no offset goes back")
	}
}

// lossy fails over when every group has consumed messages that the slave lacks.
func (r *relayedSet) lossy(failOver failover) func(*testing.T) {
	return func(t *testing.T) {
		t.Helper()
		r.set.awaitCopied(t)
		r.awaitReplicated(t)
		r.d.awaitPolls(t, 1)
		kept := r.held(t)
		heal := r.set.master().CutReplication(t)
		lost := r.send(t, 20)
		r.catchUp(t)
		r.survive(t, kept, func(t *testing.T) func() {
			t.Helper()
			rejoin := failOver(t)
			heal()
			return rejoin
		})
		require.NotContains(t, r.held(t), lost[0], "the failover was to lose the tail")
	}
}

// survive fills the queues past their old ends at once after the failover. Every group must get all
// that, and none of the kept messages again.
func (r *relayedSet) survive(t *testing.T, kept []int, failOver failover) {
	t.Helper()
	before := r.deliveries(t, kept)
	records := slices.DeleteFunc(r.set.master().stored(t, r.topic, 0), func(record storedRecord) bool {
		return !slices.ContainsFunc(kept, func(n int) bool { return strconv.Itoa(n) == record.body })
	})
	require.NotEmpty(t, records)
	rejoin := failOver(t)
	r.send(t, 40)
	require.Subset(t, r.held(t), kept)
	require.Subset(t, r.set.master().stored(t, r.topic, 0), records, "every replica has the same store time and store host")
	rejoin()
	r.set.awaitWhole(t)
	r.catchUp(t)
	assert.Equal(t, before, r.deliveries(t, kept), "deliveries of messages from before the failover")
	r.awaitReplicated(t)
	r.d.awaitNoDrift(t)
}

// awaitReplicated waits until each slave's queues end as the master's do. A 5.x slave serves no pulls.
func (r *relayedSet) awaitReplicated(t *testing.T) {
	t.Helper()
	ranges := func(b *realBroker) map[body.MessageQueue]body.QueueRange {
		var stats body.TopicStats
		require.NoError(t, fastjson.Unmarshal(succeed(t, b.Addr, request(remoting.GetTopicStats, "topic", r.topic)).Body, &stats))
		return stats.Queues
	}
	for _, slave := range r.set.slaves() {
		await(t, slave.Addr+" has the master's messages", func() bool { return maps.Equal(ranges(slave), ranges(r.set.master())) })
	}
}

// killsUnderTraffic leaves to chance what is lost, and what is in flight.
func (r *relayedSet) killsUnderTraffic(t *testing.T) {
	t.Helper()
	const apart = 1_000_000
	r.set.awaitCopied(t)
	var streams []*stream
	for i, library := range relayLibraries() {
		p := startProducer(t, library, r.d.gantry, r.topic)
		streams = append(streams, startStream(t, (i+1)*apart, func(n int) error {
			_, err := p.try("send", "normal", strconv.Itoa(n), strconv.Itoa(n+1))
			return err
		}))
	}
	sending := &traffic{streams: streams}
	sending.awaitFlow(t, 10)
	rejoin := r.kill(t)
	sending.awaitFlow(t, 10)
	for _, s := range streams {
		s.stop()
		sent := s.acknowledged()
		r.awaitHeld(t, sent[len(sent)-1:])
	}
	rejoin()
	r.set.awaitWhole(t)
	r.catchUp(t)
	r.d.awaitNoDrift(t)
}

// takeOverRecreatedTopic has a slave take over a topic that was deleted and created again.
// Left alone, a slave keeps the old queues, and the new messages are lost behind them.
func (r *relayedSet) takeOverRecreatedTopic(t *testing.T) (f feed, fresh []int) {
	t.Helper()
	f = r.d.newFeed(t, "reborn")
	f.awaitHeld(t, f.put(t, 0, 40))
	r.set.awaitCopied(t)
	r.change(t, "topic delete reborn --yes")
	r.d.awaitNoDrift(t)
	r.change(t, "topic create reborn --queues 4")
	r.d.awaitNoDrift(t)
	fresh = f.put(t, 100, 108)
	r.set.awaitCopied(t)
	r.set.switchOver(t)
	r.set.awaitWhole(t)
	return f, fresh
}

// showsUndeletedTopic is for 4.9, whose slaves refuse a delete.
func (r *relayedSet) showsUndeletedTopic(t *testing.T) {
	t.Helper()
	r.takeOverRecreatedTopic(t)
	r.d.awaitPolls(t, 1)
	drift := r.d.gantryctl(t, "drift")
	require.Equal(t, 5, drift.Code)
	require.Contains(t, drift.Stdout, "undeleted")
	r.change(t, "topic delete reborn --yes")
	r.d.awaitNoDrift(t)
}

func (r *relayedSet) recreatesTopicOnSlaves(t *testing.T) {
	t.Helper()
	f, fresh := r.takeOverRecreatedTopic(t)
	fresh = append(fresh, f.put(t, 200, 208)...)
	f.awaitHeld(t, fresh)
	require.Equal(t, fresh, f.held(t))
	r.d.awaitRoute(t, f.topic, brokerName)
	f.requireResumesWith(t, "reborn", fresh)
	r.catchUp(t)
}

// outlivesStaleNameServer has one name server go on listing a master that died and came back as a slave.
func (r *relayedSet) outlivesStaleNameServer(t *testing.T, stale *staleNameServer) {
	t.Helper()
	r.set.awaitCopied(t)
	old := r.set.master()
	await(t, "both name servers list the master", func() bool { return listedAt(t, stale.Addr)[0] == old.Addr })
	stale.cutOff()
	_, send := r.placeOf(r.next)
	awaitSends := func() {
		for _, n := range r.d.cluster.Nodes {
			awaitEqual(t, "a send through "+n.ID, remoting.Success, func() remoting.Code {
				return callOnce(t, relayAddresses(t, n, brokerName)[0], send).Code
			})
		}
	}
	rejoin, elected := r.kill(t), time.Now()
	awaitSends()
	t.Logf("all nodes relayed a send %v after the new master took the role", time.Since(elected).Round(time.Millisecond))
	rejoin()
	r.set.awaitWhole(t)
	awaitSends()

	group := r.topic + "-parked-" + golang.name
	r.change(t, "offset reset "+group+" --topic "+r.topic+" --to-offset 1 --yes")
	r.change(t, "topic create latecomer --queues 1")
	r.d.awaitNoDrift(t)
	require.Equal(t, map[int]int64{0: 1, 1: 1, 2: 1, 3: 1}, r.set.master().target().offsets(t, group, r.topic))
	require.Contains(t, r.set.master().target().tables(t).topics.Topics, "latecomer")
	require.Equal(t, old.Addr, listedAt(t, stale.Addr)[0], "the name server was to stay stale")
}
