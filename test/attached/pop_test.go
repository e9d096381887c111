package attached_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/simulator"
)

// popped has billing pop the numbers 1 to 5, and waits until Gantry knows what it is.
func (s orders) popped(path client.Path, fails ...int64) (_ *client.Popper, stop func()) {
	s.t.Helper()
	s.Append(s.q, 5)
	p := s.Popper(client.Config{Group: "billing", Topic: "orders", Fail: failing(fails...)}, path)
	stop = s.Go(p.Run)
	s.Await("a POP group at the end", func() bool {
		g := described(s.Scene, "billing")
		return slices.Equal(g.Owners, []api.Ownership{{Broker: scene.DefaultBroker, Owner: "pop"}}) && s.Stored("billing", s.q) == 5
	})
	return p, stop
}

func TestAPOPGroupIsRestoredAndNeverRaised(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{}, "--checkpoint-interval", "1s")
	p, stop := s.popped(s.Relayed())
	s.slave().SyncMetadata()
	var then string
	s.Await("a checkpoint", func() bool {
		var plan api.Change
		then = time.Now().Format(time.RFC3339Nano)
		output := s.Ctl("offset", "restore", "--group", "billing", "--at", then, "--dry-run", "-o", "json")
		return json.Unmarshal([]byte(output.Stdout), &plan) == nil && output.Code == 0 && plan.Totals.Replayed == 0
	})
	s.Append(s.q, 2)
	s.awaitGot(upTo(7), p)
	scene.AwaitValue(t, 7, func() int64 { return s.Stored("billing", s.q) })
	restore := s.mustCtl("offset", "restore", "--group", "billing", "--at", then)
	require.Contains(t, restore.Warnings[0], "messages in flight and its retries still come back")
	s.awaitGot([]int64{1, 2, 3, 4, 5, 6, 6, 7, 7}, p)
	s.awaitInSync()
	stop()

	written := len(s.Simulator.Journal())
	s.Broker().Failover()
	scene.AwaitValue(t, 5, func() int64 { return s.Stored("billing", s.q) })
	s.awaitInSync()
	require.Empty(t, s.Simulator.Journal()[written:])
}

func TestAPOPGroupsRetriesAreCountedAndForwardedButNotCloned(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	_, stop := s.popped(s.Direct(), 2)
	stop()
	scene.AwaitValue(t, [2]*int64{new(int64(1)), new(int64(1))}, func() [2]*int64 {
		g := described(s.Scene, "billing")
		return [2]*int64{g.Lag, g.Retries}
	})
	require.Contains(t, s.Ctl("group", "doctor", "billing").Stdout, "[no-members]")
	clone := s.mustCtl("offset", "clone", "billing", "copy")
	require.Equal(t, []any{1, "%RETRY%billing_orders"}, []any{len(clone.Moves), clone.Skipped[0].Topic})
	p := s.Popper(client.Config{Group: "copy", Topic: "orders"}, s.Direct())
	s.Go(p.Run)
	s.awaitGot([]int64{2}, p)
}

func TestABrokerSettingThatMakesAPOPChangeUnsafeIsNamed(t *testing.T) {
	reset, clone := []string{"offset", "reset", "billing", "--to-earliest"}, []string{"offset", "clone", "billing", "copy"}
	for setting, c := range map[string]struct {
		cfg     simulator.BrokerConfig
		command []string
	}{
		"useServerSideResetOffset":    {simulator.BrokerConfig{NoServerSideReset: true}, reset},
		"autoCreateSubscriptionGroup": {simulator.BrokerConfig{NoAutoCreateGroup: true}, clone},
		"retrieveMessageFromPopRetryTopicV1": {simulator.BrokerConfig{Reported: remoting.Fields{
			{Key: "enableRetryTopicV2", Value: "true"}, {Key: "retrieveMessageFromPopRetryTopicV1", Value: "false"},
		}}, clone},
	} {
		t.Run(setting, func(t *testing.T) {
			s := startOrders(t, c.cfg)
			s.master().PutGroup(fsm.NewGroupConfig("billing"))
			_, stop := s.popped(s.Direct(), 2)
			stop()
			scene.AwaitValue(t, new(int64(1)), func() *int64 { return described(s.Scene, "billing").Retries })
			require.Contains(t, s.Ctl(append(c.command, "--yes")...).Stderr, setting)
			require.Equal(t, []int64{5, -1}, []int64{s.Stored("billing", s.q), s.Stored("copy", s.q)})
		})
	}
}

