package channels

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// network joins three registries in memory. Tests run it on synctest's clock, so
// they use the real periods and may assert on time.
type network struct {
	n1, n2, n3 *testNode
	leaderless atomic.Bool
}

type testNode struct {
	cluster.Transport // Only Call and Handle are used.
	*Registry
	id       string
	net      *network
	handlers sync.Map
	// A down node refuses calls, and a frozen one leaves them unanswered.
	down, frozen atomic.Bool
}

// newNetwork must be called inside synctest.Test.
func newNetwork(t *testing.T) *network {
	t.Helper()
	n := &network{}
	n.n1, n.n2, n.n3 = &testNode{id: "n1", net: n}, &testNode{id: "n2", net: n}, &testNode{id: "n3", net: n}
	for _, node := range n.nodes() {
		node.start()
		t.Cleanup(node.kill)
	}
	elapse(time.Second)
	return n
}

func elapse(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (n *network) nodes() []*testNode { return []*testNode{n.n1, n.n2, n.n3} }

func (n *testNode) start() {
	n.Registry = Start(Config{
		Cluster: membership{n}, Transport: n, Logger: hclog.NewNullLogger(), Notifies: func(group string) bool { return group != "quiet" },
	})
	n.down.Store(false)
}

func (n *testNode) kill() {
	n.down.Store(true)
	n.Close()
}

func (n *testNode) Handle(method string, handler cluster.Handler) { n.handlers.Store(method, handler) }

func (n *testNode) Call(ctx context.Context, to cluster.Member, method string, request []byte) ([]byte, error) {
	for _, peer := range n.net.nodes() {
		handler, serves := peer.handlers.Load(method)
		switch {
		case peer.id != to.ID || peer.down.Load() || !serves:
		case peer.frozen.Load():
			<-ctx.Done()
			return nil, ctx.Err()
		default:
			reply, err := handler.(cluster.Handler)(ctx, request)
			if len(reply) > remoting.MaxFrameSize {
				return nil, remoting.ErrFrameTooLarge
			}
			return reply, err
		}
	}
	return nil, errors.New("connection refused")
}

type membership struct{ node *testNode }

func (m membership) Self() cluster.Member { return cluster.Member{ID: m.node.id} }

func (membership) Members() []cluster.Member {
	return []cluster.Member{{ID: "n1"}, {ID: "n2"}, {ID: "n3"}}
}

func (m membership) Leader() string {
	if m.node.net.leaderless.Load() {
		return ""
	}
	return "n2"
}

// testClient answers with its id and its body, unless it is silent.
type testClient struct {
	*Handle
	id             string
	silent         bool
	body           []byte
	calls, notices atomic.Int32
}

func (c *testClient) Call(ctx context.Context, _ *remoting.Command) (*remoting.Command, error) {
	if c.calls.Add(1); c.silent {
		<-ctx.Done()
		return nil, remoting.ErrTimeout
	}
	return &remoting.Command{Remark: c.id, Body: c.body}, nil
}

func (c *testClient) Send(*remoting.Command) error {
	c.notices.Add(1)
	return nil
}

func billing() Group { return Group{Name: "billing"} }

func channelOf(id string, topics ...string) Channel {
	c := Channel{Key: Key{Group: billing()}, ClientID: id}
	for _, topic := range topics {
		c.Subscriptions = append(c.Subscriptions, body.Subscription{Topic: topic})
	}
	return c
}

func (n *testNode) join(channel Channel) *testClient {
	client := &testClient{id: channel.ClientID}
	client.Handle = n.Connect(client)
	client.Join(channel)
	return client
}

func (n *testNode) listed() []string { return n.Members(billing()).IDs() }
