//go:build interop

package interop

import (
	"encoding/json"
	"flag"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/test/harness"
)

const (
	brokerA, brokerB = brokerName, "broker-b"

	// ledger has two queues on each broker, with ledgerEnd messages in each. The
	// first ledgerEarly of them were stored before site.midway.
	ledger                 = "ledger"
	ledgerEarly, ledgerEnd = 8, 20
)

// site is a farm with Gantry beside it, off the data path.
type site struct {
	*farm
	gantry *harness.Cluster
	spy    *spy
	// midway is in milliseconds, and atMidway is what the brokers say of that time.
	midway   string
	atMidway position
}

var oneReleaseEach = flag.Bool("one-release-each", false,
	"run each part of TestAttached, and half of the failovers, against one RocketMQ release")

// Two farms at a time fill two cores.
func TestAttached(t *testing.T) {
	if !*defaultTimers {
		warmUp(t)
	}
	rounds := []struct{ watched, relayed release }{{v5, v4}, {v4, v5}}
	if *oneReleaseEach {
		rounds = rounds[:1]
	}
	for _, round := range rounds {
		var relaying sync.WaitGroup
		relaying.Go(func() {
			t.Run("relaying "+string(round.relayed), func(t *testing.T) { onTheDataPath(t, round.relayed) })
		})
		t.Run("watching "+string(round.watched), func(t *testing.T) { offTheDataPath(t, round.watched) })
		t.Run("accounts "+string(round.relayed), func(t *testing.T) { accountsHoldThroughTheRelay(t, round.relayed) })
		relaying.Wait()
	}
}

// offTheDataPath follows an operator's path on one farm, since starting its JVMs costs
// more than all else. Each step has groups of its own.
func offTheDataPath(t *testing.T, r release) { //nolint:thelper // It is the test.
	s := startSite(t, r)
	t.Run("read-only", s.readOnly)
	s.restartGantry(t, "--manage")
	t.Run("managed", s.managed)
	t.Run("a broker crashes", s.crash)
	t.Run("a slave takes over", s.failover)
	t.Run("held", s.held)
}

func startSite(t *testing.T, r release) *site {
	t.Helper()
	s := &site{farm: startFarm(t, r, brokerA, brokerB)}
	s.createTopic(t, ledger, 2)
	for _, b := range s.masters {
		b.target().send(t, ledger, ledgerEarly, ledgerEarly)
	}
	s.midway = strconv.FormatInt(nextMillisecond(t).UnixMilli(), 10)
	nextMillisecond(t)
	for _, b := range s.masters {
		b.target().send(t, ledger, ledgerEnd-ledgerEarly, ledgerEnd-ledgerEarly)
	}
	s.atMidway = position{ledgerEarly, ledgerEarly, ledgerEarly, ledgerEarly}
	s.commit(t, "veteran", 5)
	s.spy = startSpy(t, s.farm)
	s.gantry = s.attach(t, "--attach", s.spy.nameServer, "--checkpoint-interval", "1s")
	return s
}

func nextMillisecond(t *testing.T) time.Time {
	t.Helper()
	next := time.Now().Truncate(time.Millisecond).Add(time.Millisecond)
	await(t, "the clock has moved", func() bool { return time.Now().After(next) })
	return next
}

// restartGantry kills every node and starts them with further flags.
func (s *site) restartGantry(t *testing.T, flags ...string) {
	t.Helper()
	for _, n := range s.gantry.Nodes {
		n.Kill()
		n.Flags = append(n.Flags, flags...)
	}
	s.gantry.Start()
	s.awaitPolls(t)
}

// awaitPolls returns once Gantry has read every running master from start to
// finish, and has had its turn to act on what it saw.
func (s *site) awaitPolls(t *testing.T) {
	t.Helper()
	for range 2 {
		since := time.Now()
		for name, b := range s.masters {
			await(t, "Gantry has read "+name+" again", func() bool { return !b.Running() || s.listed(t, name).LastPoll.After(since) })
		}
	}
}

// commit puts a group at one offset in all of ledger's queues, as its direct consumers would.
func (s *site) commit(t *testing.T, group string, offset int64) {
	t.Helper()
	for _, b := range s.masters {
		b.commit(t, group, offset)
	}
}

func (b *realBroker) commit(t *testing.T, group string, offset int64) {
	t.Helper()
	succeed(t, b.Addr, groupRequest(group))
	for queue := range 2 {
		succeed(t, b.Addr, commitRequest(group, ledger, queue, offset))
	}
}

// seed is commit, and waits until Gantry has the offsets.
func (s *site) seed(t *testing.T, offset int64, groups ...string) {
	t.Helper()
	for _, group := range groups {
		s.commit(t, group, offset)
	}
	for _, group := range groups {
		s.awaitStored(t, group, all(offset))
	}
}

// position is a group's offsets on ledger: broker-a's two queues, then broker-b's. None is -1.
type position [4]int64

func all(offset int64) position { return position{offset, offset, offset, offset} }

// stored returns Gantry's copy of a group's position.
func (s *site) stored(t *testing.T, group string) position {
	t.Helper()
	var described api.Group
	s.gantry.Leader().Get("/v1/groups/"+group, &described)
	p := all(-1)
	for _, o := range described.Offsets {
		if o.Topic == ledger {
			p[2*slices.Index(s.names(), o.Broker)+int(o.ID)] = o.Offset
		}
	}
	return p
}

