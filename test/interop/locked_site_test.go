//go:build interop

package interop

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/internal/security/auth"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/harness/rocketmq"
)

// The broker knows only Gantry's account and its own root, and Gantry only the others.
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

var brokerRoot = auth.Credentials{AccessKey: "broker-root", SecretKey: "root-secret"}

// acl2 turns on both halves of ACL 2.0.
var acl2 = []string{
	"authenticationEnabled=true", `initAuthenticationUser={"username":"broker-root","password":"root-secret"}`,
	"authenticationMetadataProvider=org.apache.rocketmq.auth.authentication.provider.LocalAuthenticationMetadataProvider",
	"authorizationEnabled=true",
	"authorizationMetadataProvider=org.apache.rocketmq.auth.authorization.provider.LocalAuthorizationMetadataProvider",
}

// The policies in docs/security.md, as actions by resource.
var (
	managingPolicy = map[string]string{"Cluster:" + clusterName: "Get", "Topic:*": "All", "Group:*": "All"}
	watchingPolicy = map[string]string{"Cluster:" + clusterName: "Get", "Topic:*": "Get,List,Sub", "Group:*": "Get,List", "Group:TOOLS_CONSUMER": "Sub"}
)

// lockedSite is a broker with ACL behind a Gantry with ACL and TLS. The broker and its name server take
// only TLS with a client certificate, and their own has a common name and nothing else.
type lockedSite struct {
	*farm
	master             *realBroker
	ca, server, client harness.Certificate
	node               *harness.Node
	asOps              []string // gantryctl's flags
}

func startLockedSite(t *testing.T, r release) lockedSite {
	t.Helper()
	s, dir := lockedSite{ca: harness.NewAuthority(t, "brokers' CA")}, t.TempDir()
	s.server, s.client = s.ca.Issue(t, harness.Named("mq.test")), s.ca.Issue(t, harness.Named("gantry"))
	s.farm = newFarm(t, r, rocketmq.StartNameServer(t, r.serverJVM().EnforcingTLS(s.ca, s.server)))
	settings := map[release][]string{v4: {"aclEnable=true"}, v5: acl2}[r]
	s.master = s.newBroker(brokerName, t.TempDir(), slices.Concat(farmSettings, patientBroker, settings)...)
	writeAt(t, filepath.Join(s.master.Home, "conf", "plain_acl.yml"), `accounts:
  - {accessKey: gantry-itself, secretKey: broker-secret, admin: true}
  - {accessKey: broker-root, secretKey: root-secret, admin: true}
`)
	s.masters[brokerName] = s.master
	s.master.start(t)
	if r == v5 {
		s.addUser(t, "gantry-itself", managingPolicy)
	}

	harness.Ctl(t, "certs", "create", dir, "n1=127.0.0.1").OK()
	s.node = harness.NewCluster(t, 1, slices.Concat(s.attachFlags(), s.tlsFlags(), []string{
		"--manage", "--tls-allow-plain", "--log-level", "debug",
		"--acl-file", writeAt(t, filepath.Join(dir, "acl.yml"), gantryAccounts),
		"--broker-credentials", writeAt(t, filepath.Join(dir, "broker.yml"), brokerAccount),
		"--tls-cert", filepath.Join(dir, "n1.pem"), "--tls-key", filepath.Join(dir, "n1-key.pem"),
	})...).Nodes[0]
	s.node.Start()
	operator := writeAt(t, filepath.Join(dir, "ops.yml"), "accessKey: ops\nsecretKey: ops-secret\n")
	s.asOps = []string{"--endpoints", s.node.HTTPAddr, "--ca-file", filepath.Join(dir, "ca.pem"), "--credentials", operator}
	await(t, "Gantry relays the broker", func() bool {
		var list api.Brokers
		_ = json.Unmarshal([]byte(s.ctl(t, "broker", "list", "-o", "json").Stdout), &list) // There is none until the node is up.
		return len(list.Brokers) == 1 && len(list.Brokers[0].Relays) == 1 && !list.Brokers[0].LastPoll.IsZero()
	})
	s.createTopic(t, "closed", "4")
	return s
}

func (s lockedSite) ctl(t *testing.T, args ...string) harness.Output {
	t.Helper()
	return harness.Ctl(t, append(args, s.asOps...)...)
}

func (s lockedSite) tlsFlags() []string {
	return []string{"--broker-ca", s.ca.File, "--broker-tls-names", "mq.test", "--broker-cert", s.client.File, "--broker-key", s.client.KeyFile}
}

// asRoot makes a request of the broker itself, which must succeed.
func (s lockedSite) asRoot(t *testing.T, request *remoting.Command) *remoting.Command {
	t.Helper()
	reply := s.master.Call(t, brokerRoot.Sign(request))
	require.Equal(t, remoting.Success, reply.Code, "request %d: %s", request.Code, reply.Remark)
	return reply
}

// addUser makes one of type Normal, whose secret is broker-secret.
func (s lockedSite) addUser(t *testing.T, name string, policy map[string]string) {
	t.Helper()
	const createUser, createACL = 3001, 3006
	s.asRoot(t, withBody(request(createUser, "username", name), object{"username": name, "password": "broker-secret", "userType": "Normal"}))
	var entries []object
	for resource, actions := range policy {
		entries = append(entries, object{"resource": resource, "actions": strings.Split(actions, ","), "decision": "Allow"})
	}
	s.asRoot(t, withBody(request(createACL, "subject", "User:"+name), object{"subject": "User:" + name, "policies": []object{{"entries": entries}}}))
}

func (s lockedSite) createTopic(t *testing.T, topic, queues string) {
	t.Helper()
	s.ctl(t, "topic", "create", topic, "--queues", queues).OK()
	s.registry.AwaitRoute(t, topic, s.master.Addr)
}
