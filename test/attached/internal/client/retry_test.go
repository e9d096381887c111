package client_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/simulator"
)

// start stores the messages 0 to 2, and returns a config that fails the first attempt at 1.
func start(t *testing.T) (*simulator.Replica, client.Config, client.Path) {
	t.Helper()
	c := simulator.Start(t, simulator.Config{Brokers: []simulator.BrokerConfig{{Name: "broker-a", RetryDelay: 50 * time.Millisecond}}})
	c.CreateTopic("orders", 2)
	master := c.Broker("broker-a").Master()
	master.Send("orders", 1, "0", "1", "2")
	return master, client.Config{
		ID: "c", Group: "billing", Topic: "orders", Fail: func(number int64, attempt int32) bool { return number == 1 && attempt == 0 },
	}, client.Path{NameServers: []string{c.NameServerList()}}
}

func at(topic string, queue int32, offset, number int64) client.Message {
	return client.Message{Queue: client.Queue{BrokerName: "broker-a", Topic: topic, QueueID: queue}, Offset: offset, Number: number}
}

func TestAConsumerGetsWhatItSentBack(t *testing.T) {
	master, cfg, path := start(t)
	cfg.Retries = true
	c := client.NewConsumer(cfg, path)
	ended := make(chan struct{})
	go func() { c.Run(t.Context()); close(ended) }()
	t.Cleanup(func() { <-ended; c.Close() })
	require.Eventually(t, func() bool { return master.Offset("billing", "%RETRY%billing", 0) == 1 }, harness.Patience, time.Millisecond)
	require.ElementsMatch(t, []client.Message{at("orders", 1, 0, 0), at("orders", 1, 2, 2), at("%RETRY%billing", 0, 0, 1)}, c.Got())
}

func TestAConsumerStopsAtAMessageThatItCannotSendBack(t *testing.T) {
	master, cfg, path := start(t)
	readOnly := fsm.NewTopicConfig("%RETRY%billing", 1)
	readOnly.Perm = 4
	master.PutTopic(readOnly)
	c, first := client.NewConsumer(cfg, path), at("orders", 1, 0, 0)
	defer c.Close()
	_, err := c.Pull(t.Context(), first.Queue, 32, 0)
	require.Error(t, err)
	require.NoError(t, c.Commit(t.Context(), first.Queue))
	require.Equal(t, []client.Message{first}, c.Got())
	require.EqualValues(t, 1, master.Offset("billing", "orders", 1))
	require.EqualValues(t, 1, c.Position(first.Queue))
}

func TestAPopperGetsAgainOnlyWhatItFailed(t *testing.T) {
	master, cfg, path := start(t)
	p := client.NewPopper(cfg, path)
	ended := make(chan struct{})
	go func() { p.Run(t.Context()); close(ended) }()
	t.Cleanup(func() { <-ended; p.Close() })
	require.Eventually(t, func() bool { return len(p.Got()) >= 3 }, harness.Patience, time.Millisecond)
	require.Never(t, func() bool { return len(p.Got()) > 3 }, 1200*time.Millisecond, 50*time.Millisecond)
	require.Equal(t, []client.Message{at("orders", 1, 0, 0), at("orders", 1, 2, 2), at("%RETRY%billing_orders", 0, 0, 1)}, p.Got())
	require.Empty(t, master.Consumers("billing"))
}
