//go:build interop

package interop

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/internal/files/offsetfile"
)

// startWithHistory is a target on which billing has read part of orders, and archive all of it.
func startWithHistory(t *testing.T, _ ...string) *target {
	t.Helper()
	g := startTarget(t)
	g.createTopic(t, "orders", 2)
	g.createGroup(t, "billing", "orders", 40, 41)
	g.createGroup(t, "archive", "orders", 100, 101)
	if g.cluster == nil {
		// A real queue ends at its last message, not at its highest offset.
		g.send(t, "orders", 100, 101)
	}
	return g
}

func TestMqadminShowsProgress(t *testing.T) {
	eachRelease(t, startWithHistory, func(t *testing.T, a tools) {
		t.Helper()
		progress := a.run(t, "consumerProgress -g billing")
		progress.has(t, "orders broker-a 0 100 40 60", "orders broker-a 1 101 41 60", "Diff Total: 120")
		for _, table := range []output{progress, a.run(t, "consumerProgress -g billing -s true")} {
			saved, err := offsetfile.Read("progress", []byte(table))
			require.NoError(t, err)
			require.Equal(t, []offsetfile.Offset{
				{Broker: "broker-a", Topic: "orders", Offset: 40}, {Broker: "broker-a", Topic: "orders", Queue: 1, Offset: 41},
			}, saved.Offsets)
		}
		a.run(t, "consumerProgress").has(t, "billing 0 OFFLINE 0 120", "archive 0 OFFLINE 0 0")
		a.run(t, "topicStatus -t orders").has(t, "broker-a 0 0 100", "broker-a 1 0 101")
		a.run(t, "statsAll").has(t, "orders billing 120", "orders archive 0")
		a.run(t, "brokerConsumeStats -b "+a.broker).
			has(t, "orders billing broker-a 0 100 40 60", "orders archive broker-a 1 101 101 0", "Diff Total: 120")
	})
}

func TestMqadminMovesAnOfflineGroup(t *testing.T) {
	eachRelease(t, startWithHistory, func(t *testing.T, a tools) {
		t.Helper()
		a.createGroup(t, "audit", "orders")
		a.run(t, "cloneGroupOffset -s billing -d audit -t orders").has(t, "clone group offset success")
		require.Equal(t, map[int]int64{0: 40, 1: 41}, a.offsets(t, "audit", "orders"))

		a.run(t, "skipAccumulatedMessage -g billing -t orders").has(t, "broker-a 0 100", "broker-a 1 101")
		require.Equal(t, map[int]int64{0: 100, 1: 101}, a.offsets(t, "billing", "orders"))

		a.run(t, "resetOffsetByTime -g billing -t orders -s 0").has(t, "broker-a 0 0", "broker-a 1 0")
		require.Equal(t, map[int]int64{0: 0, 1: 0}, a.offsets(t, "billing", "orders"))

		if a.release == v5 {
			a.run(t, "resetOffsetByTime -g billing -t orders -s 0 -q 1 -o 7 -b "+a.broker).has(t, "reset consumer offset to 7")
			require.Equal(t, map[int]int64{0: 0, 1: 7}, a.offsets(t, "billing", "orders"))
		}

		// A real broker discards these commits, and reports success, until a consumer has pulled.
		if a.cluster != nil {
			a.run(t, "cloneGroupOffset -s audit -d billing -t orders")
			require.Equal(t, map[int]int64{0: 40, 1: 41}, a.offsets(t, "billing", "orders"))
		}
	})
}

func TestTheAdminAPIClonesOneTopicOrAll(t *testing.T) {
	eachRelease(t, startGantry, func(t *testing.T, a tools) {
		t.Helper()
		for _, topic := range []string{"orders", "refunds"} {
			a.createTopic(t, topic, 2)
			a.createGroup(t, "billing", topic, 40, 1<<53+1)
		}
		want := map[int]int64{0: 40, 1: 1<<53 + 1}

		_, err := a.api("cloneGroupOffset", "billing", "one", "orders", "true")
		require.NoError(t, err)
		require.Equal(t, want, a.offsets(t, "one", "orders"))
		require.Empty(t, a.offsets(t, "one", "refunds"))

		_, err = a.api("cloneGroupOffset", "billing", "all", "", "false")
		require.NoError(t, err)
		require.Equal(t, want, a.offsets(t, "all", "orders"))
		require.Equal(t, want, a.offsets(t, "all", "refunds"))

		// A clone's destination has offsets and has never had a member.
		a.run(t, "consumerProgress -g all").has(t, "refunds broker-a 1 9007199254740993 9007199254740993 0")

		a.createGroup(t, "idle", "orders")
		_, err = a.api("cloneGroupOffset", "idle", "one", "orders", "true")
		require.ErrorContains(t, err, "no offsets")
		require.Equal(t, want, a.offsets(t, "one", "orders"))
	})
}
