package cluster_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/cluster/peer"
	"github.com/gantrymq/gantry/fsm"
)

const (
	patience = 30 * time.Second
	poll     = 5 * time.Millisecond
)

// tamper stands in for one call to a peer, which it may make.
type tamper func(to, method string, call func() ([]byte, error)) ([]byte, error)

// testNode is a node in this process whose calls to peers can be tampered with.
type testNode struct {
	*cluster.Node
	t      *testing.T
	tamper atomic.Pointer[tamper]
}

type tamperedTransport struct {
	*peer.Transport
	node *testNode
}

func (t tamperedTransport) Call(ctx context.Context, to cluster.Member, method string, request []byte) ([]byte, error) {
	call := func() ([]byte, error) { return t.Transport.Call(ctx, to, method, request) }
	if tamper := t.node.tamper.Load(); tamper != nil && *tamper != nil {
		return (*tamper)(to.ID, method, call)
	}
	return call()
}

func (n *testNode) setTamper(f tamper) { n.tamper.Store(&f) }

// startNodes returns a leader and two followers, once they have caught up.
func startNodes(t *testing.T, adjust func(*testNode, *cluster.Config)) (leader, follower, other *testNode) {
	t.Helper()
	t.Parallel()
	var peers []cluster.Member
	var listeners []net.Listener
	for i := range 3 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		listeners, peers = append(listeners, listener), append(peers, cluster.Member{ID: fmt.Sprint("n", i+1), Address: listener.Addr().String()})
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var nodes []*testNode
	var starting sync.WaitGroup
	for i, self := range peers {
		log := hclog.New(&hclog.LoggerOptions{Name: self.ID, Output: t.Output(), Level: hclog.Warn})
		dir, err := cluster.OpenDataDir(t.TempDir(), self.ID, log)
		require.NoError(t, err)
		node, transport := &testNode{t: t}, peer.Listen(self.ID, listeners[i], nil, log)
		cfg := cluster.Config{
			Self: self, Peers: peers, DataDir: dir, Transport: tamperedTransport{transport, node}, Logger: log,
			ClientAddress: self.ID + ":9876", ElectionTimeout: time.Second, // A busy machine must not change the leader.
		}
		if adjust != nil {
			adjust(node, &cfg)
		}
		node.Node, nodes = cluster.New(cfg), append(nodes, node)
		t.Cleanup(func() {
			node.Close()
			assert.NoError(t, errors.Join(transport.Close(), dir.Close()))
		})
		starting.Go(func() {
			if assert.NoError(t, node.Start(ctx)) {
				assert.NoError(t, node.Barrier(ctx))
			}
		})
	}
	starting.Wait()
	require.Eventually(t, func() bool { return len(nodes[0].Route()) == 3 }, patience, poll)
	require.NoError(t, nodes[0].MoveLeader(ctx, "n1"))
	return nodes[0], nodes[1], nodes[2]
}

func queue(group string, id int32) fsm.QueueKey {
	return fsm.QueueKey{RowKey: fsm.RowKey{Group: group, Broker: "broker-a", Topic: "orders"}, Queue: id}
}

func createOrders() fsm.PutTopics {
	return fsm.PutTopics{Broker: "broker-a", Topics: []fsm.TopicConfig{fsm.NewTopicConfig("orders", 4)}}
}

// commitAll queues commits at once, and waits for them all.
func (n *testNode) commitAll(commits ...fsm.Commit) {
	n.t.Helper()
	outcomes := make(chan error, len(commits))
	for _, commit := range commits {
		n.Commit(commit, func(err error) { outcomes <- err })
	}
	var err error
	for range commits {
		err = cmp.Or(err, <-outcomes)
	}
	assert.NoError(n.t, err) // Not require: a tamper calls this from the node's goroutine.
}

func (n *testNode) commit(group string, offset int64) {
	n.commitAll(fsm.Commit{QueueKey: queue(group, 0), Offset: offset})
}

func (n *testNode) state() *fsm.State {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), patience)
	defer cancel()
	require.NoError(n.t, n.Barrier(ctx))
	return n.Local().View()
}

func (n *testNode) lastIndex() uint64 {
	_, last := n.LogSpan()
	return last
}
