//go:build bench

package bench

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/files/brokerfile"
	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

const (
	importedTopics = 100_000
	exitIncomplete = 5
)

// BenchmarkImport times commits, and pulls that are answered at once, while one large change is applied.
func BenchmarkImport(b *testing.B) {
	dir, tables := b.TempDir(), brokerfile.Tables{}
	for i := range importedTopics {
		tables.Topics = append(tables.Topics, fsm.NewTopicConfig(fmt.Sprintf("order-events-%06d", i), queuesPerRow))
	}
	writeBrokerFiles(b, dir, tables)
	last := tables.Topics[importedTopics-1].Name

	b.Run("standalone", func(b *testing.B) {
		r := newRow(b, "An import of 100,000 topics")
		took, commits, pulls := r.series("import", "s"), r.series("slowest commit", "ms"), r.series("slowest pull", "ms")
		for range min(*rounds, maxTableRounds) {
			gantry := harness.StartCluster(b, 3)
			gantry.Leader().Dial().CreateTopic(messageTopic, len(gantry.Nodes))
			var probes []probe
			for i, n := range gantry.Nodes {
				commit := func(count int64) *remoting.Command { return harness.CommitRequest("billing", messageTopic, i, count) }
				probes = append(probes, probe{n.Dial().Conn, commit, remoting.Success, commits}, probe{n.Dial().Conn, emptyPull, remoting.PullNotFound, pulls})
			}
			took.add(importUnder(b, gantry, dir, last, probes).Seconds())
		}
		r.atMost("slowest commit, ms", commits.median(), 250)
		r.atMost("slowest pull, ms", pulls.median(), 250)
	})
	b.Run("attached", func(b *testing.B) {
		r := newRow(b, "An import of 100,000 topics beside a broker")
		relayed, direct := r.series("slowest relayed pull", "ms"), r.series("slowest direct pull", "ms")
		broker := startBroker(b)
		broker.createTopic(messageTopic, messageQueues)
		broker.createGroup("audit")
		gantry, way := startRelay(b, broker)
		r.series("import", "s").add(importUnder(b, gantry, dir, last, []probe{
			{harness.Dial(b, way.address).Conn, emptyPull, remoting.PullNotFound, relayed},
			{harness.Dial(b, broker.Addr).Conn, emptyPull, remoting.PullNotFound, direct},
		}).Seconds())
		r.atMost("slowest relayed pull, ms", relayed.median(), 250)
	})
}

func emptyPull(int64) *remoting.Command {
	return harness.Request(remoting.PullMessage, "consumerGroup", "audit", "topic", messageTopic, "queueId", 0, "queueOffset", 0, "maxMsgNums", 32,
		"sysFlag", 4, "commitOffset", 0, "suspendTimeoutMillis", 0, "subscription", "*", "subVersion", 0)
}

// importUnder returns how long the import takes, and adds to each series its probes' slowest answer. It ends the nodes.
func importUnder(b *testing.B, gantry *harness.Cluster, dir, lastTopic string, probes []probe) time.Duration {
	b.Helper()
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	var probing errgroup.Group
	slowest := make([]time.Duration, len(probes))
	for i, p := range probes {
		require.NoError(b, p.ask(ctx, 0)) // The first opens a connection to the broker.
		probing.Go(func() error { return p.run(ctx, &slowest[i]) })
	}
	start := time.Now()
	imported := gantry.Leader().Ctl("import", dir, "--yes")
	took := time.Since(start)
	// A broker takes far longer over so many topics, and the command says so.
	require.Contains(b, []int{0, exitIncomplete}, imported.Code, imported.Stderr)
	for _, n := range gantry.Nodes {
		require.Equal(b, http.StatusOK, n.Get("/v1/topics/"+lastTopic, nil))
	}
	stop()
	require.NoError(b, probing.Wait())
	worst := map[*series]time.Duration{}
	for i, p := range probes {
		worst[p.into] = max(worst[p.into], slowest[i])
	}
	for into, slowest := range worst {
		into.add(millis(slowest))
	}
	for _, n := range gantry.Nodes {
		n.Kill()
	}
	return took
}

// probe asks one thing over and over.
type probe struct {
	conn    *remoting.Conn
	request func(count int64) *remoting.Command
	want    remoting.Code
	into    *series
}

func (p probe) ask(ctx context.Context, count int64) error {
	reply, err := p.conn.Call(context.WithoutCancel(ctx), p.request(count))
	if err == nil && reply.Code != p.want {
		return fmt.Errorf("reply code %d: %s", reply.Code, reply.Remark)
	}
	return err
}

func (p probe) run(ctx context.Context, slowest *time.Duration) error {
	for count := int64(1); wait.Pause(ctx, pollTime); count++ {
		start := time.Now()
		if err := p.ask(ctx, count); err != nil {
			return err
		}
		*slowest = max(*slowest, time.Since(start))
	}
	return nil
}
