package cluster_test

import (
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// writeStream sends numbered writes, one after another, until one fails.
type writeStream struct {
	acknowledged atomic.Int64 // writes 1 to this
	stop         atomic.Bool
	done         sync.WaitGroup
	failure      error
}

func startWriteStream(t *testing.T, node *harness.Node, write func(n int64) *remoting.Command) *writeStream {
	t.Helper()
	s, conn := &writeStream{}, node.Dial().Conn
	s.done.Go(func() {
		for s.failure == nil && !s.stop.Load() {
			switch reply, err := conn.Call(t.Context(), write(s.acknowledged.Load()+1)); {
			case err != nil:
				s.failure = err
			case reply.Code != remoting.Success:
				s.failure = fmt.Errorf("code %d: %s", reply.Code, reply.Remark)
			default:
				s.acknowledged.Add(1)
			}
		}
	})
	return s
}

func (s *writeStream) awaitMore(t *testing.T, writes int64) {
	t.Helper()
	want := s.acknowledged.Load() + writes
	awaitValue(t, want, func() int64 { return min(want, s.acknowledged.Load()) })
}

func TestKillingTheLeaderDuringClonesLeavesEachWholeOrAbsent(t *testing.T) {
	t.Parallel()
	c, row := harness.StartCluster(t, 3), thousandQueues()
	leader := c.Leader()
	tool := leader.Dial()
	tool.CreateTopic("orders", len(row))
	commitRow(t, tool, "billing", "orders", row)

	target := func(node *harness.Node, n int64) string { return fmt.Sprintf("audit-%s-%d", node.ID, n) }
	streams := map[*harness.Node]*writeStream{}
	for _, node := range c.Nodes {
		streams[node] = startWriteStream(t, node, func(n int64) *remoting.Command { return cloneRequest("billing", target(node, n), "orders", true) })
	}
	streams[leader].awaitMore(t, 2)
	leader.Kill()
	for node, stream := range streams {
		if node != leader {
			stream.awaitMore(t, 2)
		}
		stream.stop.Store(true)
	}
	for node, stream := range streams {
		if stream.done.Wait(); node != leader {
			require.NoError(t, stream.failure, "%s should have tried again at the next leader", node.ID)
		}
	}

	c.Start()
	for _, reader := range c.Nodes {
		rows := dumpOffsets(t, reader.Dial())
		for key, got := range rows {
			require.Equal(t, row, got, "%s on %s", key, reader.ID)
		}
		for node, stream := range streams {
			for n := range stream.acknowledged.Load() {
				require.NotNil(t, rows["orders@"+target(node, n+1)], "%s lost %s", reader.ID, target(node, n+1))
			}
		}
	}
}

func TestKillingAllNodesDuringCommitsLosesNoneThatWasAcknowledged(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, "--snapshot-entries", "32")
	// Each commit has a queue of its own, so that a later one cannot hide its loss.
	for round := range 2 {
		streams := map[string]*writeStream{}
		for i := range 12 {
			group := fmt.Sprintf("billing-%d-%d", round, i)
			streams[group] = startWriteStream(t, c.Nodes[i%3], func(n int64) *remoting.Command { return harness.CommitRequest(group, "orders", int(n), n) })
		}
		for _, stream := range streams {
			stream.awaitMore(t, 3)
		}
		for _, node := range c.Nodes {
			node.Signal(syscall.SIGKILL)
		}
		for _, node := range c.Nodes {
			node.Kill()
		}
		c.Start()
		for _, node := range c.Nodes {
			rows := dumpOffsets(t, node.Dial())
			for group, stream := range streams {
				stream.done.Wait()
				for n := range stream.acknowledged.Load() {
					require.Equal(t, n+1, rows["orders@"+group][int32(n+1)], "%s on %s", group, node.ID)
				}
			}
		}
	}
}

func TestEitherLimitTriggersASnapshotThatSurvivesAKill(t *testing.T) {
	t.Parallel()
	for flag, limit := range map[string]string{"--snapshot-entries": "8", "--snapshot-bytes": "2000"} {
		c, row := harness.StartCluster(t, 1, flag, limit), thousandQueues()
		node := c.Nodes[0]
		client := node.Dial()
		commitRow(t, client, "billing", "orders", row)
		for range 8 {
			newTopic(client, 1)
		}
		awaitValue(t, true, func() bool {
			finished, _ := filepath.Glob(filepath.Join(node.DataDir, "snapshots", "*[0-9]"))
			return len(finished) > 0
		}, flag)
		topics := listedTopics(t, client)
		node.Kill()
		c.Start()
		require.Equal(t, row, storedRow(t, node.Dial(), "billing", "orders"))
		require.Equal(t, topics, listedTopics(t, node.Dial()))
	}
}
