package cluster_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/cluster/peer"
	"github.com/gantrymq/gantry/internal/security/certs"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// certDir holds what gantryctl makes for n1 to n4.
type certDir string

func newCertDir(t *testing.T) certDir {
	t.Helper()
	dir := t.TempDir()
	harness.Ctl(t, "certs", "create", dir, "n1=127.0.0.1", "n2=127.0.0.1", "n3=127.0.0.1", "n4=127.0.0.1").OK()
	return certDir(dir)
}

func (d certDir) path(name string) string { return filepath.Join(string(d), name+".pem") }

func (d certDir) serverFlags(id string) []string {
	return []string{"--tls-cert", d.path(id), "--tls-key", d.path(id + "-key")}
}

func (d certDir) peerFlags(id string) []string {
	return []string{"--peer-cert", d.path(id + "-peer"), "--peer-key", d.path(id + "-peer-key"), "--peer-ca", d.path("ca")}
}

func (d certDir) clientConfig(t *testing.T) *tls.Config {
	t.Helper()
	authority, err := os.ReadFile(d.path("ca"))
	require.NoError(t, err)
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	require.True(t, config.RootCAs.AppendCertsFromPEM(authority))
	return config
}

func startTLSNode(t *testing.T, dir certDir, flags ...string) *harness.Node {
	t.Helper()
	node := harness.NewCluster(t, 1, append(flags, dir.serverFlags("n1")...)...).Nodes[0]
	node.Start()
	web := http.Client{Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: dir.clientConfig(t), DisableKeepAlives: true}}
	awaitValue(t, http.StatusOK, func() int {
		response, err := web.Get("https://" + node.HTTPAddr + "/readyz")
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	})
	return node
}

func dialTLS(t *testing.T, address string, config *tls.Config) *harness.Client {
	t.Helper()
	socket, err := tls.Dial("tcp", address, config)
	require.NoError(t, err)
	client := harness.Dial(t, address)
	client.Conn.Close()
	client.Conn = remoting.NewConn(socket, remoting.Options{})
	t.Cleanup(func() { client.Conn.Close() })
	return client
}

func TestTLSServesTheGoClientAndGantryctlAndRefusesPlainClients(t *testing.T) {
	t.Parallel()
	dir := newCertDir(t)
	node := startTLSNode(t, dir)
	dialTLS(t, node.Addr, dir.clientConfig(t)).CreateTopic("orders", 2)

	home := t.TempDir()
	cmd := exec.Command(harness.Program("consumer"), "-nameserver", node.Addr, "-tls", "-log-level", "warn")
	cmd.Env = append(cmd.Environ(), "HOME="+home)
	harness.LogOnFailure(t, filepath.Join(home, "consumer.log"))
	harness.StartProcess(t, cmd, filepath.Join(home, "consumer.log")).AwaitLog("queues: 0,1\n")

	list := []string{"--endpoints", "https://" + node.HTTPAddr, "group", "list"}
	require.Contains(t, harness.Ctl(t, append(list, "--ca-file", dir.path("ca"))...).OK(), "billing")
	require.NotZero(t, harness.Ctl(t, append(list, "--ca-file", newCertDir(t).path("ca"))...).Code)

	require.NotEqual(t, http.StatusOK, node.Get("/healthz", nil))
	_, err := node.Dial().Conn.Call(t.Context(), harness.QueryRequest("billing", "orders", 0))
	require.ErrorIs(t, err, remoting.ErrClosed)
}

func TestARenewedCertificateIsServedWithoutARestart(t *testing.T) {
	t.Parallel()
	dir := newCertDir(t)
	node, config := startTLSNode(t, dir, "--tls-allow-plain"), dir.clientConfig(t)
	node.Dial().Commit("billing", "orders", 0, 40)
	connected := dialTLS(t, node.Addr, config)
	names := func(address string) []string {
		conn, err := tls.Dial("tcp", address, config)
		require.NoError(t, err)
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0].DNSNames
	}

	require.NoError(t, os.WriteFile(dir.path("n1-key"), []byte("half written"), 0o600))
	awaitValue(t, true, func() bool { return len(names(node.Addr)) == 0 && logHas(node, "keeping the old certificate") })
	harness.Ctl(t, "certs", "create", string(dir), "n1=127.0.0.1,renewed.test", "--force").OK()
	for _, address := range []string{node.Addr, node.HTTPAddr} {
		awaitValue(t, []string{"renewed.test"}, func() []string { return names(address) })
	}
	require.EqualValues(t, 40, connected.Offset("billing", "orders", 0))
}

func logHas(node *harness.Node, text string) bool { return strings.Contains(node.Log(), text) }

func startMutualCluster(t *testing.T, dir certDir) *harness.Cluster {
	t.Helper()
	c := harness.NewCluster(t, 3)
	for _, node := range c.Nodes {
		node.Flags = dir.peerFlags(node.ID)
	}
	c.Start()
	return c
}

