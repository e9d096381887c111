package peer_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/cluster/peer"
	"github.com/gantrymq/gantry/internal/security/certs"
)

type secureNode struct {
	node
	status *atomic.Pointer[cluster.NodeStatus]
}

// startSecure starts a node with the certificate of holder, signed by the CA in dir.
func startSecure(t *testing.T, dir, id, holder string) secureNode {
	t.Helper()
	_, err := certs.Set{Dir: dir, Nodes: []certs.Node{{ID: holder}}, Lifetime: time.Hour, Renew: true}.Create()
	require.NoError(t, err)
	own := t.TempDir()
	require.NoError(t, os.CopyFS(own, os.DirFS(dir)))
	name, log := filepath.Join(own, holder+"-peer"), hclog.NewNullLogger()
	mutual, err := certs.Peer(name+".pem", name+"-key.pem", filepath.Join(own, "ca.pem"), log)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	n := secureNode{
		node{peer.Listen(id, listener, mutual, log), cluster.Member{ID: id, Address: listener.Addr().String()}},
		new(atomic.Pointer[cluster.NodeStatus]),
	}
	t.Cleanup(func() { n.Close() })
	n.SetCluster("c")
	n.SetMembers(func() []cluster.Member { return n.status.Load().Members })
	echo := func(_ context.Context, request []byte) ([]byte, error) { return request, nil }
	n.Handle("echo", echo)
	n.HandleIntroductions(echo)
	return n
}

// knows sets what the node's log holds, and stands for the start of its Raft.
func (n secureNode) knows(index uint64, members ...secureNode) {
	status := &cluster.NodeStatus{AppliedIndex: index}
	for _, member := range members {
		status.Members = append(status.Members, member.Member)
	}
	n.status.Store(status)
	n.Handle("status", func(context.Context, []byte) ([]byte, error) { return json.Marshal(n.status.Load()) })
}

func (n node) reaches(t *testing.T, to secureNode) bool {
	t.Helper()
	_, err := n.Call(t.Context(), to.Member, "echo", nil)
	return err == nil
}

func requireShutOut(t *testing.T, from node, to cluster.Member, reason string) {
	t.Helper()
	_, err := from.Call(t.Context(), to, "echo", nil)
	require.ErrorContains(t, err, reason)
	_, err = from.DialRaft(t.Context(), to)
	require.ErrorContains(t, err, reason)
}

func TestOnlyAMemberWithItsOwnCertificateGetsIn(t *testing.T) {
	dir := t.TempDir()
	a, b, x := startSecure(t, dir, "a", "a"), startSecure(t, dir, "b", "b"), startSecure(t, dir, "x", "x")
	requireShutOut(t, b.node, a.Member, "still starting")
	a.knows(5, a, b)
	require.True(t, b.reaches(t, a))

	requireShutOut(t, start(t, "b", "c"), a.Member, "greet")
	requireShutOut(t, startSecure(t, dir, "b", "x").node, a.Member, "certificate is for node x")
	requireShutOut(t, x.node, a.Member, "x is not a member")
	_, err := x.Call(t.Context(), a.Member, "status", nil)
	require.NoError(t, err, "a removed node must be able to find out")
	_, err = x.Introduce(t.Context(), a.Member, nil)
	require.NoError(t, err, "so must a newcomer")
}

