//go:build interop

package interop

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
)

// migrates replaces a group's two instances one at a time: onto Gantry, and back.
func (d *deployment) migrates(t *testing.T, library *driver) { //nolint:thelper // It is the test.
	const batch = 16
	f := d.newFeed(t, "migration-"+library.name)
	live := []*application{f.consume(t, library, d.nameServer, "app"), f.consume(t, library, d.nameServer, "app")}
	ever, group, total := slices.Clone(live), live[0].group, 0
	settle := func(owner string, direct int) {
		awaitOwners(t, f.queues(), live...)
		f.awaitListed(t, live...)
		awaitReceived(t, f.put(t, total, total+batch), live...)
		total += batch
		f.awaitCommitted(t, total, live...)
		f.awaitOwner(t, group, owner)
		eventually(t, func(c *assert.CollectT) {
			members := d.describe(group).Members
			assert.Len(c, members, len(live))
			assert.Len(c, slices.DeleteFunc(members, func(m api.Member) bool { return !m.Direct }), direct)
			assert.Equal(c, total, f.inGantry(group))
		})
		require.Equal(t, span(0, total), received(t, ever...), "each message must arrive once")
	}
	settle("broker", 2)
	for i, step := range []struct {
		nameServer, owner string
		direct            int
	}{{d.gantry, "broker", 1}, {d.gantry, "gantry", 0}, {d.nameServer, "broker", 1}, {d.nameServer, "broker", 2}} {
		live[i%2].stop(t)
		live[i%2] = f.consume(t, library, step.nameServer, "app")
		ever = append(ever, live[i%2])
		settle(step.owner, step.direct)
	}
}

func (d *deployment) resetsRelayedGroup(t *testing.T, library *driver) { //nolint:thelper // It is the test.
	d.resetsOnce(t, library, d.newFeed(t, "reset-relayed-"+library.name), d.gantry, "gantry")
}

func (d *deployment) resetsMixedGroup(t *testing.T, library *driver) { //nolint:thelper // It is the test.
	d.resetsOnce(t, library, d.newFeed(t, "reset-mixed-"+library.name), d.nameServer, "broker")
}

// resetsOnce rewinds a running group, of which one member is relayed and the other uses nameServer.
func (d *deployment) resetsOnce(t *testing.T, library *driver, f feed, nameServer, owner string) {
	t.Helper()
	members := []*application{f.consume(t, library, d.gantry, "app"), f.consume(t, library, nameServer, "app")}
	group := members[0].group
	f.awaitListed(t, members...)
	awaitOwners(t, f.queues(), members...)
	old := f.put(t, 0, 16)
	awaitReceived(t, old, members...)
	f.awaitCommitted(t, len(old), members...)
	f.awaitOwner(t, group, owner)
	await(t, "Gantry has the offsets", func() bool { return f.inGantry(group) == len(old) })

	d.cluster.Ctl("offset", "reset", group, "--topic", f.topic, "--to-earliest", "--yes").OK()
	want := slices.Sorted(slices.Values(slices.Concat(old, old)))
	eventually(t, func(c *assert.CollectT) { assert.Equal(c, want, received(c, members...)) })
	eventually(t, func(c *assert.CollectT) {
		var list api.Brokers
		d.cluster.Leader().Get("/v1/brokers", &list)
		assert.Empty(c, slices.DeleteFunc(list.Pending, func(p api.Delivery) bool { return p.Group != group }))
	})

	// A second rewind would show as a third delivery, before these could be committed.
	fresh := f.put(t, 16, 32)
	awaitReceived(t, fresh, members...)
	f.awaitCommitted(t, len(old)+len(fresh), members...)
	await(t, "Gantry has the new offsets", func() bool { return f.inGantry(group) == len(old)+len(fresh) })
	require.Equal(t, append(want, fresh...), received(t, members...))
}
