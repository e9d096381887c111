//go:build interop

package interop

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// brokerSettings shrink the store from gigabytes to what a test needs.
const brokerSettings = `
brokerClusterName=` + clusterName + `
brokerIP1=127.0.0.1
brokerIP2=127.0.0.1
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

// server is a real name server or broker. It lives as long as its owner, whichever subtest starts it.
type server struct {
	*harness.Process // of the latest launch
	owner            *testing.T
	release          release
	home, class      string
	launches         int
}

func newServer(t *testing.T, r release, home, class string) *server {
	t.Helper()
	s := &server{owner: t, release: r, home: home, class: class}
	harness.LogOnFailure(t, s.file(".log"))
	return s
}

func (s *server) file(extension string) string { return filepath.Join(s.home, s.class+extension) }

// launch does not wait. Of two settings with one name, the later counts.
func (s *server) launch(t *testing.T, settings ...string) {
	t.Helper()
	config := s.file(".properties")
	require.NoError(t, os.WriteFile(config, []byte(strings.Join(settings, "\n")), 0o600))
	var args []string
	if s.release == v5 {
		// Otherwise its logging library fills the output with news about itself.
		args = append(args, "-Dlogback.statusListenerClass=org.apache.rocketmq.logging.ch.qos.logback.core.status.NopStatusListener")
	}
	for _, pkg := range []string{"java.nio", "sun.nio.ch", "jdk.internal.ref", "java.lang"} {
		args = append(args, "--add-opens=java.base/"+pkg+"=ALL-UNNAMED")
	}
	cmd, err := s.release.java(s.home, append(args, "org.apache.rocketmq."+s.class, "-c", config)...)
	require.NoError(t, err)
	s.Process = harness.StartProcess(s.owner, cmd, s.file(".log"))
	s.launches++
}

func (s *server) awaitBoot(t *testing.T) {
	t.Helper()
	await(t, s.class+" has started", func() bool {
		require.True(t, s.Running(), "%s exited", s.class)
		return strings.Count(s.Log(), "boot success") == s.launches
	})
}

// freeBrokerAddress reserves a block of ports below the harness's range, since
// a broker also listens two below its port and, in 4.x, one above.
func freeBrokerAddress(t *testing.T) string {
	t.Helper()
	for port := 10911; port < 11900; port += 4 {
		addr := fmt.Sprintf("127.0.0.1:%d", port)
		if claim, err := net.ListenPacket("udp", addr); err == nil {
			t.Cleanup(func() { claim.Close() })
			return addr
		}
	}
	require.FailNow(t, "no free ports for a broker")
	return ""
}

func portOf(addr string) string { return addr[strings.LastIndex(addr, ":")+1:] }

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
