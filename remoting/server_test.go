package remoting

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

func requireServed(t *testing.T, c *Conn) {
	t.Helper()
	_, err := c.Call(t.Context(), &Command{})
	require.NoError(t, err)
}

func TestConcurrentCallsGetTheirOwnReplies(t *testing.T) {
	c := dial(t, startServer(t, listen(t), ServerOptions{Options: serving(func(r *Request) { go echo(r) })}))
	var callers errgroup.Group
	for caller := range 16 {
		callers.Go(func() error {
			for i := range 50 {
				body := bytes.Repeat([]byte(strconv.Itoa(caller)), 200*i)
				reply, err := c.Call(t.Context(), &Command{Encoding: Encoding(i % 2), Body: body})
				if err != nil {
					return err
				}
				if !bytes.Equal(body, reply.Body) {
					return fmt.Errorf("caller %d got another's reply", caller)
				}
			}
			return nil
		})
	}
	require.NoError(t, callers.Wait())
}

func TestBadFrameOrPanicClosesOnlyThatConnection(t *testing.T) {
	var log logBuffer
	options := serving(func(r *Request) {
		if r.Remark == "panic" {
			panic("boom")
		}
		echo(r)
	})
	options.Logger = log.logger()
	s := startServer(t, listen(t), ServerOptions{Options: options})
	bystander := dial(t, s)
	for logged, frame := range map[string][]byte{
		"malformed frame": rawFrame(JSON, "nonsense", ""),
		"frame too large": []byte("GET "),
		"boom":            frameOf(t, &Command{Remark: "panic"}),
	} {
		peer := dialRaw(t, s.listener.Addr().String())
		write(t, peer, append(frameOf(t, &Command{Opaque: 7}), frame...))
		require.EqualValues(t, 7, read(t, peer).Opaque, "earlier requests are answered")
		_, err := ReadFrame(peer)
		require.ErrorIs(t, err, io.EOF)
		require.NoError(t, peer.Close())
		require.Eventually(t, func() bool { return strings.Contains(log.String(), logged) }, patience, time.Millisecond)
		requireServed(t, bystander)
	}
}

func TestStuckReaderDelaysNobodyElse(t *testing.T) {
	in := make(inbox, 1)
	s := startServer(t, listen(t), ServerOptions{Options: serving(in.Serve)})
	write(t, dialRaw(t, s.listener.Addr().String()), frameOf(t, &Command{}))
	(<-in).Reply(&Command{Body: make([]byte, MaxFrameSize-1000)})

	result := startCall(t.Context(), dial(t, s), &Command{})
	echo(<-in)
	require.NoError(t, (<-result).err)
}

func TestLastRequestsSurviveAReset(t *testing.T) {
	const sent = 100 // More than the read buffer holds, so some wait in the kernel.
	in, options := newInbox()
	options.MaxInFlight = 1
	peer := dialRaw(t, startServer(t, listen(t), ServerOptions{Options: options}).listener.Addr().String())
	write(t, peer, bytes.Repeat(frameOf(t, commitRequest(JSON)), sent))
	first := <-in
	setLinger(peer, lingerReset)
	require.NoError(t, peer.Close())

	echo(first)
	served := 1
	for r := range in {
		echo(r)
		served++
	}
	require.Equal(t, sent, served)
}

func TestConnectionsPastTheLimitAreRefused(t *testing.T) {
	var log logBuffer
	s := startServer(t, listen(t), ServerOptions{Options: Options{Logger: log.logger()}, MaxConnections: 2})
	first := dial(t, s)
	requireServed(t, first)
	requireServed(t, dial(t, s))
	for range 3 {
		_, err := ReadFrame(dialRaw(t, s.listener.Addr().String()))
		require.ErrorIs(t, err, io.EOF)
	}
	require.Equal(t, 1, strings.Count(log.String(), "too many connections"))

	require.NoError(t, first.Close())
	require.Eventually(t, func() bool {
		_, err := dial(t, s).Call(t.Context(), &Command{})
		return err == nil
	}, patience, time.Millisecond)
}

type exhaustedListener struct {
	net.Listener
	failures int
}

func (l *exhaustedListener) Accept() (net.Conn, error) {
	if l.failures > 0 {
		l.failures--
		return nil, syscall.EMFILE
	}
	return l.Listener.Accept()
}

func TestServerSurvivesAcceptErrors(t *testing.T) {
	requireServed(t, dial(t, startServer(t, &exhaustedListener{listen(t), 3}, ServerOptions{})))
}

func TestServerCloseDeliversRepliesAndEndsWithFIN(t *testing.T) {
	in, options := newInbox()
	s := startServer(t, listen(t), ServerOptions{Options: options})
	peer := dialRaw(t, s.listener.Addr().String())
	write(t, peer, frameOf(t, &Command{}))
	(<-in).Reply(&Command{Code: PullNotFound})
	require.NoError(t, s.Close())

	_, open := <-in
	require.False(t, open, "Close waits for Closed")
	require.Equal(t, PullNotFound, read(t, peer).Code)
	_, err := ReadFrame(peer)
	require.ErrorIs(t, err, io.EOF)
}

func TestKilledServerResetsItsConnections(t *testing.T) {
	const childVariable = "REMOTING_TEST_SERVER"
	if os.Getenv(childVariable) != "" {
		fmt.Println(startServer(t, listen(t), ServerOptions{}).listener.Addr())
		_, _ = io.Copy(io.Discard, os.Stdin) // Ends if the parent dies first.
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childVariable+"=1")
	_, err := child.StdinPipe()
	require.NoError(t, err)
	stdout, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	var addr string
	_, err = fmt.Fscanln(stdout, &addr)
	require.NoError(t, err)

	peer := dialRaw(t, addr)
	write(t, peer, frameOf(t, &Command{}))
	read(t, peer)
	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())
	_, err = ReadFrame(peer)
	require.ErrorIs(t, err, syscall.ECONNRESET)
}

// BenchmarkPipelinedRequests includes the client's share of the work.
func BenchmarkPipelinedRequests(b *testing.B) {
	const window = 64
	s := startServer(b, listen(b), ServerOptions{Options: serving(func(r *Request) { r.Reply(&Command{}) })})
	peer := dialRaw(b, s.listener.Addr().String())
	require.NoError(b, peer.SetDeadline(time.Time{}))
	requests := bytes.Repeat(frameOf(b, commitRequest(JSON)), window)
	replies := frameReader{src: bufio.NewReader(peer)}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if i%window == 0 {
			write(b, peer, requests)
		}
		if _, err := replies.read(&Command{}); err != nil {
			b.Fatal(err)
		}
	}
}
