//go:build interop

package interop

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/harness"
)

var balancedRelease = flag.String("haproxy", string(v5),
	"the release whose relaying nodes are put behind HAProxy; the other has plain routes")

const (
	otherBrokerName = "broker-b"
	// queuesPerBroker is what a broker gives a topic that it creates by itself.
	queuesPerBroker = 4
)

// patientBroker sheds no load on a busy machine, and does not give up on a
// transaction after 15 checks, which the farm makes in 15 s. In 5.x it also drops,
// within clientPatience, a direct member whose last heartbeat came after its goodbye.
var patientBroker = []string{
	"brokerFastFailureEnable=false", "osPageCacheBusyTimeOutMills=60000", "transactionCheckMax=1000", "channelExpiredTimeout=65000",
}

// onTheDataPath takes one farm through every scenario, since starting servers costs
// more than the scenarios do. Each can also be run alone.
func onTheDataPath(t *testing.T, r release) { //nolint:thelper // It is the test.
	d := startDeployment(t, r, slices.Index(releases, r))
	together(t, map[string]func(*testing.T){
		"every kind of message arrives":          perLibrary(d.deliversEveryKind),
		"refused codes change nothing":           d.refusesCodes,
		"migration keeps every position":         perLibrary(d.migrates),
		"reset moves a relayed group once":       perLibrary(d.resetsRelayedGroup),
		"reset moves a mixed group once":         perLibrary(d.resetsMixedGroup),
		"recreated topic is read from its start": d.recreatesTopic,
	})
	t.Run("node kills lose no message", d.losesNodes)
	t.Run("broker crash rewinds no relayed group", d.crashesBroker)
	t.Run("promotion skips no new message", d.promotesSlave)
}

// together runs subtests at once and waits for them. They mostly wait on client
// timers, so they do not count against -parallel.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	t.Helper()
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

func perLibrary(test func(*testing.T, *driver)) func(*testing.T) {
	tests := map[string]func(*testing.T){}
	for _, library := range relayLibraries() {
		tests[library.name] = func(t *testing.T) { t.Helper(); test(t, library) }
	}
	return func(t *testing.T) { t.Helper(); together(t, tests) }
}

// deployment is two broker names with three managing nodes on their data path.
type deployment struct {
	*farm
	cluster *harness.Cluster
	// gantry is the name server setting of an application that has opted in.
	gantry   string
	balanced bool
}

// startDeployment gives each node a host of its own in 127.0.network.0/24, and the ports of deploy/haproxy.cfg.
func startDeployment(t *testing.T, r release, network int) *deployment {
	t.Helper()
	f := startFarmWith(t, r, patientBroker, brokerName, otherBrokerName)
	d := &deployment{farm: f, balanced: string(r) == *balancedRelease}
	host := func(n int) string { return fmt.Sprintf("127.0.%d.%d", network+1, n) }
	flags := []string{"--attach", f.nameServer, "--manage", "--relay-ports", "9900-9915"}
	if !*defaultTimers {
		flags = append(flags, "--election-timeout", "1s") // The JVMs can starve a node for longer than the default.
	}
	if d.balanced {
		d.gantry = host(10) + ":9976"
		flags = append(flags, "--balancer", d.gantry)
	}
	d.cluster = harness.NewCluster(t, 3, flags...)
	hosts := []string{"GANTRY_BALANCER=" + host(10)}
	for i, n := range d.cluster.Nodes {
		n.Addr, n.HTTPAddr = host(11+i)+":9876", host(11+i)+":9878"
		hosts = append(hosts, fmt.Sprintf("GANTRY_N%d=%s", i+1, host(11+i)))
	}
	d.cluster.Start()
	f.awaitSeen(t, d.cluster)
	if d.balanced {
		startHAProxy(t, hosts, d.gantry)
	} else {
		d.gantry = d.cluster.NameServers()
	}
	d.awaitRelays(t)
	return d
}

func startHAProxy(t *testing.T, environment []string, addr string) {
	t.Helper()
	log := filepath.Join(t.TempDir(), "haproxy.log")
	harness.LogOnFailure(t, log)
	cmd := exec.Command("haproxy", "-db", "-f", "../../deploy/haproxy.cfg")
	cmd.Env = append(os.Environ(), environment...)
	process := harness.StartProcess(t, cmd, log)
	await(t, "HAProxy listens", func() bool {
		require.True(t, process.Running(), "HAProxy exited")
		conn, err := remoting.Dial(t.Context(), addr, remoting.Options{})
		if err == nil {
			conn.Close()
		}
		return err == nil
	})
}

// awaitRelays waits until every node gives the full route to both broker names.
func (d *deployment) awaitRelays(t *testing.T) {
	t.Helper()
	want := len(d.cluster.Nodes)
	if d.balanced {
		want = 1
	}
	for _, n := range d.cluster.Nodes {
		for _, name := range d.names() {
			await(t, n.ID+" routes to "+name, func() bool {
				var route body.Route // A broker has a topic of its own name.
				reply := callOnce(t, n.Addr, request(remoting.GetRoute, "topic", name))
				return fastjson.Unmarshal(reply.Body, &route) == nil && len(route.Brokers) == 1 && len(route.Brokers[0].Addresses) == want
			})
		}
	}
}