// actual returns the running masters' copy.
func (s *site) actual(t *testing.T, group string) position {
	t.Helper()
	p := all(-1)
	for i, name := range s.names() {
		if b := s.broker(name); b.Running() {
			for queue, offset := range b.target().offsets(t, group, ledger) {
				p[2*i+queue] = offset
			}
		}
	}
	return p
}

func (s *site) awaitStored(t *testing.T, group string, want position) {
	t.Helper()
	awaitEqual(t, "Gantry's offsets of "+group, want, func() position { return s.stored(t, group) })
}

func (s *site) awaitActual(t *testing.T, group string, want position) {
	t.Helper()
	awaitEqual(t, "the brokers' offsets of "+group, want, func() position { return s.actual(t, group) })
}

// awaitEqual waits for something that depends on no client's timer.
func awaitEqual[T comparable](t *testing.T, what string, want T, get func() T) {
	t.Helper()
	start := time.Now()
	await(t, what, func() bool {
		got := get()
		if time.Since(start) > harness.Patience {
			require.Equal(t, want, got, what)
		}
		return got == want
	})
}

// read asks a follower, if there is one, since only the leader talks to the brokers.
func read[T any](t *testing.T, s *site, path string) T {
	t.Helper()
	var reply T
	awaitEqual(t, "GET "+path, http.StatusOK, func() int {
		reply = *new(T)
		return append(s.gantry.Followers(), s.gantry.Leader())[0].Get(path, &reply)
	})
	return reply
}

func (s *site) listed(t *testing.T, name string) api.Broker {
	t.Helper()
	for _, b := range read[api.Brokers](t, s, "/v1/brokers").Brokers {
		if b.Name == name {
			return b
		}
	}
	return api.Broker{}
}

// pending returns a group's undelivered changes.
func (s *site) pending(t *testing.T, group string) []api.Delivery {
	t.Helper()
	return slices.DeleteFunc(read[api.Brokers](t, s, "/v1/brokers").Pending, func(d api.Delivery) bool { return d.Group != group })
}

func (s *site) awaitDelivered(t *testing.T, group string) {
	t.Helper()
	awaitEqual(t, "pending changes of "+group, "[]", func() string { return asJSON(append([]api.Delivery{}, s.pending(t, group)...)) })
}

func (s *site) awaitInSync(t *testing.T) {
	t.Helper()
	awaitEqual(t, "drift", "", func() string {
		if drift := read[api.Drift](t, s, "/v1/drift"); !drift.InSync {
			return asJSON(drift)
		}
		return ""
	})
}

// queues returns how many queues Gantry has for a topic on each broker.
func (s *site) queues(t *testing.T, topic string) (counts [2]int32) {
	t.Helper()
	for _, found := range read[api.Topics](t, s, "/v1/topics").Topics {
		if found.Name == topic {
			counts[slices.Index(s.names(), found.Broker)] = found.ReadQueues
		}
	}
	return counts
}

// actualQueues returns how many the masters have.
func (s *site) actualQueues(t *testing.T, topic string) (counts [2]int32) {
	t.Helper()
	for i, name := range s.names() {
		counts[i] = s.broker(name).target().tables(t).topics.Topics[topic].ReadQueues
	}
	return counts
}

func (s *site) awaitQueues(t *testing.T, topic string, onA, onB int32) {
	t.Helper()
	awaitEqual(t, "Gantry's queues of "+topic, [2]int32{onA, onB}, func() [2]int32 { return s.queues(t, topic) })
}

func (s *site) awaitActualQueues(t *testing.T, topic string, onA, onB int32) {
	t.Helper()
	awaitEqual(t, "the brokers' queues of "+topic, [2]int32{onA, onB}, func() [2]int32 { return s.actualQueues(t, topic) })
}

func (s *site) history(t *testing.T, query string) []api.Record {
	t.Helper()
	return read[api.History](t, s, "/v1/history?"+query).Records
}

// ctl runs gantryctl with the words of a command.
func (s *site) ctl(t *testing.T, command string) harness.Output {
	t.Helper()
	var urls []string
	for _, n := range s.gantry.Nodes {
		urls = append(urls, n.URL(""))
	}
	return harness.Ctl(t, append(strings.Fields(command), "--endpoints", strings.Join(urls, ","))...)
}

// change makes a change without waiting for its delivery, which exit code 5 reports as outstanding.
func (s *site) change(t *testing.T, command string) (change api.Change) {
	t.Helper()
	out := s.ctl(t, command+" --yes --wait 0 --output json")
	require.Contains(t, []int{0, 5}, out.Code, "%s: %s", command, out.Stderr)
	require.NoError(t, json.Unmarshal([]byte(out.Stdout), &change))
	return change
}

func (s *site) preview(t *testing.T, command string) (plan api.Change) {
	t.Helper()
	s.ctl(t, command+" --dry-run --output json").Decode(&plan)
	require.False(t, plan.Applied)
	return plan
}

func (s *site) requireRefused(t *testing.T, command, reason string) {
	t.Helper()
	out := s.ctl(t, command)
	require.Contains(t, []int{1, 2}, out.Code, "%s: %s%s", command, out.Stdout, out.Stderr)
	require.Contains(t, out.Stderr, reason, command)
}

// targets returns where a change puts a group.
func (s *site) targets(change api.Change) position {
	p := all(-1)
	for _, m := range change.Moves {
		if m.Topic == ledger && m.New != nil {
			p[2*slices.Index(s.names(), m.Broker)+int(m.ID)] = *m.New
		}
	}
	return p
}

func asJSON(v any) string { return string(withBody(request(0), v).Body) }
