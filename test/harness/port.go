package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

// FreeAddress reserves a loopback address until the test ends.
//
// The port lies below the kernel's ephemeral range, so no outgoing connection
// takes it while its server restarts. Holding the UDP port of the same number
// keeps other tests, in any process, from choosing it.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	for range 1000 {
		addr := fmt.Sprintf("127.0.0.1:%d", 12000+rand.IntN(20000))
		claim, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		tb.Cleanup(func() { claim.Close() })
		if probe, err := net.Listen("tcp", addr); err == nil {
			probe.Close()
			return addr
		}
	}
	require.FailNow(tb, "no free loopback port")
	return ""
}
