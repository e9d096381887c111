//go:build interop

package interop

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness/rocketmq"
)

// grpcKind is a kind of gRPC consumer, behind one of the proxies.
type grpcKind struct {
	feed
	proxy        rocketmq.Proxy
	simple, fifo bool
}

// proxyScenarios starts a proxy for the real name server, and one for Gantry. Gantry is told of neither.
func (d *deployment) proxyScenarios(t *testing.T) map[string]func(*testing.T) {
	t.Helper()
	direct, relayed := d.startProxy(t, d.nameServer), d.startProxy(t, d.gantry)
	tests := map[string]func(*testing.T){
		"remoting behind a proxy":         func(t *testing.T) { t.Helper(); d.resetsBehindAProxy(t, "behind", direct) },
		"remoting behind a relayed proxy": func(t *testing.T) { t.Helper(); d.resetsBehindAProxy(t, "behind-relayed", relayed) },
		"lite":                            func(t *testing.T) { t.Helper(); d.recognisesLiteTopics(t, relayed) },
	}
	for name, k := range map[string]grpcKind{
		"push": {proxy: relayed}, "simple": {proxy: direct, simple: true},
		"push-fifo": {proxy: direct, fifo: true}, "simple-fifo": {proxy: relayed, simple: true, fifo: true},
	} {
		for what, test := range map[string]func(grpcKind, *testing.T){"moves": grpcKind.isMoved, "handover": grpcKind.isHandedOver, "failure": grpcKind.getsPastAFailure} {
			tests[name+"-"+what] = func(t *testing.T) {
				t.Helper()
				k := k
				k.feed = d.newFeed(t, name+"-"+what, brokerName)
				test(k, t)
			}
		}
	}
	return tests
}

func (k grpcKind) start(t *testing.T, group string, settings ...string) *application {
	t.Helper()
	if k.simple {
		settings = append(settings, "simple=true")
	}
	return k.consume(t, grpcDriver, k.proxy.Endpoint, group, settings...)
}

func (k grpcKind) create(t *testing.T, group string, retries int) {
	t.Helper()
	k.d.createPopGroup(t, popGroup{name: k.topic + "-" + group, fifo: k.fifo, retries: retries})
}

// awaitGot waits until a consumer has got exactly these runs of numbers.
func awaitGot(t *testing.T, a *application, runs ...[]int) {
	t.Helper()
	awaitEqual(t, "what "+a.group+" has consumed", asJSON(slices.Sorted(slices.Values(slices.Concat(runs...)))), func() string { return asJSON(received(t, a)) })
}

func (d *deployment) awaitNoLag(t *testing.T, group string) {
	t.Helper()
	awaitEqual(t, "the lag of "+group, "0", func() string { return asJSON(d.describe(group).Lag) })
}

func (k grpcKind) isMoved(t *testing.T) {
	t.Helper()
	d := k.d
	k.create(t, "g", 3)
	a := k.start(t, "g")
	startProducer(t, grpcDriver, k.proxy.Endpoint, k.topic).send(t, map[bool]string{false: "normal", true: "ordered"}[k.fifo], 0, 8)
	awaitGot(t, a, span(0, 8))
	d.awaitNoLag(t, a.group)
	eventually(t, func(c *assert.CollectT) {
		g := d.describe(a.group)
		assert.Equal(c, []api.Ownership{{Broker: brokerName, Owner: "pop"}}, g.Owners)
		assert.True(c, len(g.Members) == 1 && g.Members[0].Proxy != "", g.Members)
	})
	require.Contains(t, d.gantryctl(t, "group status "+a.group).OK(), "proxy 127.0.0.1:")
	d.gantryctl(t, "group doctor "+a.group).OK()

	reset := d.change(t, "offset reset %s --to-earliest", a.group)
	require.Contains(t, strings.Join(reset.Warnings, ""), "pops")
	awaitGot(t, a, span(0, 8), span(0, 8))
	d.awaitNoLag(t, a.group)
	awaitEqual(t, "its pause", "null", func() string { return asJSON(d.describe(a.group).Pause) })

	d.change(t, "group pause %s", a.group)
	d.awaitPolls(t, 1)
	later := k.put(t, 8, 16)
	skip := d.change(t, "offset reset %s --to-latest", a.group)
	require.EqualValues(t, len(later), skip.Totals.Skipped)
	d.change(t, "undo %d", skip.ID)
	d.change(t, "offset clone %s %s-copy", a.group, k.topic)
	d.change(t, "group resume %s", a.group)
	awaitGot(t, a, span(0, 8), span(0, 8), later)
	awaitGot(t, k.start(t, "copy"), later)

	a.stop(t)
	k.put(t, 16, 20)
	eventually(t, func(c *assert.CollectT) {
		assert.Contains(c, d.gantryctl(t, "group doctor "+a.group).Stdout, "[no-members] no consumer is online, and the lag is 4")
	})
}

func (k grpcKind) isHandedOver(t *testing.T) {
	t.Helper()
	k.create(t, "blue", 3)
	k.handsOverAndBack(t, func(group string) *application { return k.start(t, group) })
}

