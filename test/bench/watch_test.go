//go:build bench

package bench

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/files/brokerfile"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

const (
	watchedTopics = 3000
	// activeRate is how many messages a second the one active topic gets, and its group reads.
	activeRate = 200
	// sweepTime is by when a new leader has been through every group once.
	sweepTime = 50 * time.Second
	watchTime = 30 * time.Second
	pollTime  = 10 * time.Millisecond
)

// BenchmarkWatch attaches Gantry to a broker with many topics and groups, of which one is active.
func BenchmarkWatch(b *testing.B) {
	const allowance = 10 // percent
	b.Run("base", func(b *testing.B) {
		changed, restarted := newRow(b, "Operations on a broker with 3,000 topics and groups"), newRow(b, "Restart of a broker with 3,000 topics")
		r := newRow(b, "Watching a broker with 3,000 topics and groups, one active")
		s := newWatchScene(b, watchedTopics)
		r.atMost("more CPU in the broker, %", s.measureWatch(r), allowance)
		s.gantry.Start()
		s.awaitPoll()
		s.timeRestarts(restarted)
		s.timeOperations(changed)
	})
	b.Run("grown", func(b *testing.B) {
		r := newRow(b, "Watching a broker with 30,000 topics and groups, one active")
		// What 3,000 add is within the noise, so the allowance is scaled, and not that figure.
		r.atMost("more CPU in the broker, %", newWatchScene(b, growth*watchedTopics).measureWatch(r), growth*allowance)
	})
}

type watchScene struct {
	b       *testing.B
	broker  realBroker
	gantry  *harness.Cluster
	relayed way
}

func quietName(i int) string { return fmt.Sprintf("quiet-%05d", i) }

func newWatchScene(b *testing.B, size int) *watchScene {
	b.Helper()
	s := &watchScene{b: b, broker: startBroker(b)}
	tables := brokerfile.Tables{Topics: []fsm.TopicConfig{fsm.NewTopicConfig(messageTopic, messageQueues)}}
	for i := range size {
		tables.Topics, tables.Groups = append(tables.Topics, fsm.NewTopicConfig(quietName(i), 4)), append(tables.Groups, fsm.NewGroupConfig(quietName(i)))
		tables.Rows = append(tables.Rows, brokerfile.Row{Group: quietName(i), Topic: quietName(i), Offsets: make([]int64, 4)})
	}
	s.broker.restartWith(tables)
	s.gantry, s.relayed = startRelay(b, s.broker)
	return s
}

// measureWatch returns by how many percent Gantry raises the broker's use of CPU. It leaves the nodes stopped.
func (s *watchScene) measureWatch(r *row) float64 {
	client, sender, reader := harness.Dial(s.b, s.broker.Addr), newProducer(0), newPuller(s.b, 0)
	for _, request := range reader.requests {
		wire.SetField(request, "suspendTimeoutMillis", 0)
	}
	busy := func(duration time.Duration, pids ...int) float64 {
		used, start := cpuSince(s.b, pids...), time.Now()
		for n := 0; time.Since(start) < duration; n++ {
			client.Succeed(sender.Request(n % messageQueues))
			if reply := client.Call(reader.Request(0)); reply.Code == remoting.Success {
				reader.next[reader.queue] = wire.NumberIn(reply, "nextBeginOffset")
			}
			time.Sleep(time.Until(start.Add(time.Duration(n) * time.Second / activeRate)))
		}
		return 100 * used().Seconds() / time.Since(start).Seconds()
	}
	move(s.b, way{address: s.broker.Addr}, []*producer{sender}, *warmUp/6)
	r.series("the three nodes, in their first sweep", "% of a core").add(busy(sweepTime, s.relayed.pids...))
	with := busy(watchTime, s.broker.Pid())
	for _, n := range s.gantry.Nodes {
		n.Kill()
	}
	without := busy(watchTime/2, s.broker.Pid())
	r.series("the broker, watched", "% of a core").add(with)
	r.series("the broker alone", "% of a core").add(without)
	return 100 * (with - without) / without
}

