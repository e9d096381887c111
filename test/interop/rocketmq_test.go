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
brokerName=` + brokerName + `
brokerId=0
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
	g := &target{nameServer: harness.FreeAddress(t), broker: freeBrokerAddress(t)}
	awaitBoot := func(p *harness.Process) {
		await(t, "the server has started", func() bool { return strings.Contains(p.Log(), "boot success") })
	}
	awaitBoot(startServer(t, r, home, "namesrv.NamesrvStartup", "listenPort="+portOf(g.nameServer)))
	awaitBoot(startServer(t, r, home, "broker.BrokerStartup", brokerSettings+strings.Join([]string{
		"listenPort=" + portOf(g.broker), "haListenPort=" + portOf(harness.FreeAddress(t)),
		"namesrvAddr=" + g.nameServer, "storePathRootDir=" + filepath.Join(home, "store"),
	}, "\n")))
	await(t, "the broker has registered", func() bool {
		return strings.Contains(string(callOnce(t, g.nameServer, request(remoting.GetClusterInfo)).Body), g.broker)
	})
	return g
}

func startServer(t *testing.T, r release, home, class, settings string) *harness.Process {
	t.Helper()
	config, log := filepath.Join(home, class+".properties"), filepath.Join(home, class+".log")
	require.NoError(t, os.WriteFile(config, []byte(settings), 0o600))
	var args []string
	if r == v5 {
		// Otherwise its logging library fills the output with news about itself.
		args = append(args, "-Dlogback.statusListenerClass=org.apache.rocketmq.logging.ch.qos.logback.core.status.NopStatusListener")
	}
	for _, pkg := range []string{"java.nio", "sun.nio.ch", "jdk.internal.ref", "java.lang"} {
		args = append(args, "--add-opens=java.base/"+pkg+"=ALL-UNNAMED")
	}
	cmd, err := r.java(home, append(args, "org.apache.rocketmq."+class, "-c", config)...)
	require.NoError(t, err)
	harness.LogOnFailure(t, log)
	return harness.StartProcess(t, cmd, log)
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

// send fills the queues of a real broker with the given numbers of messages.
func (g *target) send(t *testing.T, topic string, counts ...int) {
	t.Helper()
	conn := dial(t, g.broker, nil)
	for queue, count := range counts {
		for range count {
			require.Equal(t, remoting.Success, call(t, conn, sendRequest(topic, queue)).Code)
		}
		await(t, "the messages are in their queue", func() bool {
			return number(call(t, conn, request(remoting.GetMaxOffset, "topic", topic, "queueId", queue)), "offset") == int64(count)
		})
	}
}
