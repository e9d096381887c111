package remoting

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// pass moves a synctest bubble's clock on and lets everything settle.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestOnlyTheFirstReplyToATwoWayRequestIsSent(t *testing.T) {
	shared := &Command{Remark: "shared"}
	options := serving(func(r *Request) {
		if r.Remark == "drop" {
			r.Drop()
		}
		r.Reply(shared)
		r.Reply(&Command{Remark: "again"})
		r.Drop()
	})
	options.Version, options.MaxInFlight = 513, 1
	c, peer := pipe(t, options)
	for _, req := range []*Command{{Oneway: true}, {Remark: "drop"}, {Opaque: 3, Encoding: Binary}, {Opaque: 4}} {
		write(t, peer, frameOf(t, req))
	}
	want := &Command{Language: "JAVA", Version: 513, Opaque: 3, Response: true, Encoding: Binary, Remark: "shared"}
	require.Equal(t, want, read(t, peer))
	require.EqualValues(t, 4, read(t, peer).Opaque)
	require.NoError(t, c.Close())
	require.Equal(t, &Command{Remark: "shared"}, shared)
	require.Zero(t, c.inFlight.count.Load())
}

func TestOversizedReplyBecomesAnError(t *testing.T) {
	client := clientOf(t, serving(func(r *Request) { r.Reply(&Command{Body: make([]byte, MaxFrameSize)}) }))
	reply, err := client.Call(t.Context(), &Command{Encoding: Binary})
	require.NoError(t, err)
	require.Equal(t, SystemError, reply.Code)
	require.Contains(t, reply.Remark, "16777245 bytes, the limit is 16777216")
}

func TestReadingPausesAtTheInFlightBounds(t *testing.T) {
	for name, bound := range map[string]struct{ admitted, frameSize int }{
		"count": {defaultMaxInFlight, 64},
		"bytes": {4, maxInFlightBytes / 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				in, options := newInbox()
				c, peer := pipe(t, options)
				req := &Command{Encoding: Binary}
				req.Body = make([]byte, bound.frameSize-len(frameOf(t, req)))
				frame := frameOf(t, req)
				for range bound.admitted + 1 {
					write(t, peer, frame)
				}
				pass(2 * defaultIdleTimeout)
				require.Len(t, in, bound.admitted)
				require.NoError(t, c.Context().Err(), "a paused peer is not idle")

				(<-in).Drop()
				synctest.Wait()
				require.Len(t, in, bound.admitted)
			})
		})
	}
}

func TestRequestsReceivedBeforeAHangUpAreServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, options := newInbox()
		options.MaxInFlight = 1
		c, peer := pipe(t, options)
		var frames []byte
		for i := range 5 {
			frames = append(frames, frameOf(t, &Command{Remark: strconv.Itoa(i)})...)
		}
		write(t, peer, frames)
		require.NoError(t, peer.Close())
		var served string
		for r := range in {
			served += r.Remark
			echo(r) // The write fails, which must not stop the reading.
			synctest.Wait()
		}
		require.Equal(t, "01234", served)
		require.ErrorIs(t, context.Cause(c.Context()), io.EOF)
	})
}

func TestIdleConnectionIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, peer := pipe(t, Options{})
		patient, patientPeer := pipe(t, Options{IdleTimeout: -1})
		frame := frameOf(t, &Command{Oneway: true})
		write(t, patientPeer, frame[:5])
		write(t, patientPeer, frame[5:])
		for range 2 {
			write(t, peer, frame)
			pass(defaultIdleTimeout - time.Second)
			require.NoError(t, c.Context().Err())
		}
		pass(time.Second)
		require.ErrorIs(t, context.Cause(c.Context()), errIdle)
		require.NoError(t, patient.Context().Err())
	})
}

func TestTrickleCannotKeepAFrameOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, peer := pipe(t, Options{IdleTimeout: -1})
		for _, b := range frameOf(t, &Command{})[:frameTimeout/time.Second] {
			require.NoError(t, c.Context().Err())
			write(t, peer, []byte{b})
			pass(time.Second)
		}
		require.ErrorIs(t, context.Cause(c.Context()), errStalledFrame)
	})
}

func TestReaderThatTakesNothingIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log logBuffer
		c, _ := pipe(t, Options{Logger: log.logger()})
		require.NoError(t, c.Send(&Command{}))
		pass(writeTimeout - time.Second)
		require.NoError(t, c.Context().Err())
		pass(time.Second)
		require.ErrorIs(t, context.Cause(c.Context()), errWriteStalled)
		require.Contains(t, log.String(), "slow reader")
	})
}

func TestReaderTooFarBehindIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := pipe(t, Options{})
		frameSize := len(frameOf(t, &Command{Encoding: Binary}))
		require.NoError(t, c.Send(&Command{Encoding: Binary}))
		synctest.Wait()
		c.outbox.mu.Lock()
		require.Equal(t, frameSize, c.outbox.writing, "the batch being written counts")
		c.outbox.writing = maxQueuedBytes - frameSize // Spares the test 64 MiB of copying.
		c.outbox.mu.Unlock()

		require.NoError(t, c.Send(&Command{Encoding: Binary}))
		requireOnly(t, c.Send(&Command{Encoding: Binary}), ErrNotSent)
		require.ErrorIs(t, context.Cause(c.Context()), errOutboxFull)
	})
}

func TestQuietConnectionReleasesLargeBuffers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := clientOf(t, Options{})
		for range 2 {
			require.NoError(t, c.Send(&Command{Body: make([]byte, 1<<20)}))
			synctest.Wait()
		}
		pass(quietSpell)
		for range 2 { // The two buffers take turns.
			require.NoError(t, c.Send(&Command{}))
			synctest.Wait()
			c.outbox.mu.Lock()
			kept := cap(c.outbox.queued)
			c.outbox.mu.Unlock()
			require.LessOrEqual(t, kept, idleBufferSize)
		}
	})
}

func TestCloseFlushesButDoesNotWaitForAStuckPeer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, options := newInbox()
		c := clientOf(t, options)
		for range 100 {
			require.NoError(t, c.Send(&Command{Body: bytes.Repeat([]byte("x"), 1000)}))
		}
		require.NoError(t, c.Close())
		synctest.Wait()
		require.Len(t, in, 100)
		require.True(t, (<-in).Oneway)

		stuck, _ := pipe(t, Options{})
		require.NoError(t, stuck.Send(&Command{}))
		go func() { _ = stuck.Close() }()
		pass(flushTimeout)
		require.True(t, waitFor(stuck.done, time.Nanosecond))
	})
}

func TestAbortFromServeStopsServing(t *testing.T) {
	reason, served := errors.New("not welcome"), 0
	c, peer := pipe(t, Options{NewSession: func(c *Conn) Session {
		return serveFunc(func(*Request) {
			served++
			c.Abort(reason)
		})
	}})
	write(t, peer, bytes.Repeat(frameOf(t, &Command{}), 2))
	<-c.Context().Done()
	require.NoError(t, c.Close())
	require.ErrorIs(t, context.Cause(c.Context()), reason)
	require.Equal(t, 1, served)
}

func TestPanicInNewSessionEndsOnlyTheConnection(t *testing.T) {
	c, _ := pipe(t, Options{NewSession: func(*Conn) Session { panic("boom") }})
	require.ErrorIs(t, context.Cause(c.Context()), errSessionPanic)
}
