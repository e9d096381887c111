//go:build interop

package interop

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
)

// brokerSettings shrink the store from gigabytes to what a test needs.
const brokerSettings = `
mappedFileSizeCommitLog=16777216
mappedFileSizeConsumeQueue=200000
mappedFileSizeTimerLog=1048576
maxHashSlotNum=1000
maxIndexNum=4000
enableCompaction=false
`

// startRocketMQ starts a real name server and broker with default behaviour.
func startRocketMQ(t *testing.T, r release) *target {
	t.Helper()
	return startRocketMQIn(t, r, t.TempDir())
}

// startRocketMQIn starts real servers whose store, under home, the test can prepare and inspect.
func startRocketMQIn(t *testing.T, r release, home string) *target {
	t.Helper()
	b := startNameServer(t, r).newBroker(brokerName, home)
	b.start(t)
	return b.target()
}

// send adds the given numbers of messages to the queues of a real broker.
func (g *target) send(t *testing.T, topic string, counts ...int) {
	t.Helper()
	for queue, count := range counts {
		g.append(t, topic, queue, count)
	}
}

func (g *target) append(t *testing.T, topic string, queue, count int) {
	t.Helper()
	conn := dial(t, g.broker, nil)
	defer conn.Close()
	want := g.end(t, topic, queue) + int64(count)
	for range count {
		require.Equal(t, remoting.Success, call(t, conn, sendRequest(topic, queue)).Code)
	}
	await(t, "the messages are in their queue", func() bool { return g.end(t, topic, queue) == want })
}

// end returns the offset that a queue's next message will get.
func (g *target) end(t *testing.T, topic string, queue int) int64 {
	t.Helper()
	return number(succeed(t, g.broker, request(remoting.GetMaxOffset, "topic", topic, "queueId", queue)), "offset")
}
