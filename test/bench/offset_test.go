//go:build bench

package bench

import (
	"testing"

	"github.com/gantrymq/gantry/test/harness"
)

func BenchmarkOffsets(b *testing.B) {
	gantry, consumers := harness.StartCluster(b, 3), newConsumers()
	queried, single, committed := newRow(b, "Linearizable queries, 1,024 in flight"), newRow(b, "One commit at a time"), newRow(b, "Commits, 1,024 in flight")
	for _, via := range []struct {
		name string
		node *harness.Node
	}{{"leader", gantry.Leader()}, {"follower", gantry.Followers()[0]}} {
		rate, p99 := committed.series(via.name, "/s"), committed.series(via.name+", p99", "ms")
		p50, queryRate := single.series(via.name+", p50", "ms"), queried.series(via.name, "/s")
		for range *rounds {
			result := drive(b, via.node.Addr, consumers, commits, slotsEach, *roundTime)
			rate.add(result.PerSecond())
			p99.add(millis(result.P99))
			p50.add(millis(drive(b, via.node.Addr, consumers[:1], commits, 1, *roundTime).P50))
			queryRate.add(drive(b, via.node.Addr, consumers, queries, slotsEach, *roundTime).PerSecond())
			for _, n := range gantry.Nodes {
				verifyStored(b, n.Addr, consumers)
			}
		}
	}
}