func (s *watchScene) awaitPoll() {
	since := time.Now()
	require.Eventually(s.b, func() bool {
		var list api.Brokers
		s.gantry.Leader().Get("/v1/brokers", &list)
		return len(list.Brokers) > 0 && !slices.ContainsFunc(list.Brokers, func(b api.Broker) bool { return !b.LastPoll.After(since) })
	}, 2*harness.Patience, 10*pollTime, "no poll")
}

func (s *watchScene) timeOperations(r *row) {
	group, direct := newPuller(s.b, 0).group, harness.Dial(s.b, s.broker.Addr)
	timeResets := func(name string) float64 {
		took := r.series(name, "s")
		for round := range *rounds {
			var change api.Change
			start := time.Now()
			s.gantry.Ctl("offset", "reset", group, "--broker", brokerName, "--topic", messageTopic, "--to-offset", strconv.Itoa(round), "--yes", "--wait", "0", "-o", "json").Decode(&change)
			took.add(time.Since(start).Seconds())
			require.Empty(s.b, change.Pending)
			require.EqualValues(s.b, round, direct.Offset(group, messageTopic, 0))
		}
		return took.median()
	}
	s.gantry.Ctl("drift", "repair", "--yes") // A crash may have cost the broker its last commits.
	drift := r.series("drift", "s")
	for range *rounds {
		start := time.Now()
		s.gantry.Ctl("drift").OK()
		drift.add(time.Since(start).Seconds())
	}
	r.atMost("drift, s", drift.median(), 1)
	r.atMost("reset, s", timeResets("reset, delivered"), 1)

	other := s.broker.nameServer.NewBroker("broker-b", s.b.TempDir())
	other.Launch(s.b)
	other.AwaitRegistered(s.b)
	require.Eventually(s.b, func() bool { return strings.Contains(s.gantry.Ctl("broker", "list").Stdout, other.Addr) }, harness.Patience, 10*pollTime)
	s.awaitPoll()
	allUp := timeResets("reset, beside a second broker name")
	other.Freeze()
	time.Sleep(3 * time.Second) // A master counts as hanging after 2 s.
	r.atMost("reset with that name frozen, times with all up", timeResets("reset, with that name frozen")/allUp, 1)
}

// timeRestarts has each client retry as fast as it can, so that the figures hold no client's timer.
func (s *watchScene) timeRestarts(r *row) {
	const restarts = 3
	sends, pulls := r.series("relayed sends resume after direct ones", "s"), r.series("relayed pulls resume after direct ones", "s")
	for range min(*rounds, restarts) {
		pull, send := newPuller(s.b, 1).Request(0), newProducer(1).Request(0)
		relayed := harness.Dial(s.b, relayOf(s.b, s.gantry))
		relayed.Succeed(pull)
		s.broker.Kill()
		s.broker.Launch(s.b)
		var resumed [4]time.Time
		var trying sync.WaitGroup
		for i, request := range []*remoting.Command{send, pull} {
			trying.Go(func() { resumed[i] = firstSuccess(s.b.Context(), s.broker.Addr, nil, request) })
			trying.Go(func() { resumed[2+i] = firstSuccess(s.b.Context(), "", relayed.Conn, request) })
		}
		trying.Wait()
		require.NotContains(s.b, resumed, time.Time{}, "a client never got through")
		sends.add(resumed[2].Sub(resumed[0]).Seconds())
		pulls.add(resumed[3].Sub(resumed[1]).Seconds())
		s.broker.AwaitRegistered(s.b)
		s.awaitPoll()
	}
	r.atMost("sends, s", sends.median(), 1)
	r.atMost("pulls, s", pulls.median(), 3)
}

// firstSuccess dials the address if it has no connection. It returns the zero time if it gives up.
func firstSuccess(ctx context.Context, address string, conn *remoting.Conn, request *remoting.Command) time.Time {
	ctx, cancel := context.WithTimeout(ctx, 4*harness.Patience)
	defer cancel()
	for wait.Pause(ctx, pollTime) {
		if conn == nil {
			if conn, _ = remoting.Dial(ctx, address, remoting.Options{Version: harness.ClientVersion}); conn == nil {
				continue
			}
			defer conn.Close()
		}
		if reply, err := conn.Call(ctx, request); err == nil && reply.Code == remoting.Success {
			return time.Now()
		}
	}
	return time.Time{}
}
