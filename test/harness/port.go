package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// FreeAddress reserves a loopback address until the test ends.
//
// The port lies below the kernel's ephemeral range, so no outgoing connection
// takes it while its server restarts. Holding the UDP port of the same number
// keeps other tests, in any process, from choosing it. None is two below another,
// since a standalone node takes that port too.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	for range 1000 {
		addr := fmt.Sprintf("127.0.0.1:%d", 12004+4*rand.IntN(5000))
		claim, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		tb.Cleanup(func() { claim.Close() })
		if IsFree(addr) {
			return addr
		}
	}
	require.FailNow(tb, "no free loopback port")
	return ""
}

// IsFree reports whether a server can listen at an address.
func IsFree(addr string) bool {
	// A process that was forked meanwhile would keep the probe's port until it has been executed.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	probe, err := net.Listen("tcp", addr)
	return err == nil && probe.Close() == nil
}

// FreeBasePort reserves a run of ports for `gantryctl local`, below those that FreeAddress gives out.
func FreeBasePort(tb testing.TB) int {
	tb.Helper()
	for base := 11000; base < 12000; base += 30 {
		if claim, err := net.ListenPacket("udp", fmt.Sprint("127.0.0.1:", base)); err == nil {
			tb.Cleanup(func() { claim.Close() })
			return base
		}
	}
	require.FailNow(tb, "no free run of ports")
	return 0
}

// CheckIsolation fails if a server could be reached from the network.
func CheckIsolation() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("network interface %s is up", i.Name)
		}
	}
	return nil
}
