//go:build interop

package interop

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// The broker knows only Gantry's account, and Gantry only the others.
const (
	brokerAccount  = "accessKey: gantry-itself\nsecretKey: broker-secret\n"
	gantryAccounts = `accounts:
  - {accessKey: ops, secretKey: ops-secret, admin: true}
  - accessKey: app
    secretKey: app-secret
    defaultTopicPerm: PUB|SUB
    defaultGroupPerm: SUB
    topicPerms: [closed=DENY]
`
	asOperator, asApplication = "ops:ops-secret", "app:app-secret"
)

// lockedSite is a broker with ACL behind a Gantry with ACL and TLS.
type lockedSite struct {
	*farm
	node *harness.Node
	ctl  func(args ...string) harness.Output
}

func accountsHoldThroughTheRelay(t *testing.T, r release) { //nolint:thelper // It is the test.
	s := startLockedSite(t, r)
	require.NotEqual(t, remoting.Success, callOnce(t, s.broker(brokerName).Addr, sendRequest("closed", 0)).Code, "the broker has no ACL")
	t.Run("mqadmin", s.admitsOnlyAdmins)
	t.Run("secrets", s.showsNoSecret)
	t.Run("clients", perLibrary(s.servesWhatIsPermitted))
}

func writeAt(t *testing.T, path, text string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func startLockedSite(t *testing.T, r release) lockedSite {
	t.Helper()
	f, dir := startNameServer(t, r), t.TempDir()
	settings := []string{"aclEnable=true"}
	if r == v5 {
		settings = []string{
			"authenticationEnabled=true", `initAuthenticationUser={"username":"gantry-itself","password":"broker-secret"}`,
			"authenticationMetadataProvider=org.apache.rocketmq.auth.authentication.provider.LocalAuthenticationMetadataProvider",
		}
	}
	b := f.newBroker(brokerName, t.TempDir(), slices.Concat(farmSettings, patientBroker, settings)...)
	writeAt(t, filepath.Join(b.Home, "conf", "plain_acl.yml"), "accounts:\n  - {accessKey: gantry-itself, secretKey: broker-secret, admin: true}\n")
	f.masters[brokerName] = b
	b.start(t)

	harness.Ctl(t, "certs", "create", dir, "n1=127.0.0.1").OK()
	node := harness.NewCluster(t, 1, append(f.attachFlags(), "--manage", "--tls-allow-plain",
		"--acl-file", writeAt(t, filepath.Join(dir, "acl.yml"), gantryAccounts),
		"--broker-credentials", writeAt(t, filepath.Join(dir, "broker.yml"), brokerAccount),
		"--tls-cert", filepath.Join(dir, "n1.pem"), "--tls-key", filepath.Join(dir, "n1-key.pem"))...).Nodes[0]
	node.Start()
	operator := writeAt(t, filepath.Join(dir, "ops.yml"), "accessKey: ops\nsecretKey: ops-secret\n")
	s := lockedSite{farm: f, node: node, ctl: func(args ...string) harness.Output {
		return harness.Ctl(t, append(args, "--endpoints", node.HTTPAddr, "--ca-file", filepath.Join(dir, "ca.pem"), "--credentials", operator)...)
	}}
	await(t, "Gantry relays the broker", func() bool {
		var list api.Brokers
		_ = json.Unmarshal([]byte(s.ctl("broker", "list", "-o", "json").Stdout), &list) // There is none until the node is up.
		return len(list.Brokers) == 1 && len(list.Brokers[0].Relays) == 1 && !list.Brokers[0].LastPoll.IsZero()
	})
	s.createTopic(t, "closed", "4")
	return s
}

func (s lockedSite) createTopic(t *testing.T, topic, queues string) {
	t.Helper()
	s.ctl("topic", "create", topic, "--queues", queues).OK()
	await(t, topic+" has a route", func() bool {
		return callOnce(t, s.nameServer, request(remoting.GetRoute, "topic", topic)).Code == remoting.Success
	})
}

func (s lockedSite) admitsOnlyAdmins(t *testing.T) {
	for _, r := range releases {
		topic := "made-by-" + string(r)[:1]
		update := func(account string) output {
			text, err := toolDrivers[r].do("mqadmin-as", account, "updateTopic", "-c", clusterName, "-t", topic, "-n", s.node.Addr)
			require.NoError(t, err)
			return output(text)
		}
		require.Contains(t, update(asApplication), "CODE: 16")
		require.Contains(t, update("ops:a-guess"), "signature is wrong")
		require.NotContains(t, s.ctl("topic", "list").OK(), topic)
		require.Contains(t, update(asOperator), "success")
		var history api.History
		s.ctl("history", "--topic", topic, "--kind", "put-topic", "-o", "json").Decode(&history)
		require.Equal(t, "ops", history.Records[0].Actor)
	}
}

func (s lockedSite) servesWhatIsPermitted(t *testing.T, library *driver) { //nolint:thelper // It is the test.
	const poison = 2
	topic, group := "open-"+library.name, "readers-"+library.name
	s.createTopic(t, topic, "4")
	s.createTopic(t, "%RETRY%"+group, "1")
	start := func(verb, topic string, settings ...string) *application {
		return startApplication(t, library, verb, append(settings, "nameServer="+s.node.Addr, "topic="+topic, "tls=true", "account="+asApplication)...)
	}
	filtered := start("consume", topic, "group="+group, "tag=even", "fail=2")
	orderly := start("consume", topic, "group=orderly-"+library.name, "orderly=true", "sql=n >= 0")
	p := start("produce", topic)
	p.send(t, "normal", 0, 8)
	p.send(t, "batch", 8, 12)
	p.send(t, "committed", 12, 14)
	awaitReceived(t, span(0, 14), orderly)
	awaitReceived(t, []int{0, 2, 4, 6, 8, 10, 12}, filtered)
	eventually(t, func(c *assert.CollectT) {
		assert.True(c, slices.ContainsFunc(filtered.receipts(c), func(r receipt) bool { return r.number == poison && r.retries > 0 }), "it was sent back")
		if library != golang { // It has no such call.
			assert.Equal(c, "4", p.must(c, "query", "4"))
		}
	})

	_, err := start("produce", "closed").try("send", "normal", "0", "1")
	require.ErrorContains(t, err, `needs PUB on topic`)
	_, err = startProducer(t, library, s.node.Addr, topic).try("send", "normal", "0", "1")
	require.Error(t, err, "without an account")
}
