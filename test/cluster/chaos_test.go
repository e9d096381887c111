package cluster_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/test/cluster/internal/fault"
	"github.com/gantrymq/gantry/test/cluster/internal/model"
	"github.com/gantrymq/gantry/test/cluster/internal/traffic"
	"github.com/gantrymq/gantry/test/cluster/internal/verdict"
	"github.com/gantrymq/gantry/test/harness"
)

var (
	chaosSeed     = flag.Uint64("chaos.seed", 1, "decides the faults and the requests; 0 picks one")
	chaosDuration = flag.Duration("chaos.duration", 0, "how long each cluster suffers; at the least, every quick fault once")
	chaosNodes    = flag.String("chaos.nodes", "3", "the cluster sizes, separated by commas")
)

func TestHistoryStaysLinearizableUnderChaos(t *testing.T) {
	seed := *chaosSeed
	if seed == 0 {
		seed = 1 + rand.Uint64N(1e9)
	}
	for nodes := range strings.SplitSeq(*chaosNodes, ",") {
		size, err := strconv.Atoi(nodes)
		require.True(t, err == nil && size >= 3, "-chaos.nodes has %q; each size must be 3 or more", nodes)
		t.Run(nodes+" nodes", func(t *testing.T) {
			t.Logf("make chaos-cluster SEED=%d DURATION=%s NODES=%d", seed, *chaosDuration, size)
			run := &chaosRun{t: t, seed: seed, traffic: traffic.New(seed)}
			run.rig = fault.NewRig(t, size, seed, run.traffic)
			// A run that gets stuck is judged too, since its history may say why.
			defer run.judge()
			run.prepare()
			fresh := run.usage()
			run.suffer()
			run.requireConvergence()
			run.requireNoLeaks(fresh)
			run.requireEnoughWork()
		})
	}
}

type chaosRun struct {
	t        *testing.T
	seed     uint64
	rig      *fault.Rig
	traffic  *traffic.Traffic
	replicas verdict.Replicas
	faults   []verdict.Span
}

// prepare stores enough that a snapshot takes time to write and can be cut short in transit.
func (r *chaosRun) prepare() {
	const ballastQueues = 2000
	client := r.rig.Members[0].Dial()
	defer client.Conn.Close()
	for queue := range ballastQueues {
		require.NoError(r.t, client.Conn.Send(harness.CommitRequest("ballast", "ballast", queue, 1<<60)))
	}
	client.CreateTopic(traffic.Topic, model.Queues)
	require.EqualValues(r.t, 1<<60, client.Offset("ballast", "ballast", ballastQueues-1))
}

func (r *chaosRun) suffer() {
	for _, n := range r.rig.Members {
		r.traffic.Attach(n.ID, n.Addr)
	}
	defer r.traffic.Stop()

	var witness atomic.Pointer[harness.Node]
	witness.Store(r.rig.Members[0])
	ctx, stop := context.WithCancel(r.t.Context())
	var sampling sync.WaitGroup
	sampling.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			r.sampleHashes(witness.Load())
		}
	})
	defer sampling.Wait()
	defer stop()

	r.rig.Settle()
	for f := range fault.Schedule(r.seed, *chaosDuration) {
		witness.Store(r.rig.Members[len(r.faults)%len(r.rig.Members)])
		r.inject(f)
		// The next snapshot to be installed would wipe out the evidence.
		require.NoError(r.t, r.replicas.Err(), "after %s", f.Name)
	}
	r.rig.AwaitRemoved()
}

func (r *chaosRun) inject(f fault.Fault) {
	start := r.traffic.Now()
	defer func() { r.faults = append(r.faults, verdict.Span{Name: f.Name, Start: start, End: r.traffic.Now()}) }()
	r.rig.Inject(f)
}

func (r *chaosRun) sampleHashes(through *harness.Node) []api.Node {
	var status api.Cluster
	through.Get("/v1/cluster?hash=true", &status)
	r.replicas.Observe(status.Nodes)
	return status.Nodes
}

