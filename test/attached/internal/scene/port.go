package scene

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/test/harness"
)

// RelayPorts is the width of each node's --relay-ports.
const RelayPorts = 16

// Runs of relay ports lie below the ports that package harness gives out.
const (
	firstRun = 2048
	runs     = (11000 - firstRun) / RelayPorts
)

// freePorts reserves a run of ports until the test ends, and returns the first. As in
// harness.FreeAddress, holding its UDP port keeps other tests from choosing it.
func freePorts(tb testing.TB) int {
	tb.Helper()
	for _, run := range rand.Perm(runs) {
		first := firstRun + run*RelayPorts
		claim, err := net.ListenPacket("udp", fmt.Sprint("127.0.0.1:", first))
		if err != nil {
			continue
		}
		if allFree(first) {
			tb.Cleanup(func() { claim.Close() })
			return first
		}
		claim.Close()
	}
	require.FailNow(tb, "no free run of ports")
	return 0
}

func allFree(first int) bool {
	for port := first; port < first+RelayPorts; port++ {
		if !harness.IsFree(fmt.Sprint("127.0.0.1:", port)) {
			return false
		}
	}
	return true
}
