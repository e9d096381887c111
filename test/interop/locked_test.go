//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/harness/rocketmq"
)

// TestLockedDownBrokers follows docs/tls.md, and on 5.5.0 the policies in docs/security.md.
func TestLockedDownBrokers(t *testing.T) {
	tests := map[string]func(*testing.T){}
	for _, r := range releases {
		tests[string(r)] = func(t *testing.T) {
			t.Helper()
			s := startLockedSite(t, r)
			t.Run("no signature reaches a consumer", s.keepsSignatures)
			t.Run("changes reach the broker", s.deliversChanges)
			rest := map[string]func(*testing.T){"a TLS failure names its cause": s.explainsTLS}
			if r == v5 {
				t.Run("a watcher needs less", s.watchesWithLess)
				rest["groups"], rest["a proxy is asked"] = s.servesGroups, s.asksAProxy
			}
			together(t, rest)
			require.Empty(t, denials(s.node))
		}
	}
	together(t, tests)
}

// denials returns what the broker's ACL has refused a node, but for the two requests that are never signed.
func denials(n *harness.Node) []string {
	unsigned := regexp.MustCompile(`request=30[79] `)
	return slices.DeleteFunc(regexp.MustCompile(`a server denied a request.*`).FindAllString(n.Log(), -1), unsigned.MatchString)
}

func (s lockedSite) run(t *testing.T, format string, args ...any) harness.Output {
	t.Helper()
	return s.ctl(t, strings.Fields(fmt.Sprintf(format, args...))...)
}

// watch starts a node without --manage.
func (s lockedSite) watch(t *testing.T, user string, flags ...string) *harness.Node {
	t.Helper()
	account := writeAt(t, filepath.Join(t.TempDir(), "broker.yml"), "accessKey: "+user+"\nsecretKey: broker-secret\n")
	return harness.StartCluster(t, 1, slices.Concat(s.attachFlags(), []string{"--broker-credentials", account, "--log-level", "debug"}, flags)...).Nodes[0]
}

// awaitBrokerList waits until the JSON of broker list, or its error, matches a pattern.
func awaitBrokerList(t *testing.T, n *harness.Node, pattern string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		output := n.Ctl("broker", "list", "-o", "json")
		assert.Regexp(c, pattern, output.Stdout+output.Stderr)
	})
}

const polled = `"lastLook"`

func (s lockedSite) explainsTLS(t *testing.T) { //nolint:thelper // It is the test.
	other := harness.NewAuthority(t, "another CA")
	stranger := other.Issue(t, harness.Named("stranger"))
	certificate := []string{"--broker-cert", s.client.File, "--broker-key", s.client.KeyFile}
	for _, c := range []struct {
		want  string
		flags []string
	}{
		{"tls.server.mode=enforcing does that unless Gantry has --broker-tls", nil},
		{"no trusted CA has signed .*CN=mq.test.* --broker-ca", append(s.tlsFlags(), "--broker-ca", other.File)},
		{`another name: ..mq.test.., and not 127.0.0.1; add that name to --broker-tls-names`, append(certificate, "--broker-ca", s.ca.File)},
		{"asks for a client certificate", []string{"--broker-tls", "unverified"}},
		{"may not accept --broker-cert", append(s.tlsFlags(), "--broker-cert", stranger.File, "--broker-key", stranger.KeyFile)},
		{polled, append(certificate, "--broker-tls", "verify-ca", "--broker-ca", s.ca.File)},
	} {
		n := s.watch(t, "gantry-itself", c.flags...)
		awaitBrokerList(t, n, c.want)
		n.Kill()
	}
}

// TestAServerInTLSTestModeIsReachedOnlyUnverified has the certificate that RocketMQ makes up by default.
func TestAServerInTLSTestModeIsReachedOnlyUnverified(t *testing.T) {
	t.Parallel()
	jvm := v4.serverJVM()
	jvm.Flags = append(jvm.Flags, "-Dtls.server.mode=enforcing")
	names := rocketmq.StartNameServer(t, jvm).Addr
	awaitBrokerList(t, harness.StartCluster(t, 1, "--attach", names, "--broker-tls", "verify-name").Nodes[0], "tls.test.mode.enable=true pass --broker-tls unverified")
	n := harness.StartCluster(t, 1, "--attach", names, "--broker-tls", "unverified").Nodes[0]
	await(t, "the name server's own answer arrives", func() bool {
		return strings.Contains(callOnce(t, n.Addr, request(remoting.GetRoute, "topic", "absent")).Remark, "rocketmq.apache.org")
	})
}