// posingAs returns a transport that knows the cluster's id and claims a node id.
// It has the peer certificate of holder, or none if that is blank.
func posingAs(t *testing.T, c *harness.Cluster, id string, dir certDir, holder string) *peer.Transport {
	t.Helper()
	var mutual peer.MutualTLS
	var identity struct{ Cluster string }
	data, err := os.ReadFile(filepath.Join(c.Nodes[0].DataDir, "identity.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &identity))
	if holder != "" {
		mutual, err = certs.Peer(dir.path(holder+"-peer"), dir.path(holder+"-peer-key"), dir.path("ca"), hclog.NewNullLogger())
		require.NoError(t, err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	transport := peer.Listen(id, listener, mutual, hclog.NewNullLogger())
	t.Cleanup(func() { transport.Close() })
	transport.SetCluster(identity.Cluster)
	return transport
}

func requireNoMembersRights(t *testing.T, from *peer.Transport, nodes []*harness.Node, reason string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	for _, node := range nodes {
		to := cluster.Member{ID: node.ID, Address: node.PeerAddr}
		_, err := from.DialRaft(ctx, to)
		require.ErrorContains(t, err, reason)
		for _, method := range []string{"propose", "change-members", "drain", "channels-ask"} {
			_, err = from.Call(ctx, to, method, []byte("null"))
			require.ErrorContains(t, err, reason, method)
		}
	}
}

func TestANonMemberCanNeitherVoteNorProposeNorForward(t *testing.T) {
	t.Parallel()
	dir := newCertDir(t)
	c := startMutualCluster(t, dir)
	c.Followers()[0].Dial().Commit("billing", "orders", 0, 40)
	_, err := posingAs(t, c, "n2", dir, "n2").Call(t.Context(), cluster.Member{ID: "n1", Address: c.Nodes[0].PeerAddr}, "term", []byte("{}"))
	require.NoError(t, err, "a member's own certificate is all that the others lack")

	foreign := newCertDir(t)
	ours, err := os.ReadFile(dir.path("ca"))
	require.NoError(t, err)
	theirs, err := os.ReadFile(foreign.path("ca"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(foreign.path("ca"), append(ours, theirs...), 0o600)) // So that it is the node that refuses.
	requireNoMembersRights(t, posingAs(t, c, "n2", foreign, "n2"), c.Nodes, "greet")
	requireNoMembersRights(t, posingAs(t, c, "n2", dir, ""), c.Nodes, "greet")
	requireNoMembersRights(t, posingAs(t, c, "n2", dir, "n4"), c.Nodes, "certificate is for node n4")
	requireNoMembersRights(t, posingAs(t, c, "n4", dir, "n4"), c.Nodes, "n4 is not a member")

	misled := c.NewNode("n4")
	misled.Flags = []string{"--peer-cert", dir.path("n4"), "--peer-key", dir.path("n4-key"), "--peer-ca", dir.path("ca")}
	misled.Start()
	require.NotZero(t, misled.ExitCode())
	require.Contains(t, misled.Log(), "not a peer certificate")
	awaitHealthy(t, c.Nodes[0], "n1", "n2", "n3")
}

func TestMembersComeAndGoUnderMutualTLS(t *testing.T) {
	t.Parallel()
	dir := newCertDir(t)
	c := startMutualCluster(t, dir)
	n1, n2, n3 := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	n1.Dial().Commit("billing", "orders", 0, 40)

	// n3 sleeps through the arrival of the node that then leads.
	require.Zero(t, n3.Stop())
	n4 := c.NewNode("n4")
	n4.Peers, n4.Flags = n1.Peers+",n4="+n4.PeerAddr, dir.peerFlags("n4")
	n4.Start()
	n4.AwaitLog("may not vote until it is added")
	n1.Ctl("member", "add", "n4", n4.PeerAddr).OK()
	n1.Ctl("cluster", "move-leader", "n4").OK()
	n3.Start()
	awaitHealthy(t, n3, "n1", "n2", "n3", "n4")

	n1.Ctl("member", "remove", "n2").OK()
	require.Zero(t, n2.ExitCode())
	require.Contains(t, n2.Log(), "no longer a member")
	requireNoMembersRights(t, posingAs(t, c, "n2", dir, "n2"), []*harness.Node{n1, n3, n4}, "n2 is not a member")

	wipe(t, n3)
	n3.Start()
	n3.AwaitLog("gantryctl member replace n3")
	n1.Ctl("member", "replace", "n3").OK()
	awaitHealthy(t, n1, "n1", "n3", "n4")
	require.EqualValues(t, 40, n3.Dial().Offset("billing", "orders", 0))
}

func TestMutualTLSIsTurnedOnOneNodeAtATime(t *testing.T) {
	t.Parallel()
	dir, c := newCertDir(t), harness.StartCluster(t, 3)
	c.Nodes[0].Dial().Commit("billing", "orders", 0, 40)
	for i, node := range c.Nodes {
		node.Kill()
		node.Flags = dir.peerFlags(node.ID)
		node.Start()
		if i == 0 {
			c.Nodes[1].AwaitReady()
		} else {
			node.AwaitReady()
		}
	}
	awaitHealthy(t, c.Nodes[0], "n1", "n2", "n3")
	require.EqualValues(t, 40, c.Nodes[0].Dial().Offset("billing", "orders", 0))
}
