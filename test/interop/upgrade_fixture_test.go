//go:build interop && capture

package interop

import (
	"archive/zip"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/test/harness"
)

var fixtureName = flag.String("fixture", "", "the name under which TestWriteAttachedFixture adds files to ../upgrade/testdata")

// TestWriteAttachedFixture has the last release's node write what ../upgrade opens:
//
//	test/interop/run -tags=interop,capture -run WriteAttachedFixture -fixture level2
//
// Some of the data is in a snapshot, and the rest in the log alone.
func TestWriteAttachedFixture(t *testing.T) {
	name := filepath.Join("../upgrade/testdata", *fixtureName)
	require.NotEmpty(t, *fixtureName, "name the fixture with -fixture")
	require.NoFileExists(t, name+".backup", "a fixture is written once")

	f := startNameServer(t, v5)
	// A node that opens the fixture may dial these, so the test that opens it claims them.
	for broker, addr := range map[string]string{brokerA: "127.0.0.1:10101", brokerB: "127.0.0.1:10105"} {
		f.masters[broker] = f.newBroker(broker, t.TempDir(), slices.Concat(farmSettings, patientBroker)...)
		f.masters[broker].Addr = addr
		f.masters[broker].start(t)
	}
	a, b := f.broker(brokerA), f.broker(brokerB)
	f.createTopic(t, ledger, 2)
	f.createTopic(t, "scratch", 1)
	a.target().send(t, ledger, 20, 21)
	b.target().send(t, ledger, 22, 23)

	d := &deployment{farm: f, cluster: harness.NewCluster(t, 1, append(f.attachFlags(), "--manage")...)}
	node, s := d.cluster.Nodes[0], &site{farm: f, gantry: d.cluster}
	node.Binary = lastRelease()
	d.start(t)
	s.seed(t, 5, "audit")
	flushed := a.flush(t)
	s.seed(t, 15, "audit")
	a.kill(t)
	a.leave(t, flushed)
	a.start(t)
	await(t, "the loss is flagged", func() bool { return s.listed(t, brokerA).Losses == 2 })

	d.awaitRoute(t, ledger, brokerA, brokerB)
	billing := startConsumer(t, golang, node.Addr, ledger, "billing")
	await(t, "the relayed group has committed all", func() bool {
		billing.must(t, "commit")
		return s.stored(t, "billing") == position{20, 21, 22, 23}
	})
	feed{ledger, f.names(), d}.awaitOwner(t, "billing", "gantry")
	billing.stop(t)
	s.awaitPolls(t)

	b.kill(t)
	s.change(t, "offset reset billing --topic ledger --to-offset 3")
	s.awaitActual(t, "billing", position{3, 3, -1, -1})
	s.awaitPolls(t)
	require.Zero(t, node.Stop())
	flags := node.Flags
	node.Flags = append(slices.Clone(flags), "--snapshot-entries", "4")
	d.cluster.Start()
	node.AwaitLog("snapshot complete")
	require.Zero(t, node.Stop())
	node.Flags = flags
	d.cluster.Start()
	s.awaitPolls(t)
	s.change(t, "offset clone audit copy --request-id fixture")
	node.Ctl("topic", "create", "invoices", "--queues", "4", "--attribute", "message.type=FIFO")
	node.Ctl("topic", "delete", "scratch", "--yes")
	await(t, "only the dead broker's deliveries are pending", func() bool {
		return s.listed(t, brokerA).Pending == 0 && slices.ContainsFunc(read[api.Brokers](t, s, "/v1/brokers").Pending, func(d api.Delivery) bool { return d.Delete })
	})
	for _, command := range []string{"broker list -o json", "history", "topic list", "group describe billing", "group describe audit"} {
		t.Logf("%s\n%s", command, s.ctl(t, command).Stdout)
	}
	node.Ctl("backup", "save", name+".backup").OK()
	node.Kill()

	file, err := os.Create(name + ".data.zip")
	require.NoError(t, err)
	archive := zip.NewWriter(file)
	require.NoError(t, archive.AddFS(os.DirFS(node.DataDir)))
	require.NoError(t, archive.Close())
	require.NoError(t, file.Close())
}
