//go:build bench

package bench

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/internal/files/brokerfile"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/harness/rocketmq"
)

// jarsVariable names the directory in which ./run left RocketMQ's jars.
const jarsVariable = "GANTRY_BENCH_JARS"

const brokerName = "broker-a"

// realBroker is a master with default settings and logs, and its name server.
type realBroker struct {
	*rocketmq.Broker
	nameServer rocketmq.NameServer
	b          *testing.B
}

func startBroker(b *testing.B) realBroker {
	b.Helper()
	require.NotEmpty(b, os.Getenv(jarsVariable), "start the benchmarks with test/bench/run")
	require.NoError(b, harness.CheckIsolation(), "start the benchmarks with test/bench/run")
	nameServer := rocketmq.StartNameServer(b, rocketmq.JVM{
		ClassPath: filepath.Join(os.Getenv(jarsVariable), "*"),
		// The collector of RocketMQ's own start scripts, with 2 GiB in place of their 4 to 8.
		Flags: []string{
			"-Xms2g", "-Xmx2g", "-XX:+UseG1GC", "-XX:G1HeapRegionSize=16m", "-XX:G1ReservePercent=25",
			"-XX:InitiatingHeapOccupancyPercent=30", "-XX:SoftRefLRUPolicyMSPerMB=0", "-XX:-UsePerfData", rocketmq.QuietLogback,
		},
	})
	broker := nameServer.NewBroker(brokerName, b.TempDir())
	broker.Launch(b)
	broker.AwaitRegistered(b)
	return realBroker{Broker: broker, nameServer: nameServer, b: b}
}

// restartWith replaces the broker's tables, and returns how long it took to start with them.
func (r realBroker) restartWith(tables brokerfile.Tables) time.Duration {
	r.b.Helper()
	r.Kill()
	config := filepath.Join(r.Store(), "config")
	require.NoError(r.b, os.MkdirAll(config, 0o700))
	writeBrokerFiles(r.b, config, tables)
	start := time.Now()
	r.Launch(r.b)
	r.AwaitRegistered(r.b)
	return time.Since(start)
}

func (r realBroker) createTopic(topic string, queues int) {
	r.b.Helper()
	r.succeed(harness.Request(remoting.UpdateTopic, "topic", topic, "defaultTopic", "TBW102", "readQueueNums", queues,
		"writeQueueNums", queues, "perm", 6, "topicFilterType", "SINGLE_TAG", "topicSysFlag", 0, "order", false))
	r.nameServer.AwaitRoute(r.b, topic, r.Addr)
}

func (r realBroker) createGroup(group string) {
	r.b.Helper()
	r.succeed(&remoting.Command{Code: remoting.UpdateGroup, Body: marshal(r.b, map[string]string{"groupName": group})})
}

func (r realBroker) succeed(request *remoting.Command) {
	r.b.Helper()
	client := harness.Dial(r.b, r.Addr)
	defer client.Conn.Close()
	client.Succeed(request)
}

func marshal(b *testing.B, value any) []byte {
	b.Helper()
	data, err := fastjson.Marshal(value)
	require.NoError(b, err)
	return data
}

// warm shares the warm-up among kinds of load. They alternate, so that the JIT compiles for the mix.
func warm(loads ...func(time.Duration)) {
	const passes = 5
	for range passes {
		for _, run := range loads {
			run(*warmUp / time.Duration(passes*len(loads)))
		}
	}
}