func TestACertificateOfTheWrongKindGetsNoWelcome(t *testing.T) {
	dir, foreign := t.TempDir(), t.TempDir()
	a, b := startSecure(t, dir, "a", "a"), startSecure(t, dir, "b", "b")
	startSecure(t, foreign, "b", "b")
	a.knows(5, a, b)
	for name, welcomed := range map[string]bool{dir + "/b-peer": true, dir + "/b": false, foreign + "/b-peer": false, "": false} {
		var pair tls.Certificate
		if name != "" {
			var err error
			pair, err = tls.LoadX509KeyPair(name+".pem", name+"-key.pem")
			require.NoError(t, err)
		}
		conn, err := tls.Dial("tcp", a.Address, &tls.Config{
			InsecureSkipVerify:   true,
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil },
		})
		require.NoError(t, err, "in TLS 1.3 the client finishes first")
		const hello = `{"purpose":"raft","cluster":"c","from":"b","to":"a"}`
		_, _ = fmt.Fprintf(conn, "GNT1\x00%c%s", len(hello), hello)
		answer, _ := io.ReadAll(io.LimitReader(conn, 8))
		require.Equal(t, welcomed, string(answer) == "GNT1\x00\x02{}", "%s: %q", name, answer)
		conn.Close()
	}
}

func TestTheDiallerChecksWhoAnswers(t *testing.T) {
	dir := t.TempDir()
	a := startSecure(t, dir, "a", "a")
	requireShutOut(t, a.node, startSecure(t, dir, "b", "x").Member, "certificate is for node x, not b")
	requireShutOut(t, a.node, startSecure(t, t.TempDir(), "b", "b").Member, "unknown authority")
	requireShutOut(t, a.node, start(t, "b", "c").Member, "TLS handshake")
}

func TestRemovalEndsTheConnectionsThatANodeHas(t *testing.T) {
	dir := t.TempDir()
	a, behind, x := startSecure(t, dir, "a", "a"), startSecure(t, dir, "b", "b"), startSecure(t, dir, "x", "x")
	a.knows(5, a, behind, x)
	behind.knows(5, a, behind, x)
	require.True(t, x.reaches(t, a))
	out, err := x.DialRaft(t.Context(), a.Member)
	require.NoError(t, err)
	in, err := a.RaftListener().Accept()
	require.NoError(t, err)

	a.knows(6, a, behind)
	_, err = io.WriteString(out, "vote")
	require.NoError(t, err)
	n, err := in.Read(make([]byte, 4))
	require.ErrorContains(t, err, "not a member")
	require.Zero(t, n)
	requireShutOut(t, x.node, a.Member, "not a member")
}

func TestALaggingNodeTakesAMembersWordForANewLeader(t *testing.T) {
	dir := t.TempDir()
	lagging, b, leader := startSecure(t, dir, "a", "a"), startSecure(t, dir, "b", "b"), startSecure(t, dir, "d", "d")
	lagging.knows(5, lagging, b)
	b.knows(9, lagging, b, leader)
	_, err := leader.DialRaft(t.Context(), lagging.Member)
	require.NoError(t, err)
	b.knows(10, lagging, b)
	require.Eventually(t, func() bool { return !leader.reaches(t, lagging) }, patience, 5*time.Millisecond)
}

func TestANewcomerKeepsItsLeaderWhileItReplaysOldMemberships(t *testing.T) {
	dir := t.TempDir()
	newcomer, founder, leader := startSecure(t, dir, "a", "a"), startSecure(t, dir, "b", "b"), startSecure(t, dir, "d", "d")
	require.NoError(t, founder.Close())
	newcomer.knows(0)
	require.True(t, leader.reaches(t, newcomer))
	newcomer.knows(1, founder)
	require.True(t, leader.reaches(t, newcomer))
	requireShutOut(t, startSecure(t, dir, "x", "x").node, newcomer.Member, "not a member")
	newcomer.knows(8, leader, newcomer)
	require.True(t, leader.reaches(t, newcomer))
	newcomer.knows(9, newcomer)
	requireShutOut(t, leader.node, newcomer.Member, "not a member")
}

func TestSilentSocketsDoNotKeepAMemberOut(t *testing.T) {
	dir := t.TempDir()
	a, b := startSecure(t, dir, "a", "a"), startSecure(t, dir, "b", "b")
	a.knows(5, a, b)
	for range 1100 {
		conn, err := net.Dial("tcp", a.Address)
		require.NoError(t, err)
		defer conn.Close()
	}
	require.True(t, b.reaches(t, a))
}
