// Package cluster_test checks Gantry's promises on real processes, through
// the interfaces its users have.
package cluster_test

import (
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/test/harness"
)

var (
	shared     harness.Shared
	namesTaken atomic.Int64
)

func TestMain(m *testing.M) {
	code := harness.Main(m)
	shared.Close()
	os.Exit(code)
}

// sharedCluster makes the test parallel and returns the cluster that has no faults.
func sharedCluster(t *testing.T) *harness.Cluster {
	t.Helper()
	t.Parallel()
	return shared.For(t)
}

// unique returns a name that no other test uses, nor any that contains it.
func unique(name string) string { return fmt.Sprintf("%s-%05d", name, namesTaken.Add(1)) }

// awaitValue polls on the test's own goroutine, so get may fail the test.
func awaitValue[T any](t *testing.T, want T, get func() T, msgAndArgs ...any) {
	t.Helper()
	got := get()
	for end := time.Now().Add(harness.Patience); !assert.ObjectsAreEqual(want, got) && time.Now().Before(end); got = get() {
		time.Sleep(harness.Poll)
	}
	require.Equal(t, want, got, msgAndArgs...)
}