// put sends numbers straight to the broker, dealing them to four queues.
func (s lockedSite) put(t *testing.T, topic string, first, end int) []int {
	t.Helper()
	conn := s.master.Dial(t)
	for n := first; n < end; n++ {
		conn.Succeed(brokerRoot.Sign(numbered(topic, n)))
	}
	return span(first, end)
}

func numbered(topic string, n int) *remoting.Command {
	_, send := feed{topic: topic, brokers: []string{brokerName}}.placeOf(n)
	return send
}

func (s lockedSite) deliversChanges(t *testing.T) {
	onBroker := func(group string) string { return s.asRoot(t, queryRequest(group, "ledger", 1)).Fields.Get("offset") }
	s.createTopic(t, "ledger", "4")
	s.put(t, "ledger", 0, 12)
	s.asRoot(t, groupRequest("audit"))
	s.asRoot(t, commitRequest("audit", "ledger", 1, 1))
	await(t, "a poll has brought the offset and the ends", func() bool {
		var g api.Group
		return json.Unmarshal([]byte(s.run(t, "group describe audit -o json").Stdout), &g) == nil && g.LagSeconds != nil && *g.LagSeconds > 0
	})

	s.run(t, "offset set audit ledger 2").OK()
	require.Equal(t, "2", onBroker("audit"))
	s.run(t, "offset clone audit copy --yes").OK()
	require.Equal(t, "2", onBroker("copy"))
	var reset api.Change
	s.run(t, "offset reset audit --topic ledger --to-latest --yes -o json").Decode(&reset)
	require.Equal(t, "3", onBroker("audit"))
	s.run(t, "undo %d --yes", reset.ID).OK()
	require.Equal(t, "2", onBroker("audit"))
	s.run(t, "drift").OK()
	s.run(t, "topic delete ledger --yes").OK()
	require.NotContains(t, string(s.asRoot(t, request(remoting.GetAllTopicConfig)).Body), `"ledger"`)
}

func (s lockedSite) watchesWithLess(t *testing.T) {
	s.addUser(t, "gantry-watcher", watchingPolicy)
	s.addUser(t, "gantry-unfit", map[string]string{"Cluster:" + clusterName: "Get", "Topic:*": "Sub"})
	s.createTopic(t, "watched", "4")
	s.put(t, "watched", 0, 8)
	s.asRoot(t, groupRequest("seen"))
	s.asRoot(t, commitRequest("seen", "watched", 1, 1))
	startWitness(t, s.master.Dial, brokerRoot, "seen", "direct")

	n := s.watch(t, "gantry-watcher", s.tlsFlags()...)
	awaitBrokerList(t, n, polled)
	var m api.Message
	n.Ctl("message", "show", "watched", "--queue", "1", "--offset", "1", "-o", "json").Decode(&m)
	require.Equal(t, "5", string(m.Body))
	require.Contains(t, n.Ctl("group", "describe", "seen").OK(), "direct")
	require.Contains(t, n.Ctl("group", "doctor", "seen", "-o", "json").Stdout, `"watched"`)
	n.Ctl("drift").OK()
	require.Empty(t, denials(n))

	unfit := s.watch(t, "gantry-unfit", s.tlsFlags()...)
	awaitBrokerList(t, unfit, "gantry-unfit has no permission to access")
	require.NotEmpty(t, denials(unfit))
}

func (s lockedSite) asksAProxy(t *testing.T) { //nolint:thelper // It is the test.
	jvm := v5.serverJVM().EnforcingTLS(s.ca, s.server)
	jvm.ClassPath = cached("proxy", "lib", "*")
	proxy := rocketmq.StartProxy(t, jvm, s.nameServer, object{
		"tlsTestModeEnable": false, "tlsCertPath": s.server.File, "tlsKeyPath": s.server.KeyFile,
		"enableAclRpcHookForClusterMode": true, "innerClientAuthenticationCredentials": `{"accessKey":"broker-root","secretKey":"root-secret"}`,
	})
	s.asRoot(t, groupRequest("proxied"))
	startWitness(t, proxy.Dial, brokerRoot, "proxied", "behind-the-proxy")
	n := s.watch(t, "gantry-watcher", append(s.tlsFlags(), "--proxies", proxy.Addr)...)
	eventually(t, func(c *assert.CollectT) {
		assert.Regexp(c, "behind-the-proxy .* proxy "+proxy.Addr, n.Ctl("group", "describe", "proxied").Stdout)
	})
}