func TestLiteTopicsCostAPollNoRequestAndNoRecord(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	const topics = 10000
	config := fsm.NewGroupConfig("chat")
	config.Attributes = fsm.Attributes{"lite.bind.topic": "orders"}
	s.master().PutGroup(config)
	asked := s.master().Intercept(simulator.Rule{Match: func(c simulator.Call) bool { return c.Topic() == fmt.Sprint("%LMQ%$orders$", topics/2) }, Action: simulator.Fail})
	for i := range topics {
		s.master().Commit("chat", fmt.Sprint("%LMQ%$orders$", i), 0, 1)
	}
	s.AwaitPoll()
	g := described(s.Scene, "chat")
	require.Equal(t, []any{"orders", 0}, []any{g.LiteTopic, len(g.Offsets)})
	s.awaitInSync()
	select {
	case <-asked.Caught():
		require.FailNow(t, "a lite topic was asked about")
	default:
	}
}

// proxy lists one client of billing, as RocketMQ's does on its remoting port. Only a remoting one has subscriptions with the retry topic.
type proxy struct{ subscriptions map[string]body.Subscription }

func (p proxy) listen(t *testing.T, address string) {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	require.NoError(t, err)
	server := remoting.NewServer(listener, remoting.ServerOptions{Options: remoting.Options{NewSession: func(*remoting.Conn) remoting.Session { return p }}})
	t.Cleanup(func() { server.Close() })
}

func (p proxy) Serve(request *remoting.Request) {
	if request.Fields.Get("consumerGroup") != "billing" {
		request.Reply(&remoting.Command{Code: remoting.ConsumerNotOnline})
		return
	}
	data, _ := fastjson.Marshal(body.ConsumerConnections{Connections: []body.Connection{{ClientID: "grpc-1", Address: "10.0.0.1:1", Language: "JAVA"}}, Subscriptions: p.subscriptions})
	request.Reply(&remoting.Command{Body: data})
}

func (proxy) Closed() {}

func TestProxiesThatAreNamedAreAskedForMembers(t *testing.T) {
	address := harness.FreeAddress(t)
	s := startOrders(t, simulator.BrokerConfig{}, "--proxies", address)
	s.popped(s.Direct())
	s.Await("a silent proxy to be a finding", func() bool {
		var diagnosis api.Diagnosis
		s.Nodes[0].Get("/v1/groups/billing/doctor", &diagnosis)
		return len(diagnosis.Findings) == 1 && diagnosis.Findings[0].Kind == api.FindingUnreachableProxy
	})

	proxy{}.listen(t, address)
	s.Await("its member", func() bool {
		members := described(s.Scene, "billing").Members
		return len(members) == 1 && members[0].Proxy == address
	})
	s.AwaitPoll()
	s.Await("the doctor's approval", func() bool { return s.Ctl("group", "doctor", "billing").Code == 0 })
	s.Await("the metric", func() bool { return strings.Contains(scraped(t, s.Scene), `gantry_group_members{group="billing"} 1`) })
}

func TestAPullFromBeforeItsProxyWasKnownIsMovedOnce(t *testing.T) {
	address := harness.FreeAddress(t)
	s := startOrders(t, simulator.BrokerConfig{}, "--proxies", address)
	s.Append(s.q, 2)
	c := s.ConsumerWith(client.Config{Group: "billing", Topic: "orders", Proxied: true}, s.Relayed())
	c.Read(s.q, 2)
	waiting := s.master().Intercept(simulator.Rule{Code: remoting.PullMessage, Action: simulator.Hold, Match: func(c simulator.Call) bool { return c.Group() == "billing" }})
	stop := s.Go(func(ctx context.Context) { _, _ = c.Pull(ctx, s.q, 32, 20*time.Second) })
	defer stop()
	<-waiting.Caught()
	proxy{map[string]body.Subscription{"%RETRY%billing": {Topic: "%RETRY%billing"}}}.listen(t, address)
	s.Await("its member", func() bool { return len(described(s.Scene, "billing").Members) == 1 })
	s.AwaitPoll()

	s.reset("billing", 1)
	s.awaitInSync()
	require.Equal(t, int64(2), c.Position(s.q), "the broker has the reset, and would move it again")
	waiting.Release()
	scene.AwaitValue(t, client.None, func() int64 { return c.Position(s.q) })
	c.Drain(s.q)
	s.awaitGot([]int64{1, 2, 2}, c)
}
