package headroom

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyASmallBusyHeapGetsHeadroom(t *testing.T) {
	require.Equal(t, 800, percent(1<<20, time.Millisecond))
	require.Equal(t, 200, percent(16<<20, time.Millisecond))
	require.Equal(t, 100, percent(17<<20, time.Millisecond))
	require.Equal(t, 100, percent(largeHeapBytes-1, time.Millisecond))
	require.Equal(t, 35, percent(largeHeapBytes, time.Millisecond))
	require.Equal(t, 100, percent(1<<20, time.Minute))
}

func TestHeadroomEndsWhenTheHeapGrows(t *testing.T) {
	settlesAt := func(want uint64) {
		t.Helper()
		require.Eventually(t, func() bool {
			runtime.GC()
			setting := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(setting)
			return setting[0].Value.Uint64() == want
		}, 30*time.Second, time.Millisecond)
	}
	Keep()
	settlesAt(800)
	table := make([]byte, maxGarbageBytes)
	settlesAt(100)
	runtime.KeepAlive(table)
}
