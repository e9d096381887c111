//go:build bench

package bench

import (
	"bytes"
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// BenchmarkFlood has connections ask for large replies, and read none.
func BenchmarkFlood(b *testing.B) {
	const connections, requestsEach, budgetMiB = 10_000, 64, 256
	r, gantry := newRow(b, "10,000 connections that never read"), harness.StartCluster(b, 1)
	node := gantry.Nodes[0]
	healthy, read := node.Dial(), harness.Request(remoting.GetKVConfig, "namespace", "n", "key", "k")
	healthy.Succeed(harness.Request(remoting.PutKVConfig, "namespace", "n", "key", "k", "value", strings.Repeat("v", 60<<10)))
	frame, err := remoting.AppendFrame(nil, read)
	require.NoError(b, err)
	requests := bytes.Repeat(frame, requestsEach)

	ctx, stop := context.WithCancel(b.Context())
	var probing, flooding errgroup.Group
	var slowest time.Duration
	probing.Go(func() error {
		return probe{conn: healthy.Conn, request: func(int64) *remoting.Command { return read }, want: remoting.Success}.run(ctx, &slowest)
	})
	flooding.SetLimit(32)
	for range connections {
		flooding.Go(func() error {
			conn, err := net.Dial("tcp", node.Addr)
			if err == nil {
				b.Cleanup(func() { conn.Close() })
				_ = conn.(*net.TCPConn).SetReadBuffer(4 << 10)
				_, _ = conn.Write(requests) // The node may hang up at any point.
			}
			return err
		})
	}
	require.NoError(b, flooding.Wait())
	tableScene{b: b, gantry: gantry}.awaitQuiet()
	stop()
	require.NoError(b, probing.Wait())
	peak := peakMiB(b, gantry)
	r.series("peak memory", "MiB").add(peak)
	r.series("slowest request of a client that reads", "ms").add(millis(slowest))
	r.atMost("peak memory, MiB", peak, 2*budgetMiB)
}
