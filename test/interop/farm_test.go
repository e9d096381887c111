//go:build interop

package interop

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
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

	owner   *testing.T
	masters map[string]*realBroker
}

// realBroker is one master or slave. It keeps its address and store across restarts.
type realBroker struct {
	*server
	name, addr string
	// settings are lines of broker.conf that override the defaults at the next start.
	settings []string

	farm   *farm
	id     int
	haPort string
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
		b.awaitRegistered(t)
	}
	return f
}

// startNameServer waits for it, since a broker that misses it tries again only after 10 s.
func startNameServer(t *testing.T, r release) *farm {
	t.Helper()
	f := &farm{nameServer: harness.FreeAddress(t), release: r, owner: t, masters: map[string]*realBroker{}}
	s := newServer(t, r, t.TempDir(), "namesrv.NamesrvStartup")
	s.launch(t, "listenPort="+portOf(f.nameServer))
	s.awaitBoot(t)
	return f
}

func (f *farm) newBroker(name, home string, settings ...string) *realBroker {
	return &realBroker{
		server: newServer(f.owner, f.release, home, "broker.BrokerStartup"),
		name:   name, addr: freeBrokerAddress(f.owner), settings: settings,
		farm: f, haPort: portOf(harness.FreeAddress(f.owner)),
	}
}

// broker returns the present master of a name.
func (f *farm) broker(name string) *realBroker { return f.masters[name] }

func (f *farm) names() []string { return slices.Sorted(maps.Keys(f.masters)) }

// addSlave starts a slave. It copies messages at once, but topics, groups and
// offsets only on a timer: first after 10 s in 4.x, and after 60 s in 5.x.
func (f *farm) addSlave(t *testing.T, name string) *realBroker {
	t.Helper()
	b := f.newBroker(name, f.owner.TempDir(), slices.Clone(f.broker(name).settings)...)
	b.id = 1
	b.start(t)
	return b
}

// promote restarts a slave as the master, as an operator would. Kill the old master first.
func (b *realBroker) promote(t *testing.T) {
	t.Helper()
	require.False(t, b.farm.broker(b.name).Running(), "the old master still runs")
	b.kill(t)
	b.id, b.farm.masters[b.name] = 0, b
	b.start(t)
}

// createTopic creates a topic on every master, and returns once its route names them all.
func (f *farm) createTopic(t *testing.T, topic string, queues int) {
	t.Helper()
	for _, b := range f.masters {
		succeed(t, b.addr, topicRequest(topic, queues))
	}
	for _, b := range f.masters {
		await(t, topic+" has a route to "+b.name, func() bool {
			return strings.Contains(string(callOnce(t, f.nameServer, request(remoting.GetRoute, "topic", topic)).Body), b.addr)
		})
	}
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
			return slices.ContainsFunc(list.Brokers, func(b api.Broker) bool { return b.Name == name && !b.LastLook.IsZero() })
		})
	}
}

// target lets the helpers for a single broker work on this one.
func (b *realBroker) target() *target { return &target{nameServer: b.farm.nameServer, broker: b.addr} }

// store is the broker's storePathRootDir.
func (b *realBroker) store() string { return filepath.Join(b.home, "store") }

// start returns once the name server lists the broker.
func (b *realBroker) start(t *testing.T) {
	t.Helper()
	b.launch(t)
	b.awaitRegistered(t)
}

// kill is kill -9. It returns once the name server has dropped the broker.
func (b *realBroker) kill(t *testing.T) {
	t.Helper()
	b.Kill()
	await(t, b.name+" has left the name server", func() bool { return !b.registered(t) })
}

func (b *realBroker) launch(t *testing.T) {
	t.Helper()
	role := "ASYNC_MASTER"
	if b.id != 0 {
		role = "SLAVE"
	}
	b.server.launch(t, append([]string{
		brokerSettings, "brokerName=" + b.name, "brokerId=" + strconv.Itoa(b.id), "brokerRole=" + role,
		"listenPort=" + portOf(b.addr), "haListenPort=" + b.haPort,
		"namesrvAddr=" + b.farm.nameServer, "storePathRootDir=" + b.store(),
	}, b.settings...)...)
}

func (b *realBroker) awaitRegistered(t *testing.T) {
	t.Helper()
	b.awaitBoot(t)
	await(t, b.name+" has registered", func() bool { return b.registered(t) })
}

func (b *realBroker) registered(t *testing.T) bool {
	t.Helper()
	return strings.Contains(string(callOnce(t, b.farm.nameServer, request(remoting.GetClusterInfo)).Body), b.addr)
}
