//go:build bench

package bench

import (
	"context"
	"fmt"
	"slices"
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

const importedTopics = 100_000

// BenchmarkImport times commits, and pulls that are answered at once, while one large change is applied.
func BenchmarkImport(b *testing.B) {
	r := newRow(b, "An import of 100,000 topics")
	dir, tables := b.TempDir(), brokerfile.Tables{}
	for i := range importedTopics {
		tables.Topics = append(tables.Topics, fsm.NewTopicConfig(fmt.Sprintf("order-events-%06d", i), queuesPerRow))
	}
	writeBrokerFiles(b, dir, tables)
	took, commits, pulls := r.series("import", "s"), r.series("slowest commit", "ms"), r.series("slowest pull", "ms")
	for range min(*rounds, maxTableRounds) {
		gantry := harness.StartCluster(b, 3)
		leader := gantry.Leader()
		leader.Dial().CreateTopic("orders", len(gantry.Nodes))
		ctx, stop := context.WithCancel(b.Context())
		var probing errgroup.Group
		slowest := make([]time.Duration, 2*len(gantry.Nodes))
		for i, n := range gantry.Nodes {
			commit := func(count int64) *remoting.Command { return harness.CommitRequest("billing", "orders", i, count) }
			pull := func(int64) *remoting.Command {
				return harness.Request(remoting.PullMessage, "consumerGroup", "audit", "topic", "orders", "queueId", i, "queueOffset", 0, "sysFlag", 0)
			}
			committing, pulling := n.Dial().Conn, n.Dial().Conn
			probing.Go(func() error { return probe(ctx, committing, commit, remoting.Success, &slowest[i]) })
			probing.Go(func() error { return probe(ctx, pulling, pull, remoting.PullNotFound, &slowest[len(gantry.Nodes)+i]) })
		}
		start := time.Now()
		leader.Ctl("import", dir, "--yes").OK()
		took.add(time.Since(start).Seconds())
		for _, n := range gantry.Nodes {
			n.Dial().Succeed(harness.Request(remoting.GetTopicConfig, "topic", tables.Topics[importedTopics-1].Name))
		}
		stop()
		require.NoError(b, probing.Wait())
		commits.add(millis(slices.Max(slowest[:len(gantry.Nodes)])))
		pulls.add(millis(slices.Max(slowest[len(gantry.Nodes):])))
		for _, n := range gantry.Nodes {
			n.Kill()
		}
	}
	r.atMost("slowest commit, ms", commits.median(), 250)
	r.atMost("slowest pull, ms", pulls.median(), 250)
}

func probe(ctx context.Context, conn *remoting.Conn, request func(count int64) *remoting.Command, want remoting.Code, slowest *time.Duration) error {
	for count := int64(1); wait.Pause(ctx, pollTime); count++ {
		start := time.Now()
		reply, err := conn.Call(context.WithoutCancel(ctx), request(count))
		if err != nil {
			return err
		}
		if *slowest = max(*slowest, time.Since(start)); reply.Code != want {
			return fmt.Errorf("reply code %d: %s", reply.Code, reply.Remark)
		}
	}
	return nil
}
