package cluster_test

import (
	"bytes"
	"crypto/tls"
	"flag"
	"fmt"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

var fullFlood = flag.Bool("full-flood", false, "run every kind of flood, each with 10,000 connections, which takes minutes")

const (
	floodSize = 10000
	// maxFloodedMiB allows for the budget of 256 MiB, each connection's own buffers
	// and stacks, and as much again in garbage.
	maxFloodedMiB = 1536
)

// flood opens connections that each send the same bytes and never read.
type flood struct {
	connections int
	opening     []byte
	trickle     bool
	// heldBack means that a few such connections get no more than the budget has room for.
	heldBack bool
	tls      *tls.Config
}

func (f flood) run(t *testing.T, address string) {
	t.Helper()
	sockets := make([]*net.TCPConn, f.connections)
	t.Cleanup(func() {
		for _, socket := range sockets {
			if socket != nil {
				socket.Close()
			}
		}
	})
	var senders errgroup.Group
	senders.SetLimit(32)
	for i := range sockets {
		senders.Go(func() error {
			conn, err := net.Dial("tcp", address)
			if err != nil {
				return err
			}
			sockets[i] = conn.(*net.TCPConn)
			_ = sockets[i].SetLinger(0) // Leaves no port in TIME_WAIT.
			_ = sockets[i].SetReadBuffer(4 << 10)
			_ = conn.SetDeadline(time.Now().Add(harness.Patience))
			if f.tls != nil {
				conn = tls.Client(conn, f.tls)
			}
			_, _ = conn.Write(f.opening) // The node may hang up at any point.
			return nil
		})
	}
	require.NoError(t, senders.Wait())
	if f.trickle {
		for _, socket := range sockets {
			_, _ = socket.Write([]byte{0})
		}
	}
}

func peakMiB(t *testing.T, node *harness.Node) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", node.Pid()))
	require.NoError(t, err)
	kibibytes, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	require.NoError(t, err)
	return kibibytes >> 10
}

func wireFrame(t *testing.T, request *remoting.Command) []byte {
	t.Helper()
	frame, err := remoting.AppendFrame(nil, request)
	require.NoError(t, err)
	return frame
}

// The floods take turns, and run apart from the parallel tests, whose elections they would upset.
func TestAFloodNeitherExhaustsMemoryNorStarvesAHealthyClient(t *testing.T) {
	dir := newCertDir(t)
	huge := wireFrame(t, &remoting.Command{Body: make([]byte, remoting.MaxFrameSize-1024)})
	read := wireFrame(t, harness.Request(remoting.GetKVConfig, "namespace", "n", "key", "k"))
	pull := wireFrame(t, pullRequest(remoting.PullMessage, "flood", "orders", 0, -1, 20*time.Second))
	floods := map[string]flood{
		"announce and trickle": {connections: floodSize, opening: huge[:200], trickle: true},
		"send most":            {connections: 120, opening: huge[:15<<20]},
		"never read":           {connections: 150, opening: bytes.Repeat(read, 64), heldBack: true},
	}
	if *fullFlood {
		floods["send a little"] = flood{opening: huge[:66<<10]}
		floods["send a little by TLS"] = flood{opening: huge[:66<<10], tls: dir.clientConfig(t)}
		floods["hoard held pulls"] = flood{opening: bytes.Repeat(pull, 100)}
	}
	for name, f := range floods {
		if *fullFlood {
			f.connections = floodSize
		}
		t.Run(name, func(t *testing.T) {
			node := startTLSNode(t, dir, "--tls-allow-plain")
			healthy := node.Dial()
			healthy.CreateTopic("orders", 1)
			healthy.Succeed(harness.Request(remoting.PutKVConfig, "namespace", "n", "key", "k", "value", strings.Repeat("v", 60<<10)))
			// A commit ignores its body, so it can stand for a message.
			large := harness.CommitRequest("billing", "orders", 0, 40)
			large.Body = make([]byte, 4<<20)

			var during errgroup.Group
			flooded := make(chan struct{})
			during.Go(func() error {
				for {
					if _, err := healthy.Conn.Call(t.Context(), large); err != nil {
						return err
					}
					select {
					case <-flooded:
						return nil
					case <-time.After(5 * harness.Poll):
					}
				}
			})
			f.run(t, node.Addr)
			close(flooded)
			require.NoError(t, during.Wait())

			node.Dial().Succeed(large)
			require.EqualValues(t, 40, healthy.Offset("billing", "orders", 0))
			if f.heldBack && !*fullFlood {
				require.NotContains(t, node.Log(), "connections hold too much memory")
			} else if !f.trickle {
				node.AwaitLog("connections hold too much memory")
			}
			t.Logf("%d connections: peak RSS %d MiB", f.connections, peakMiB(t, node))
			require.Less(t, peakMiB(t, node), maxFloodedMiB)
		})
	}
}
