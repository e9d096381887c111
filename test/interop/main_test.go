//go:build interop

// Package interop proves that RocketMQ's own tools and clients work against
// Gantry, and compares Gantry with a real broker. Start it with ./run.
package interop

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/test/harness"
)

// cacheVariable names the directory in which ./run left the jars and drivers.
const cacheVariable = "GANTRY_INTEROP_CACHE"

// clientPatience bounds a wait on a client's own timers. The longest chain is
// the Go client's: a pull lost for 33 s, a 10 s pause and a 20 s rebalance.
const clientPatience = 100 * time.Second

// poll is slower than the harness's, since dozens of tests wait at once.
const poll = 100 * time.Millisecond

func TestMain(m *testing.M) {
	err := checkEnvironment()
	if err == nil {
		err = os.RemoveAll(cached("logs"))
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%v; start these tests with test/interop/run\n", err)
		os.Exit(1)
	}
	os.Exit(harness.Main(m))
}

func checkEnvironment() error {
	if os.Getenv(cacheVariable) == "" {
		return errors.New(cacheVariable + " is not set")
	}
	return harness.CheckIsolation()
}

func cached(path ...string) string {
	return filepath.Join(os.Getenv(cacheVariable), filepath.Join(path...))
}

// eventually retries check until it makes no failed assertion.
func eventually(t *testing.T, check func(c *assert.CollectT)) {
	t.Helper()
	defer logIfSlow(t, time.Now())
	require.EventuallyWithT(t, check, clientPatience, poll)
}

// logIfSlow points to the waits that a busier machine would turn into failures.
func logIfSlow(t *testing.T, start time.Time) {
	t.Helper()
	if waited := time.Since(start); waited > harness.Patience/2 {
		t.Logf("waited %s", waited.Round(time.Second))
	}
}

// await waits until something has happened. It runs done on the test's own
// goroutine, so done may assert what must hold all the while.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	tick := time.NewTicker(poll)
	defer tick.Stop()
	defer logIfSlow(t, time.Now())
	for start := time.Now(); !done(); <-tick.C {
		require.Less(t, time.Since(start), clientPatience, "waiting until %s", what)
	}
}