// servesGroups runs the runbooks on stock consumers, both relayed and direct.
func (s lockedSite) servesGroups(t *testing.T) { //nolint:thelper // It is the test.
	library := javaDriver("java5-locked", v5, append(rocketmq.ClientTLSFlags(s.ca, s.client), quickRebalance, quickRenewal)...)
	t.Cleanup(func() {
		if input, started := library.input.(io.Closer); started {
			input.Close()
		}
	})
	tests := map[string]func(*testing.T){}
	for path, settings := range map[string][]string{
		"direct":  {"nameServer=" + s.nameServer, "account=broker-root:root-secret", "tls=true"},
		"relayed": {"nameServer=" + s.node.Addr, "account=" + asApplication},
	} {
		start := func(t *testing.T, topic, group string, more ...string) *application {
			t.Helper()
			a := startApplication(t, library, "consume", slices.Concat(settings, more, []string{"topic=" + topic, "group=" + group})...)
			a.group = group
			return a
		}
		tests["skip and redrive, "+path] = func(t *testing.T) { t.Helper(); s.clearsABlockage(t, "stuck-"+path, start) }
		tests["handover, "+path] = func(t *testing.T) { t.Helper(); s.handsOver(t, "moved-"+path, start) }
	}
	together(t, tests)
}

type consumerStarter func(t *testing.T, topic, group string, settings ...string) *application

// flow keeps pulls coming, so that no step waits for a suspended one.
func (s lockedSite) flow(t *testing.T, topic string, first int) *stream {
	t.Helper()
	conn := s.master.Dial(t).Conn
	return startStream(t, first, func(n int) error {
		_, err := conn.Call(t.Context(), brokerRoot.Sign(numbered(topic, n)))
		return err
	})
}

func (s lockedSite) clearsABlockage(t *testing.T, topic string, start consumerStarter) {
	t.Helper()
	group := topic + "-g"
	s.createTopic(t, topic, "4")
	s.createTopic(t, "%RETRY%"+group, "1")
	a := start(t, topic, group, "stuck="+strconv.Itoa(poison))
	awaitReceived(t, slices.DeleteFunc(s.put(t, topic, 0, 16), func(n int) bool { return n == poison }), a)
	s.flow(t, topic, 16)
	await(t, "the group stands at the poison", func() bool {
		return number(s.master.Call(t, brokerRoot.Sign(queryRequest(group, topic, poisonQueue))), "offset") == poisonOffset
	})
	var diagnosis api.Diagnosis
	require.NoError(t, json.Unmarshal([]byte(s.run(t, "group doctor %s -o json", group).Stdout), &diagnosis))
	require.Contains(t, asJSON(diagnosis.Queues), a.instance, "the doctor knows who reads the queues")

	s.run(t, "group skip %s --topic %s --queue %d --offset %d --yes --wait 90s", group, topic, poisonQueue, poisonOffset).OK()
	a.must(t, "mend")
	var list api.DeadLetters
	s.run(t, "dlq list %s -o json", group).Decode(&list)
	require.Len(t, list.Letters, 1)
	var redrive api.Change
	s.run(t, "dlq redrive %s --yes -o json", group).Decode(&redrive)
	require.EqualValues(t, 1, redrive.Job.Sent)
	await(t, "the parked message is consumed", func() bool {
		return slices.ContainsFunc(a.receipts(t), func(r receipt) bool { return r.number == poison && r.retries > 0 })
	})
}

func (s lockedSite) handsOver(t *testing.T, topic string, start consumerStarter) {
	t.Helper()
	s.createTopic(t, topic, "4")
	blue, traffic := start(t, topic, topic+"-blue"), s.flow(t, topic, 0)
	awaitMore(t, blue, 8)
	s.run(t, "group handover %s %s-green --yes", blue.group, topic).OK()
	green := start(t, topic, topic+"-green")
	awaitMore(t, green, 1)
	traffic.stop()
	awaitReceived(t, traffic.acknowledged(), blue, green)
	require.Equal(t, traffic.acknowledged(), received(t, blue, green), "each message once")
}
