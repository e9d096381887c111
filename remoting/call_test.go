package remoting

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

type callResult struct {
	reply *Command
	err   error
}

func startCall(ctx context.Context, c *Conn, req *Command) <-chan callResult {
	result := make(chan callResult, 1)
	go func() {
		reply, err := c.Call(ctx, req)
		result <- callResult{reply, err}
	}()
	return result
}

func requireOnly(t *testing.T, err, want error) {
	t.Helper()
	for _, kind := range []error{ErrNotSent, ErrTimeout, ErrClosed} {
		require.Equal(t, errors.Is(want, kind), errors.Is(err, kind), "is %q %q?", err, kind)
	}
}

func TestRepliesMayComeInAnyOrder(t *testing.T) {
	in, options := newInbox()
	client := clientOf(t, options)
	first := startCall(t.Context(), client, &Command{Remark: "first"})
	held := <-in
	second := startCall(t.Context(), client, &Command{Remark: "second"})
	echo(<-in)
	require.Equal(t, "second", (<-second).reply.Remark)
	echo(held)
	require.Equal(t, "first", (<-first).reply.Remark)
}

func TestRequestWithAPendingOpaqueIsNotTakenForTheReply(t *testing.T) {
	c, peer := pipe(t, Options{Version: 513})
	req := &Command{Code: GetClientConsumerStatus, Oneway: true}
	result := startCall(t.Context(), c, req)
	sent := read(t, peer)
	require.Equal(t, &Command{Code: req.Code, Language: "JAVA", Version: 513, Opaque: sent.Opaque}, sent)

	write(t, peer, frameOf(t, &Command{Opaque: sent.Opaque}))
	require.Equal(t, NotSupported, read(t, peer).Code)
	write(t, peer, frameOf(t, &Command{Opaque: sent.Opaque + 1, Response: true, Remark: "stray"}))
	write(t, peer, frameOf(t, &Command{Opaque: sent.Opaque, Response: true, Remark: "answer"}))
	require.NoError(t, peer.Close())
	require.Equal(t, "answer", (<-result).reply.Remark)
	require.Equal(t, &Command{Code: GetClientConsumerStatus, Oneway: true}, req)
}

func TestFailedCallSaysWhetherItMayHaveHappened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := clientOf(t, serving((*Request).Drop))

		_, err := c.Call(t.Context(), &Command{Body: make([]byte, MaxFrameSize)})
		requireOnly(t, err, ErrNotSent)
		require.ErrorIs(t, err, ErrFrameTooLarge)

		_, err = c.Call(t.Context(), &Command{})
		requireOnly(t, err, ErrTimeout)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = c.Call(ctx, &Command{})
		requireOnly(t, err, ErrTimeout)
		_, err = c.Call(ctx, &Command{})
		requireOnly(t, err, ErrNotSent)

		result := startCall(c.Context(), c, &Command{})
		synctest.Wait()
		c.Abort(ErrTimeout)
		requireOnly(t, (<-result).err, ErrClosed)
		_, err = c.Call(t.Context(), &Command{})
		requireOnly(t, err, ErrNotSent)
		requireOnly(t, c.Send(&Command{}), ErrNotSent)
		require.Empty(t, c.calls.pending)
	})
}

func TestPendingCallsAreBounded(t *testing.T) {
	c := clientOf(t, Options{})
	for range maxPendingCalls - 1 {
		_, err := c.calls.add(make(chan *Command))
		require.NoError(t, err)
	}
	_, err := c.Call(t.Context(), &Command{})
	require.NoError(t, err)
	_, err = c.calls.add(make(chan *Command))
	require.NoError(t, err)
	_, err = c.Call(t.Context(), &Command{})
	requireOnly(t, err, ErrNotSent)
}

func TestWrappedOpaqueSkipsPendingCalls(t *testing.T) {
	table := callTable{lastOpaque: math.MaxInt32}
	held, err := table.add(make(chan *Command))
	require.NoError(t, err)
	table.lastOpaque = math.MaxInt32
	require.Equal(t, held+1, table.unusedOpaque())
}
