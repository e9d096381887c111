package peer_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/cluster/peer"
	"github.com/gantrymq/gantry/remoting"
)

const patience = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type node struct {
	*peer.Transport
	cluster.Member
}

func start(t *testing.T, id, clusterID string) node {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	n := node{peer.Listen(id, listener, nil, hclog.NewNullLogger()), cluster.Member{ID: id, Address: listener.Addr().String()}}
	t.Cleanup(func() { n.Close() })
	n.SetCluster(clusterID)
	echo := func(_ context.Context, request []byte) ([]byte, error) { return request, nil }
	n.Handle("echo", echo)
	n.HandleIntroductions(echo)
	return n
}

func TestACallReturnsTheReplyOrTheHandlersError(t *testing.T) {
	a, b := start(t, "a", "c"), start(t, "b", "c")
	b.Handle("fail", func(context.Context, []byte) ([]byte, error) { return nil, errors.New("out of order") })
	reply, err := a.Call(t.Context(), b.Member, "echo", []byte("hello"))
	require.NoError(t, err)
	require.Equal(t, "hello", string(reply))
	_, err = a.Call(t.Context(), b.Member, "fail", nil)
	require.EqualError(t, err, "out of order")
	_, err = a.Call(t.Context(), b.Member, "novel", nil)
	require.ErrorContains(t, err, `does not serve "novel"`)
}

func TestStrangersMayOnlyIntroduceThemselves(t *testing.T) {
	a := start(t, "a", "ours")
	for refusal, stranger := range map[string]node{
		"belongs to cluster theirs": start(t, "b", "theirs"),
		"has not joined a cluster":  start(t, "b", ""),
	} {
		_, err := a.Call(t.Context(), stranger.Member, "echo", nil)
		require.ErrorIs(t, err, remoting.ErrNotSent)
		require.ErrorContains(t, err, refusal)
		_, err = a.DialRaft(t.Context(), stranger.Member)
		require.ErrorContains(t, err, refusal)
		reply, err := a.Introduce(t.Context(), stranger.Member, []byte("hello"))
		require.NoError(t, err)
		require.Equal(t, "hello", string(reply))
	}
}

func TestAnotherNodeAtTheExpectedAddressIsRefused(t *testing.T) {
	a, b := start(t, "a", "c"), start(t, "b", "c")
	_, err := a.Call(t.Context(), cluster.Member{ID: "z", Address: b.Address}, "echo", nil)
	require.ErrorContains(t, err, "this is node b, not z")
}

func TestNotSentIsReportedOnlyIfThePeerCannotHaveSeenTheCall(t *testing.T) {
	a, b := start(t, "a", "c"), start(t, "b", "c")
	entered, failed := make(chan struct{}), make(chan error)
	b.Handle("hang", func(ctx context.Context, _ []byte) ([]byte, error) {
		close(entered)
		<-ctx.Done()
		return nil, ctx.Err()
	})
	go func() {
		_, err := a.Call(t.Context(), b.Member, "hang", nil)
		failed <- err
	}()
	<-entered
	_, err := a.Call(t.Context(), b.Member, "echo", nil)
	require.NoError(t, err, "a slow call holds up no other")

	require.NoError(t, b.Close())
	err = <-failed
	require.Error(t, err)
	require.NotErrorIs(t, err, remoting.ErrNotSent)
	require.NoError(t, a.Close())
	_, err = a.Call(t.Context(), b.Member, "echo", nil)
	require.ErrorIs(t, err, remoting.ErrNotSent)
}

func TestACallToAMutePortEndsWithItsContext(t *testing.T) {
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer mute.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = start(t, "a", "c").Call(ctx, cluster.Member{ID: "b", Address: mute.Addr().String()}, "echo", nil)
	require.ErrorIs(t, err, remoting.ErrNotSent)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestAFailedDialIsTriedAgain(t *testing.T) {
	a, b := start(t, "a", "c"), start(t, "b", "")
	_, err := a.Call(t.Context(), b.Member, "echo", nil)
	require.Error(t, err)
	b.SetCluster("c")
	require.Eventually(t, func() bool {
		_, err := a.Call(t.Context(), b.Member, "echo", nil)
		return err == nil
	}, patience, 5*time.Millisecond)
}

func TestClosingTheRaftListenerEndsItsStreamsButNotCalls(t *testing.T) {
	a, b := start(t, "a", "c"), start(t, "b", "c")
	out, err := a.DialRaft(t.Context(), b.Member)
	require.NoError(t, err)
	require.NoError(t, out.SetDeadline(time.Now().Add(patience)))
	_, err = out.Write([]byte("vote"))
	require.NoError(t, err)
	in, err := b.RaftListener().Accept()
	require.NoError(t, err)
	got := make([]byte, 4)
	_, err = io.ReadFull(in, got)
	require.NoError(t, err)
	require.Equal(t, "vote", string(got))

	require.NoError(t, b.RaftListener().Close())
	_, err = out.Read(got)
	require.ErrorIs(t, err, io.EOF)
	_, err = a.Call(t.Context(), b.Member, "echo", nil)
	require.NoError(t, err)
}

func TestAConnectionWithoutAHelloIsClosed(t *testing.T) {
	a := start(t, "a", "c")
	for _, opening := range []string{"GET / HTTP/1.1\r\n\r\n", "GNT1\x00\x02{]", "GNT1"} {
		conn, err := net.Dial("tcp", a.Address)
		require.NoError(t, err)
		require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
		_, err = io.WriteString(conn, opening)
		require.NoError(t, err)
		_, err = io.ReadAll(conn)
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded, "%q", opening)
		conn.Close()
	}
}
