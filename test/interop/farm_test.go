//go:build interop

package interop

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/harness/rocketmq"
)

// farmSettings allow SQL filters, and shorten the waits for delays, retries and check-backs.
var farmSettings = []string{
	"enablePropertyFilter=true",
	"messageDelayLevel=" + strings.Repeat("1s ", 17) + "1s",
	"transactionTimeOut=1000",
	"transactionCheckInterval=1000",
}

// farm is an unmodified RocketMQ cluster: a name server and its brokers.
type farm struct {
	nameServer string
	release    release

	owner    *testing.T
	registry rocketmq.NameServer
	masters  map[string]*realBroker
}

// realBroker is one master or slave. It keeps its address and store across restarts.
type realBroker struct {
	*rocketmq.Broker
	// settings are lines of broker.conf that override the defaults at the next start.
	settings []string

	farm *farm
}

// startFarm starts a name server and one master for each name.
func startFarm(t *testing.T, r release, names ...string) *farm {
	t.Helper()
	return startFarmWith(t, r, nil, names...)
}

// startFarmWith is startFarm with further lines for each master's broker.conf.
func startFarmWith(t *testing.T, r release, settings []string, names ...string) *farm {
	t.Helper()
	f := startNameServer(t, r)
	for _, name := range names {
		f.masters[name] = f.newBroker(name, t.TempDir(), slices.Concat(farmSettings, settings)...)
		f.masters[name].launch(t)
	}
	for _, b := range f.masters {
		b.AwaitRegistered(t)
	}
	return f
}

func startNameServer(t *testing.T, r release) *farm {
	t.Helper()
	return newFarm(t, r, rocketmq.StartNameServer(t, r.serverJVM()))
}

func (r release) serverJVM() rocketmq.JVM {
	jvm := r.jvm()
	if r == v5 {
		jvm.Flags = append(jvm.Flags, rocketmq.QuietLogback)
	}
	return jvm
}

func newFarm(t *testing.T, r release, registry rocketmq.NameServer) *farm {
	t.Helper()
	return &farm{nameServer: registry.Addr, release: r, owner: t, registry: registry, masters: map[string]*realBroker{}}
}

func (f *farm) newBroker(name, home string, settings ...string) *realBroker {
	return &realBroker{Broker: f.registry.NewBroker(name, home), settings: settings, farm: f}
}

// broker returns the present master of a name.
func (f *farm) broker(name string) *realBroker { return f.masters[name] }

func (f *farm) names() []string { return slices.Sorted(maps.Keys(f.masters)) }

// addSlave starts a slave. It copies messages at once, but topics, groups and
// offsets only on a timer: first after 10 s in 4.x, and after 60 s in 5.x.
func (f *farm) addSlave(t *testing.T, name string) *realBroker {
	t.Helper()
	b := f.newBroker(name, f.owner.TempDir(), slices.Clone(f.broker(name).settings)...)
	b.ID = 1
	b.start(t)
	return b
}

// promote restarts a slave as the master, as an operator would. Kill the old master first.
func (b *realBroker) promote(t *testing.T) {
	t.Helper()
	require.False(t, b.farm.broker(b.Name).Running(), "the old master still runs")
	b.kill(t)
	b.ID, b.farm.masters[b.Name] = 0, b
	b.start(t)
}

// createTopic creates a topic on every master, and returns once its route names them all.
func (f *farm) createTopic(t *testing.T, topic string, queues int) {
	t.Helper()
	for _, b := range f.masters {
		succeed(t, b.Addr, topicRequest(topic, queues))
	}
	for _, b := range f.masters {
		f.registry.AwaitRoute(t, topic, b.Addr)
	}
}

// startProxy starts a 5.5.0 proxy that finds the brokers through nameServers: the farm's own, or Gantry's nodes.
// It holds a gRPC receive for 2 s, not 5 to 20 s, since a client that closes waits for its receives.
func (f *farm) startProxy(t *testing.T, nameServers string) rocketmq.Proxy {
	t.Helper()
	jvm := v5.serverJVM()
	jvm.ClassPath = cached("proxy", "lib", "*")
	return rocketmq.StartProxy(t, jvm, nameServers, object{
		"grpcClientConsumerMinLongPollingTimeoutMillis": 2000, "grpcClientConsumerMaxLongPollingTimeoutMillis": 2000,
	})
}

// attach starts three nodes beside the farm, and waits until they have read every master.
func (f *farm) attach(t *testing.T, flags ...string) *harness.Cluster {
	t.Helper()
	c := harness.StartCluster(t, 3, append(f.attachFlags(), flags...)...)
	f.awaitSeen(t, c)
	return c
}

func (f *farm) attachFlags() []string {
	return []string{"--attach", f.nameServer, "--attach-interval", "500ms"}
}

func (f *farm) awaitSeen(t *testing.T, c *harness.Cluster) {
	t.Helper()
	for name := range f.masters {
		await(t, "Gantry has read "+name, func() bool {
			var list api.Brokers
			c.Leader().Get("/v1/brokers", &list)
			return slices.ContainsFunc(list.Brokers, func(b api.Broker) bool { return b.Name == name && !b.LastPoll.IsZero() })
		})
	}
}

// target lets the helpers for a single broker work on this one.
func (b *realBroker) target() *target { return &target{nameServer: b.farm.nameServer, broker: b.Addr} }

// start returns once the name server lists the broker.
func (b *realBroker) start(t *testing.T) {
	t.Helper()
	b.launch(t)
	b.AwaitRegistered(t)
}

// kill is kill -9. It returns once the name server has dropped the broker.
func (b *realBroker) kill(t *testing.T) {
	t.Helper()
	b.Kill()
	await(t, b.Name+" has left the name server", func() bool { return !b.Registered(t) })
}

func (b *realBroker) launch(t *testing.T) {
	t.Helper()
	b.Launch(t, append([]string{brokerSettings}, b.settings...)...)
}