// getsPastAFailure skips what blocks a FIFO group. Any other hands its retry over, and is given its dead letter again.
func (k grpcKind) getsPastAFailure(t *testing.T) {
	t.Helper()
	d := k.d
	if k.fifo {
		k.create(t, "g", 1000)
		a := k.start(t, "g", "stuck="+strconv.Itoa(poison))
		awaitReceived(t, k.put(t, 0, poison), a)
		k.put(t, poison, poison+1) // By itself, since it holds back the rest of its batch.
		eventually(t, func(c *assert.CollectT) {
			assert.Contains(c, d.gantryctl(t, "group doctor --blocked-after 5s "+a.group).Stdout, fmt.Sprintf("stuck on message %d", poisonOffset))
		})
		d.change(t, "group skip %s --topic %s --queue %d --offset %d", a.group, k.topic, poisonQueue, poisonOffset)
		awaitReceived(t, k.put(t, 12, 16), a)
		require.Contains(t, d.gantryctl(t, "dlq redrive --yes "+a.group).Stderr, "is FIFO")
		return
	}
	k.create(t, "blue", 1)
	blue := k.start(t, "blue", "hang="+strconv.Itoa(poison))
	awaitReceived(t, k.put(t, 0, poison), blue)
	awaitReceived(t, k.put(t, poison, poison+1), blue)
	d.awaitNoLag(t, blue.group)
	d.change(t, "group handover %s %s-green", blue.group, k.topic)
	blue.stop(t)
	green := k.start(t, "green", "fail="+strconv.Itoa(poison))
	eventually(t, func(c *assert.CollectT) { assert.Equal(c, "1", asJSON(d.describe(green.group).DeadLetters)) })
	attempts := len(slices.DeleteFunc(received(t, green), func(n int) bool { return n != poison }))
	require.Positive(t, attempts, "the message in flight was not forwarded")

	green.must(t, "mend")
	d.redrivesPoison(t, green.group, k.topic)
	await(t, "the dead letter is consumed", func() bool {
		return slices.ContainsFunc(green.receipts(t), func(r receipt) bool { return r.number == poison && r.retries == 0 })
	})
	d.awaitNoLag(t, green.group)
	require.Equal(t, api.SkippedTopic{Broker: brokerName, Topic: "%RETRY%" + green.group + "_" + k.topic, Reason: "retry-topic", Explanation: "it is the group's own retry topic"},
		d.change(t, "offset reset %s --to-latest", green.group).Skipped[0])
}

// resetsBehindAProxy has a consumer that no broker lists, and whose commits would overwrite a plain write.
func (d *deployment) resetsBehindAProxy(t *testing.T, topic string, proxy rocketmq.Proxy) {
	t.Helper()
	f := d.newFeed(t, topic, brokerName)
	d.createPopGroup(t, popGroup{name: topic + "-blue", retries: 1})
	a := f.consume(t, java5, proxy.Addr, "blue")
	awaitReceived(t, f.put(t, 0, 8), a)
	f.awaitCommitted(t, 8, a)
	require.Empty(t, d.broker(brokerName).target().members(t, a.group))
	awaitEqual(t, "its members", 1, func() int { return len(d.describe(a.group).Members) })
	d.change(t, "offset reset %s --to-offset 1", a.group)
	awaitGot(t, a, span(0, 8), span(4, 8))

	d.change(t, "group handover %s %s-green", a.group, topic)
	later := f.put(t, 8, 12)
	green := f.consume(t, java5, proxy.Addr, "green")
	awaitGot(t, green, later)
	d.change(t, "group handover %s %s-next", green.group, topic)
	require.Equal(t, 12, f.inGantry(topic+"-next"), "a client's first commit comes 10 s after its start")
}

func (d *deployment) recognisesLiteTopics(t *testing.T, proxy rocketmq.Proxy) {
	t.Helper()
	d.createTypedTopic(t, "lite", queuesPerBroker, "LITE")
	d.awaitRoute(t, "lite", brokerName)
	d.createPopGroup(t, popGroup{name: "lite-g", retries: 1, liteTopic: "lite"})
	d.awaitPolls(t, 1)
	a := startConsumer(t, grpcDriver, proxy.Endpoint, "lite", "lite-g", "lite=l0,l2")
	startProducer(t, grpcDriver, proxy.Endpoint, "lite").send(t, "lite", 0, 4)
	awaitGot(t, a, []int{0, 2})
	await(t, "the broker has a lite offset", func() bool {
		return strings.Contains(string(succeed(t, d.broker(brokerName).Addr, request(remoting.GetAllConsumerOffset)).Body), "%LMQ%$lite$l0@lite-g")
	})
	d.awaitPolls(t, 1)
	g := d.describe(a.group)
	require.Equal(t, []any{"lite", 1, 0}, []any{g.LiteTopic, len(g.Members), len(g.Offsets)})
	require.Contains(t, d.gantryctl(t, "offset reset lite-g --to-latest --yes").Stderr, "reads the lite topics of lite")
	require.Contains(t, d.gantryctl(t, "group doctor lite-g").Stdout, "[cannot-tell]")
}
