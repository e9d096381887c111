//go:build interop

package interop

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
)

// Told "no leader", Java 4 would take the offset for missing and start at the queue's end.
func TestAConsumerStartedWithNoLeaderResumesAtItsStoredOffset(t *testing.T) {
	t.Parallel()
	const stored, end = 40, 100
	g := startGantry(t)
	g.createTopic(t, orders, 1)
	g.createGroup(t, "archive", orders, end)

	type consumer struct {
		library *driver
		kind    kind
		tap     *tap
	}
	consumers := map[string]consumer{} // by group
	for _, library := range libraries {
		for _, k := range []kind{push, litePull} {
			group := library.name + "-" + string(k)
			g.createGroup(t, group, orders, stored)
			consumers[group] = consumer{library, k, startTap(t, []string{g.nameServer}, []string{g.broker})}
		}
	}

	for _, n := range g.cluster.Nodes {
		if n.Addr != g.broker {
			n.Kill()
		}
	}
	for _, n := range g.cluster.Nodes {
		await(t, "there is no leader", func() bool { return n.KnownLeader() == "" })
	}
	for group, c := range consumers {
		startClient(t, c.library, c.kind, c.tap.nameServer, group)
	}
	for group, c := range consumers {
		await(t, group+" has given up on a query and asked again", func() bool {
			require.Empty(t, c.tap.pulls(orders), "%s started without its offset", group)
			return len(c.tap.seen(orders, remoting.QueryConsumerOffset)) >= 2
		})
	}

	g.cluster.Start()
	for group, c := range consumers {
		await(t, group+" pulls", func() bool { return len(c.tap.pulls(orders)) > 0 })
		for _, pull := range c.tap.pulls(orders) {
			require.EqualValues(t, stored, number(pull.request, "queueOffset"), group)
		}
		require.Equal(t, map[int]int64{0: stored}, g.offsets(t, group, orders), group)
	}
}
