package remoting

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

const mebibyte = 1 << 20

func budgeted(b *Budget, o Options) Options {
	o.Budget = b
	return o
}

// stall opens a connection that sends the first bytes of a frame, or as many as are taken.
func stall(t *testing.T, o Options, frame []byte, bytes int) *Conn {
	t.Helper()
	c, raw := pipe(t, o)
	_, _ = raw.Write(frame[:bytes])
	synctest.Wait()
	return c
}

func frameOfSize(t *testing.T, size int) []byte {
	t.Helper()
	return frameOf(t, &Command{Body: make([]byte, size-len(frameOf(t, &Command{})))})
}

func requireEchoes(t *testing.T, c *Conn, size int) {
	t.Helper()
	reply, err := c.Call(t.Context(), &Command{Body: make([]byte, size)})
	require.NoError(t, err)
	require.Len(t, reply.Body, size)
}

func TestAnAnnouncedLengthCostsTheBudgetNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(mebibyte)
		c := stall(t, Options{Budget: b}, frameOfSize(t, MaxFrameSize), 200)
		require.Zero(t, b.Used())
		require.NoError(t, c.Context().Err())
	})
}

func TestUnfinishedFramesMakeWayForAHealthyClient(t *testing.T) {
	for name, flood := range map[string]struct {
		announced, sent, connections int
		age                          time.Duration
	}{
		"most of a huge frame":     {MaxFrameSize, 15 * mebibyte, 4, 0},
		"a little of a huge frame": {MaxFrameSize, 100 << 10, 200, 0},
		"small and overdue":        {256 << 10, 100 << 10, 200, overdueAfter + time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const limit = 32 * mebibyte
				b := NewBudget(limit)
				options, frame := budgeted(b, serving(echo)), frameOfSize(t, flood.announced)
				healthy := clientOf(t, options)
				for range flood.connections {
					stall(t, options, frame, flood.sent)
					require.LessOrEqual(t, b.Used(), limit)
				}
				require.NotZero(t, b.Evicted())
				time.Sleep(flood.age)
				requireEchoes(t, healthy, 4*mebibyte)
			})
		})
	}
}

func TestUnreadRepliesMakeWayForAHealthyClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 16 * mebibyte
		b := NewBudget(limit)
		verbose := budgeted(b, serving(func(r *Request) { r.Reply(&Command{Body: make([]byte, 200<<10)}) }))
		request := frameOf(t, &Command{})
		first := stall(t, verbose, request, len(request))
		for range 200 {
			time.Sleep(time.Millisecond)
			stall(t, verbose, request, len(request))
			require.LessOrEqual(t, b.Used(), limit)
		}
		require.ErrorIs(t, context.Cause(first.Context()), errOverBudget)
		requireEchoes(t, clientOf(t, budgeted(b, serving(echo))), 4*mebibyte)
	})
}

func TestAHoardOfRequestsIsEvictedBeforeAConsumersHeldPulls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(mebibyte)
		options, request := budgeted(b, serving(func(*Request) {})), frameOf(t, &Command{})
		consumer := stall(t, options, request, len(request))
		time.Sleep(20 * time.Second)
		hoarder, raw := pipe(t, options)
		for hoarder.Context().Err() == nil {
			_, _ = raw.Write(request)
			time.Sleep(time.Millisecond)
		}
		require.ErrorIs(t, context.Cause(hoarder.Context()), errOverBudget)
		require.NoError(t, consumer.Context().Err())
	})
}

func TestEverythingChargedIsGivenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(64 * mebibyte)
		client := clientOf(t, budgeted(b, serving(echo)))
		for _, size := range []int{0, 5000, mebibyte, 10} {
			requireEchoes(t, client, size)
		}
		time.Sleep(2 * quietSpell)
		require.Zero(t, b.Used(), "by a connection that stays")

		in, options := newInbox()
		c, raw := pipe(t, budgeted(b, options))
		write(t, raw, frameOfSize(t, mebibyte))
		write(t, raw, frameOfSize(t, mebibyte)[:mebibyte/2])
		require.Greater(t, b.Used(), 3*mebibyte/2)
		require.NoError(t, c.Close())
		require.Zero(t, b.Used(), "by one that ends")
		(<-in).Drop()
		require.Zero(t, b.Used(), "and only once")
		require.Zero(t, b.Evicted())
	})
}

func TestBuffersKeptForReuseCostNobodyAConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(8 * mebibyte)
		for range 20 {
			requireEchoes(t, clientOf(t, budgeted(b, serving(echo))), mebibyte)
			synctest.Wait()
		}
		require.Zero(t, b.Evicted())
	})
}

func TestSilentSocketsMakeWayForNewClients(t *testing.T) {
	s := startServer(t, listen(t), ServerOptions{MaxConnections: 3})
	old := dial(t, s)
	requireServed(t, old)
	var silent []net.Conn
	for range 5 {
		silent = append(silent, dialRaw(t, s.listener.Addr().String()))
	}
	requireServed(t, dial(t, s))
	requireServed(t, old)
	_, err := ReadFrame(silent[0])
	require.ErrorContains(t, err, "reset")
	write(t, silent[4], frameOf(t, &Command{}))
	read(t, silent[4])
}