func (r *chaosRun) requireConvergence() {
	for _, n := range r.rig.Members {
		client := n.Dial()
		require.NoError(r.t, r.traffic.ReadBack(n.ID, client))
		client.Conn.Close()
	}
	require.EventuallyWithT(r.t, func(t *assert.CollectT) {
		nodes := r.sampleHashes(r.rig.Members[0])
		require.Len(t, nodes, len(r.rig.Members))
		for _, n := range nodes {
			require.NotEmpty(t, n.StateHash, n.ID)
			require.Equal(t, nodes[0].AppliedIndex, n.AppliedIndex, n.ID)
		}
	}, harness.Patience, harness.Poll, "the replicas never reached the same index")
}

// usage returns the most that any member holds.
func (r *chaosRun) usage() (most verdict.Usage) {
	for _, n := range r.rig.Members {
		usage, err := chaosUsageOf(n)
		require.NoError(r.t, err)
		most = most.Max(usage)
	}
	return most
}

func chaosUsageOf(n *harness.Node) (verdict.Usage, error) {
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(n.URL("/metrics"))
	if err != nil {
		return verdict.Usage{}, err
	}
	defer response.Body.Close()
	return verdict.ReadUsage(response.Body)
}

func (r *chaosRun) requireNoLeaks(fresh verdict.Usage) {
	for _, n := range r.rig.Members {
		require.EventuallyWithT(r.t, func(t *assert.CollectT) {
			usage, err := chaosUsageOf(n)
			require.NoError(t, err)
			require.NoError(t, usage.Leak(fresh, len(r.rig.Members)-1))
		}, harness.Patience, harness.Poll, "%s leaks", n.ID)
	}
	r.t.Logf("the most that an idle node held: %+v before, %+v after", fresh, r.usage())
}

// requireEnoughWork keeps a run from passing because nothing happened in it.
func (r *chaosRun) requireEnoughWork() {
	record, least := r.traffic.Record(), len(r.faults)
	done := record.Count()[model.Done]
	for _, kind := range []model.Kind{model.Commit, model.Query, model.Progress, model.Clone, model.Reset, model.Delete, model.Lock, model.Unlock} {
		assert.GreaterOrEqual(r.t, done[kind], least, "successes of kind %s", kind)
	}
	assert.GreaterOrEqual(r.t, record.WholeStatuses, least, "status calls that reached every consumer")
	assert.GreaterOrEqual(r.t, r.replicas.Comparisons(), least, "comparisons of state hashes")
}

func (r *chaosRun) judge() {
	record := r.traffic.Record()
	r.t.Log(r.summary(record))
	began := time.Now()
	searches := verdict.Linearize(record.History)
	r.t.Logf("searched %d histories in %s", len(searches), time.Since(began).Round(time.Millisecond))
	findings := []error{record.Err(), r.replicas.Err()}
	for _, search := range searches {
		findings = append(findings, search.Err())
	}
	if err := errors.Join(findings...); err != nil {
		r.t.Error(err)
	}
	if r.t.Failed() {
		r.keepEvidence(record, searches)
	}
}

func (r *chaosRun) summary(record traffic.Record) string {
	faults := map[string]int{}
	for _, f := range r.faults {
		faults[f.Name]++
	}
	network, counts := r.rig.Network, record.Count()
	text := fmt.Sprintf("%d faults in %s: %v\n", len(r.faults), r.traffic.Now().Round(time.Second), faults)
	text += fmt.Sprintf("deliveries: %d blocked, %d delayed, %d replies lost, %d snapshots stalled\n",
		network.Blocked.Load(), network.Delayed.Load(), network.LostReplies.Load(), network.StalledSnapshots.Load())
	text += fmt.Sprintf("%d operations, %d whole status calls, %d hash comparisons", len(record.History), record.WholeStatuses, r.replicas.Comparisons())
	for _, outcome := range []model.Outcome{model.Done, model.Refused, model.NotDone, model.Unknown} {
		text += fmt.Sprintf("\n%s: %v", outcome, counts[outcome])
	}
	return text
}
