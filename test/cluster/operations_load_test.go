package cluster_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// steadyLoad commits rising offsets through one node and reads each back. It
// tolerates no failure: an operation done properly does not disturb clients.
type steadyLoad struct {
	t     *testing.T
	group string
	acked atomic.Int64
	stop  func()
}

func startSteadyLoad(t *testing.T, node *harness.Node) *steadyLoad {
	t.Helper()
	load, conn := &steadyLoad{t: t, group: unique("load")}, node.Dial().Conn
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for offset := int64(1); ctx.Err() == nil && load.step(conn, offset); offset++ {
			time.Sleep(2 * time.Millisecond) // Others need the processors too.
		}
	})
	load.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(load.stop)
	load.awaitProgress()
	return load
}

func (l *steadyLoad) step(conn *remoting.Conn, offset int64) bool {
	var reply *remoting.Command
	var err error
	for _, request := range []*remoting.Command{harness.CommitRequest(l.group, "load", 0, offset), harness.QueryRequest(l.group, "load", 0)} {
		if reply, err = conn.Call(context.Background(), request); !assert.NoError(l.t, err) || !assert.Zero(l.t, reply.Code, reply.Remark) {
			return false
		}
	}
	l.acked.Store(offset)
	return assert.Equal(l.t, strconv.FormatInt(offset, 10), reply.Fields.Get("offset"))
}

func (l *steadyLoad) awaitProgress() {
	l.t.Helper()
	goal := l.acked.Load() + 20
	require.Eventually(l.t, func() bool { return l.acked.Load() >= goal }, harness.Patience, harness.Poll, "the load has stalled")
}

// finish shows that the load still flows, and that every running node holds all of it.
func (l *steadyLoad) finish(c *harness.Cluster) {
	l.t.Helper()
	l.awaitProgress()
	l.stop()
	for _, node := range c.Nodes {
		if node.Running() {
			require.Equal(l.t, l.acked.Load(), node.Dial().Offset(l.group, "load", 0), node.ID)
		}
	}
}

// awaitHealthy waits for exactly these voters, all with the same state.
func awaitHealthy(t *testing.T, via *harness.Node, ids ...string) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		var status api.Cluster
		via.Get("/v1/cluster?hash=true", &status)
		require.True(t, status.Healthy, status.Problems)
		var voters []string
		for _, node := range status.Nodes {
			require.True(t, node.Voter, node.ID)
			require.NotEmpty(t, node.StateHash)
			require.Equal(t, status.Nodes[0].StateHash, node.StateHash)
			voters = append(voters, node.ID)
		}
		require.ElementsMatch(t, ids, voters)
	}, harness.Patience, 5*harness.Poll)
}
