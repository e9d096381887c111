package attach

import (
	"fmt"
	"net"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/remoting"
)

// idleStore is a 5.x broker whose commit log does not grow, and whose queues all have one end.
type idleStore struct{ end, asked atomic.Int64 }

func (s *idleStore) Serve(r *remoting.Request) {
	reply := `{"table":{"bootTimestamp":"7","brokerVersionDesc":"V5_5_0","dispatchBehindBytes":"0","commitLogMaxOffset":"99"}}`
	if r.Code == remoting.GetTopicStats {
		s.asked.Add(1)
		reply = fmt.Sprintf(`{"offsetTable":{{"queueId":0}:{"maxOffset":%d}}}`, s.end.Load())
	}
	r.Reply(&remoting.Command{Body: []byte(reply)})
}

func (*idleStore) Closed() {}

func TestAMessageThatReachesItsQueueLateIsSeenAmongManyTopics(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	store := new(idleStore)
	server := remoting.NewServer(listener, remoting.ServerOptions{Options: remoting.Options{NewSession: func(*remoting.Conn) remoting.Session { return store }}})
	defer server.Close()
	client, err := rocketmq.NewPool(hclog.NewNullLogger(), rocketmq.Access{}).Dial(t.Context(), listener.Addr().String(), nil)
	require.NoError(t, err)
	defer client.Close()
	tables, cache := rocketmq.Tables{Topics: map[string]fsm.TopicConfig{}}, endsCache{}
	for i := range fewTopics + 1 {
		tables.Topics[fmt.Sprint("t", i)] = fsm.NewTopicConfig(fmt.Sprint("t", i), 1)
	}
	poll := func() []int64 {
		cache[client.Address], err = cache.read(t.Context(), client, tables)
		require.NoError(t, err)
		return cache[client.Address].ends()["t0"]
	}

	require.Equal(t, []int64{0}, poll())
	store.end.Store(1)
	require.Equal(t, []int64{1}, poll())
	asked := store.asked.Load()
	require.Equal(t, []int64{1}, poll())
	require.Equal(t, asked, store.asked.Load(), "a broker that stays idle is left alone")
}
