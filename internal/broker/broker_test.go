package broker

import (
	"net"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/body"
	"github.com/gantrymq/gantry/remoting"
)

// fake answers every request with a success, and the body that it returns.
type fake func(*remoting.Command) string

func (f fake) Serve(r *remoting.Request) { r.Reply(&remoting.Command{Body: []byte(f(&r.Command))}) }
func (fake) Closed()                     {}

func (f fake) dial(t *testing.T) *Client {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := remoting.NewServer(listener, remoting.ServerOptions{Options: remoting.Options{NewSession: func(*remoting.Conn) remoting.Session { return f }}})
	t.Cleanup(func() { server.Close() })
	client, err := NewPool(hclog.NewNullLogger(), nil).Dial(t.Context(), listener.Addr().String(), nil)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func TestPOPShowsUnderEitherNameOfItsRetryTopic(t *testing.T) {
	for subscribed, want := range map[string]bool{
		"%RETRY%billing_orders": true, "%RETRY%billing+orders": true, "%RETRY%billing": false, "orders": false,
	} {
		pops, err := fake(func(request *remoting.Command) string {
			if request.Fields.Get("topic") == subscribed {
				return `{"group":"billing","subscriptionData":{"subString":"*"}}`
			}
			return `{"group":"billing"}`
		}).dial(t).Pops(t.Context(), "billing", "orders")
		require.NoError(t, err)
		require.Equal(t, want, pops, subscribed)
	}
}

func TestABrokerIsAskedWhoItIsOncePerConnection(t *testing.T) {
	var asked atomic.Int32
	client := fake(func(*remoting.Command) string {
		asked.Add(1)
		return `{"table":{"bootTimestamp":"7","brokerVersionDesc":"V5_5_0","dispatchBehindBytes":"0","commitLogMaxOffset":"99"}}`
	}).dial(t)
	for range 2 {
		identity, err := client.Identity(t.Context())
		require.NoError(t, err)
		require.Equal(t, Runtime{BootMillis: 7, Version5: true}, identity)
	}
	require.EqualValues(t, 1, asked.Load())
}

func TestTheMasterIsTheOneThatMostNameServersList(t *testing.T) {
	listing := func(masters ...string) Listing {
		var infos []body.ClusterInfo
		for _, master := range masters {
			infos = append(infos, body.ClusterInfo{Brokers: map[string]body.Broker{"a": {Addresses: map[int64]string{0: master, 1: "new"}}}})
		}
		return merge(infos, map[string]Listing{"a": {Master: "old"}})["a"]
	}
	require.Equal(t, "old", listing("new", "old").Master, "a tie changes nothing")
	require.Equal(t, "old", listing("old", "new").Master)
	require.Equal(t, Listing{Name: Name{Broker: "a"}, Master: "new", Slaves: []string{}}, listing("old", "new", "new"))
}

func TestOnlyAttributesThatDifferAreSent(t *testing.T) {
	old := fsm.Attributes{"queue.type": "BatchCQ", "message.type": "FIFO", "reserve.time": "1"}
	next := fsm.Attributes{"queue.type": "BatchCQ", "message.type": "DELAY"}
	require.Equal(t, fsm.Attributes{"+message.type": "DELAY", "-reserve.time": ""}, attributeChange(old, next))
}