func relayAddresses(t *testing.T, n *harness.Node, broker string) map[int64]string {
	t.Helper()
	var info body.ClusterInfo
	require.NoError(t, fastjson.Unmarshal(succeed(t, n.Addr, request(remoting.GetClusterInfo)).Body, &info))
	return info.Brokers[broker].Addresses
}

// relayFor returns the address that clients take for a broker name's master.
func (d *deployment) relayFor(t *testing.T, broker string) string {
	t.Helper()
	return relayAddresses(t, d.cluster.Leader(), broker)[0]
}

// feed is a topic, with the brokers that hold it.
type feed struct {
	topic   string
	brokers []string
	d       *deployment
}

// newFeed creates a topic on the brokers themselves, by default on both, and waits for its routes.
func (d *deployment) newFeed(t *testing.T, topic string, brokers ...string) feed {
	t.Helper()
	if brokers == nil {
		brokers = d.names()
	}
	d.create(t, topic, queuesPerBroker, brokers)
	return feed{topic, brokers, d}
}

func (d *deployment) create(t *testing.T, topic string, queues int, brokers []string) {
	t.Helper()
	for _, name := range brokers {
		succeed(t, d.broker(name).Addr, topicRequest(topic, queues))
	}
	d.awaitRoute(t, topic, brokers...)
}

func (d *deployment) awaitRoute(t *testing.T, topic string, brokers ...string) {
	t.Helper()
	for _, addr := range append(strings.Split(d.cluster.NameServers(), ";"), d.nameServer) {
		await(t, addr+" has a route for "+topic, func() bool {
			reply := callOnce(t, addr, request(remoting.GetRoute, "topic", topic))
			return reply.Code == remoting.Success &&
				!slices.ContainsFunc(brokers, func(name string) bool { return !strings.Contains(string(reply.Body), name) })
		})
	}
}

func (f feed) queues() (names []string) {
	for _, broker := range f.brokers {
		for id := range queuesPerBroker {
			names = append(names, fmt.Sprintf("%s/%d", broker, id))
		}
	}
	return names
}

// placeOf deals numbers to the queues in turn.
func (f feed) placeOf(n int) (broker string, send *remoting.Command) {
	send = sendRequest(f.topic, n%queuesPerBroker)
	send.Body = []byte(strconv.Itoa(n))
	return f.brokers[n/queuesPerBroker%len(f.brokers)], send
}

// put sends the numbers from first up to end straight to the brokers, and returns them.
func (f feed) put(t *testing.T, first, end int) []int {
	t.Helper()
	for n := first; n < end; n++ {
		broker, send := f.placeOf(n)
		succeed(t, f.d.broker(broker).Addr, send)
	}
	return span(first, end)
}

// consume starts a member of a group that is named after the topic.
func (f feed) consume(t *testing.T, library *driver, nameServer, group string, settings ...string) *application {
	t.Helper()
	return startConsumer(t, library, nameServer, f.topic, f.topic+"-"+group, settings...)
}

// onBrokers adds up a group's offsets in the masters' own tables.
func (f feed) onBrokers(t *testing.T, group string) (sum int) {
	t.Helper()
	for _, name := range f.brokers {
		for _, offset := range f.d.broker(name).target().offsets(t, group, f.topic) {
			sum += int(offset)
		}
	}
	return sum
}

// inGantry adds up a group's replicated offsets.
func (f feed) inGantry(group string) (sum int) {
	for _, o := range f.d.describe(group).Offsets {
		if o.Topic == f.topic {
			sum += int(o.Offset)
		}
	}
	return sum
}

// awaitCommitted has a group's members commit, ahead of their timers, until the brokers hold total.
func (f feed) awaitCommitted(t *testing.T, total int, members ...*application) {
	t.Helper()
	await(t, fmt.Sprintf("%s has committed %d messages", members[0].group, total), func() bool {
		for _, a := range members {
			a.must(t, "commit")
		}
		return f.onBrokers(t, members[0].group) == total
	})
}

func (d *deployment) describe(group string) (g api.Group) {
	d.cluster.Leader().Get("/v1/groups/"+group, &g)
	return g
}

func (f feed) awaitOwner(t *testing.T, group, owner string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		owners := f.d.describe(group).Owners
		for _, name := range f.brokers {
			assert.Contains(c, owners, api.Ownership{Broker: name, Owner: owner}, group)
		}
	})
}

// awaitListed waits until each broker, and Gantry in its place, lists exactly these members, once each.
func (f feed) awaitListed(t *testing.T, members ...*application) {
	t.Helper()
	for _, name := range f.brokers {
		for _, addr := range []string{f.d.broker(name).Addr, f.d.relayFor(t, name)} {
			await(t, addr+" lists each member of "+members[0].group+" once", func() bool {
				ids := (&target{broker: addr}).members(t, members[0].group)
				return len(ids) == len(members) &&
					!slices.ContainsFunc(members, func(a *application) bool { return a.idAmong(ids) == "" })
			})
		}
	}
}

// clamps returns those that a query of the history selects, newest first.
func (d *deployment) clamps(query string) []api.Record {
	var history api.History
	d.cluster.Leader().Get("/v1/history?"+query, &history)
	return slices.DeleteFunc(history.Records, func(r api.Record) bool { return r.Kind != "clamp" })
}
