//go:build interop

package interop

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/files/backup"
	"github.com/gantrymq/gantry/test/harness"
)

// lastRelease is the gantry-node that ./run builds from the last release's commit.
func lastRelease() string { return cached("last-release", "gantry-node") }

func upgradesOneNodeAtATime(t *testing.T) {
	t.Helper()
	d := startFarmWith(t, v4, patientBroker, brokerName, otherBrokerName).layOut(t)
	for _, n := range d.cluster.Nodes {
		n.Binary = lastRelease()
	}
	d.start(t)
	quiet := d.newFeed(t, "quiet")
	quiet.awaitHeld(t, quiet.put(t, 0, 40))
	parked, rewound := quiet.park(t, "parked"), quiet.park(t, "rewound")
	tr := d.startTraffic(t)
	tr.awaitFlow(t, 8)

	var reset api.Change
	for i, n := range d.cluster.Nodes {
		require.Less(t, d.level(t), fsm.Level, "the level waits for every member")
		tr.survive(t, n.ID+" upgraded", 16, func() {
			require.Zero(t, n.Stop())
			n.Binary = harness.Program("gantry-node")
			n.Start()
			await(t, "the cluster is healthy", func() bool { return d.gantryctl(t, "cluster status").Code == 0 })
		})
		// Each version leads the other in turn, and takes changes.
		d.gantryctl(t, "cluster move-leader "+d.cluster.Nodes[(2*i)%3].ID).OK()
		d.awaitPolls(t, 1)
		d.gantryctl(t, "topic create after-"+n.ID+" --queues 1").OK()
		if i == 0 {
			d.gantryctl(t, "offset reset "+rewound+" --topic quiet --to-offset 3 --yes --output json").Decode(&reset)
		}
	}
	awaitEqual(t, "the cluster's level", fsm.Level, func() int { return d.level(t) })

	for _, s := range tr.streams {
		s.stop()
	}
	tr.awaitFlow(t, 0)
	for _, a := range tr.consumers {
		awaitReceived(t, tr.held(t), a)
	}
	tr.awaitSettled(t, tr.consumers...)
	require.Empty(t, d.clamps(""), "no offset went back")
	d.awaitNoDrift(t)
	for _, b := range d.masters {
		for _, n := range d.cluster.Nodes {
			require.Contains(t, b.target().tables(t).topics.Topics, "after-"+n.ID)
		}
	}

	// Offsets and history that the old version stored outlive a broker's crash under the new one.
	d.broker(brokerName).kill(t)
	d.broker(brokerName).start(t)
	d.awaitPolls(t, 1)
	d.awaitRoute(t, quiet.topic, d.names()...)
	require.Equal(t, 3*len(quiet.queues()), quiet.inGantry(rewound))
	d.gantryctl(t, fmt.Sprintf("undo %d --yes", reset.ID)).OK()
	fresh := quiet.put(t, 40, 56)
	quiet.requireResumesWith(t, parked, fresh)
	quiet.requireResumesWith(t, rewound, fresh)
	d.awaitNoDrift(t)
}

// level reads the cluster's command level from a backup.
func (d *deployment) level(t *testing.T) int {
	t.Helper()
	path := filepath.Join(t.TempDir(), "backup")
	d.gantryctl(t, "backup save "+path).OK()
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	_, snapshot, err := backup.Read(file)
	require.NoError(t, err)
	state, err := fsm.ReadSnapshot(bytes.NewReader(snapshot))
	require.NoError(t, err)
	return state.Level()
}
