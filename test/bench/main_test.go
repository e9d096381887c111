//go:build bench

// Package bench measures Gantry beside its peers. Start it with ./run.
//
// A wrong result fails a benchmark. A missed target does not: it is printed.
package bench

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/gantrymq/gantry/test/harness"
)

var (
	rounds    = flag.Int("rounds", 5, "turns that each subject takes")
	roundTime = flag.Duration("round-time", 3*time.Second, "length of a turn under load")
	warmUp    = flag.Duration("warm-up", 30*time.Second, "time under load for each JVM before it is measured")
)

func TestMain(m *testing.M) {
	code := harness.Main(m)
	if code == 0 && printed == 0 {
		fmt.Fprintln(os.Stderr, "No benchmark matches -bench; docs/performance.md has their names.")
		code = 1
	}
	fmt.Print(summary())
	os.Exit(code)
}
