//go:build bench

package bench

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkBrokerTable gives the real broker the table that BenchmarkTableSize starts with.
func BenchmarkBrokerTable(b *testing.B) {
	r, t, broker := newRow(b, "1 million offsets on the broker"), newTable(baseOffsets), startBroker(b)
	broker.Kill()
	config := filepath.Join(broker.Store(), "config")
	require.NoError(b, os.MkdirAll(config, 0o700))
	writeBrokerFiles(b, config, t.part(0, len(t.offsets)))

	start := time.Now()
	broker.Launch(b)
	broker.AwaitRegistered(b)
	r.series("restart", "s").add(time.Since(start).Seconds())
	t.verify(b, broker.Addr)

	t.commit(b, broker.Addr, connections, slotsEach, *warmUp)
	rate := r.series("commits all over the table, 1,024 in flight", "/s")
	for range *rounds {
		rate.add(t.commit(b, broker.Addr, connections, slotsEach, time.Second).PerSecond())
	}
	t.verify(b, broker.Addr)
	r.series("peak memory under load, with a heap of 2 GiB", "MiB").add(peakResidentMiB(b, broker.Pid()))
}
