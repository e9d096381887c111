package attached_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/internal/security/auth"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/harness"
)

func TestNoConsumerSeesASignature(t *testing.T) {
	t.Parallel()
	s := scene.Start(t, scene.Config{Topics: map[string]int32{"orders": 1}, Nodes: 1})
	relay, master := s.Nodes[0].Relay(scene.DefaultBroker), s.Broker().Master().Addr()
	var mu sync.Mutex
	var asked []remoting.Command
	for id, address := range map[string]string{"relayed": relay, "direct": master} {
		beat := harness.Request(remoting.Heartbeat)
		beat.Body, _ = fastjson.Marshal(body.Heartbeat{ClientID: id, Consumers: []body.Consumer{{Group: "billing"}}})
		harness.Dial(t, address, func(r *remoting.Request) {
			mu.Lock()
			defer mu.Unlock()
			if !r.Oneway {
				asked = append(asked, r.Command)
			}
			r.Reply(&remoting.Command{})
		}).Succeed(beat)
	}
	send := harness.Request(remoting.SendMessage, "topic", "orders", "queueId", 0)
	send.Body = []byte("a message")
	messageID := harness.Dial(t, master).Succeed(send).Fields.Get("msgId")

	tool := auth.Credentials{AccessKey: "ops", SecretKey: "secret"}
	for _, way := range [][2]string{{relay, "relayed"}, {relay, "direct"}, {master, "relayed"}} {
		for _, code := range []remoting.Code{remoting.GetConsumerRunningInfo, remoting.ConsumeMessageDirectly} {
			harness.Dial(t, way[0]).Succeed(tool.Sign(harness.Request(code, "consumerGroup", "billing", "clientId", way[1], "msgId", messageID)))
		}
	}
	mu.Lock()
	defer mu.Unlock()
	require.Len(t, asked, 6)
	for _, c := range asked {
		assert.Empty(t, c.Fields.Get("AccessKey")+c.Fields.Get("Signature"), "request %d to %s", c.Code, c.Fields.Get("clientId"))
		if c.Code == remoting.ConsumeMessageDirectly {
			assert.Contains(t, string(c.Body), "a message")
		}
	}
	faulty := harness.Request(remoting.ConsumeMessageDirectly, "consumerGroup", "billing", "clientId", "relayed", "msgId", "7F00")
	require.Contains(t, harness.Dial(t, relay).Call(faulty).Remark, "msgId")
}

func requireNoReply(t *testing.T, c *harness.Client, request *remoting.Command) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	reply, err := c.Conn.Call(ctx, request)
	require.ErrorIs(t, err, remoting.ErrTimeout, "request %d got %+v", request.Code, reply)
}

func TestAFailureThatWouldPassForSuccessGetsNoReply(t *testing.T) {
	t.Parallel()
	s := scene.Start(t, scene.Config{Topics: map[string]int32{"orders": 1}, Nodes: 1})
	relay, nameServer := harness.Dial(t, s.Nodes[0].Relay(scene.DefaultBroker)), s.Nodes[0].Dial()
	s.Append(s.Queue("orders", 0), 1)
	sendBack := harness.Request(remoting.SendMessageBack, "group", "billing", "offset", 0, "delayLevel", 0)
	relay.Succeed(sendBack)

	s.Simulator.NameServers()[0].Stop()
	s.Broker().Master().Crash()
	require.Equal(t, remoting.ServiceNotAvailable, relay.Call(harness.Request(remoting.SendMessage, "topic", "orders", "queueId", 0)).Code)
	requireNoReply(t, relay, sendBack)
	s.Nodes[0].AwaitLog("leaving failed requests unanswered")

	deletion := harness.Request(remoting.DeleteTopicInNameServer, "topic", "orders")
	require.Equal(t, remoting.SystemError, nameServer.Call(deletion).Code, "Java reads the code")
	deletion.Language = "GO"
	requireNoReply(t, nameServer, deletion)
}

func TestARequestThatNamesAnotherBrokerIsRefused(t *testing.T) {
	t.Parallel()
	cfg := withThreeNames()
	cfg.Nodes = 1
	s := scene.Start(t, cfg)
	relay := harness.Dial(t, s.Nodes[0].Relay("broker-a"))
	lock := harness.Request(remoting.LockQueues)
	lock.Body, _ = fastjson.Marshal(body.LockRequest{ClientID: "c", Group: "billing", Queues: []body.MessageQueue{{BrokerName: "broker-b", Topic: "orders"}}})
	for _, request := range []*remoting.Command{
		harness.Request(remoting.DeleteTopicInBroker, "topic", "orders", "bname", "broker-b"),
		harness.Request(remoting.GetMaxOffset, "topic", "orders", "queueId", 0, "brokerName", "broker-b"),
		harness.Request(remoting.SendMessageV2, "b", "orders", "e", 0, "n", "broker-b"),
		lock,
	} {
		reply := relay.Call(request)
		require.Equal(t, remoting.NoPermission, reply.Code, "request %d", request.Code)
		require.Contains(t, reply.Remark, `for broker "broker-b", but this port serves broker-a`)
	}
	query := harness.Request(remoting.QueryConsumerOffset, "consumerGroup", "billing", "topic", "orders", "queueId", 0, "bname", "broker-b")
	query.Version = 407 // Java 4 would take a refusal for "no offset".
	requireNoReply(t, relay, query)
	relay.Succeed(harness.Request(remoting.GetMaxOffset, "topic", "orders", "queueId", 0, "bname", "broker-a"))
	require.Empty(t, s.Simulator.Journal())
}

func TestOneCallClonesOnceThoughEachStepReachesAnotherNode(t *testing.T) {
	t.Parallel()
	s := scene.Start(t, withThreeNames())
	for _, b := range s.Simulator.Brokers() {
		b.Master().Send("orders", 0, "1", "2", "3")
		harness.Dial(t, s.Nodes[0].Relay(b.Name())).Succeed(&remoting.Command{Code: remoting.UpdateGroup, Body: []byte(`{"groupName":"billing"}`)})
		b.Master().Commit("billing", "orders", 0, 2)
	}
	s.AwaitPoll()
	step := func(n *scene.Node, name string) {
		reply := harness.Dial(t, n.Relay(name)).Succeed(harness.Request(remoting.CloneGroupOffset, "srcGroup", "billing", "destGroup", "audit", "offline", true))
		require.Contains(t, reply.Remark, "copied orders")
	}
	clones := func() int {
		var history api.History
		s.Ctl("history", "-o", "json").Decode(&history)
		return len(slices.DeleteFunc(history.Records, func(r api.Record) bool { return r.Kind != "clone" }))
	}
	for i, name := range threeNames {
		step(s.Nodes[i], name)
	}
	require.Equal(t, 1, clones())

	first := s.Leader()
	step(first, "broker-a")
	first.Kill()
	s.Leader()
	for i, n := range s.Reachable() {
		step(n, threeNames[1+i])
	}
	require.Equal(t, 2, clones(), "a second call clones again, and once, though the node that began it died")
}
