//go:build bench

package bench

import (
	"testing"
	"time"
)

// BenchmarkBrokerTable gives the real broker the table that BenchmarkTableSize starts with.
func BenchmarkBrokerTable(b *testing.B) {
	r, t, broker := newRow(b, "1 million offsets on the broker"), newTable(baseOffsets), startBroker(b)
	r.series("restart", "s").add(broker.restartWith(t.part(0, len(t.offsets))).Seconds())
	t.verify(b, broker.Addr)

	t.commit(b, broker.Addr, connections, slotsEach, *warmUp)
	rate := r.series("commits all over the table, 1,024 in flight", "/s")
	for range *rounds {
		rate.add(t.commit(b, broker.Addr, connections, slotsEach, time.Second).PerSecond())
	}
	t.verify(b, broker.Addr)
	r.series("peak memory under load, with a heap of 2 GiB", "MiB").add(peakResidentMiB(b, broker.Pid()))
}
