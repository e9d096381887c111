package cluster_test

import (
	"archive/zip"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// Each format has a data directory and a backup in testdata, which every later
// version must open. They hold what writeFixtures stores, and are never rewritten.
var newFixtures = flag.String("write-fixtures", "", "add the fixtures of a new format under this name, such as format2")

func TestEveryStoredFormatStillOpensWhole(t *testing.T) {
	t.Parallel()
	if *newFixtures != "" {
		writeFixtures(t, filepath.Join("testdata", *newFixtures))
	}
	for _, format := range []string{"testdata/format1"} {
		archive, err := zip.OpenReader(format + ".data.zip")
		require.NoError(t, err)
		old := harness.NewCluster(t, 1)
		require.NoError(t, os.CopyFS(old.Nodes[0].DataDir, archive))
		archive.Close()
		old.Start()
		past := changeBy(old.Nodes[0], "offset", "restore", "--group", "billing", "--at", firstCheckpointOf(t, old.Nodes[0]), "--dry-run")
		require.Equal(t, []string{"orders/0 41>40"}, movesOf(past))
		requireFixtureContents(t, old.Nodes[0])

		restored := harness.StartCluster(t, 1).Nodes[0]
		restored.Ctl("backup", "restore", format+".backup", "--yes").OK()
		requireFixtureContents(t, restored)
	}
}

func firstCheckpointOf(t *testing.T, node *harness.Node) (unixMillis string) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(node.DataDir, "checkpoints", "*.full"))
	require.NoError(t, err)
	return filepath.Base(files[0])[2:15]
}

func requireFixtureContents(t *testing.T, node *harness.Node) {
	t.Helper()
	client := node.Dial()
	require.Equal(t, map[string]offsetRow{
		"orders@billing": {0: 41, 2: 9007199254740993}, "orders@audit": {0: 40, 2: 9007199254740993},
	}, dumpOffsets(t, client))
	var topics api.Topics
	node.Ctl("topic", "list", "-o", "json").Decode(&topics)
	require.Equal(t, []api.Topic{{
		Name: "orders", Broker: "broker-a", ReadQueues: 4, WriteQueues: 4, Perm: 6, FilterType: "SINGLE_TAG", Attributes: map[string]string{"message.type": "FIFO"}, Groups: 2,
	}}, topics.Topics)
	require.Contains(t, string(listedGroups(t, client)["billing"]), `"retryMaxTimes":3`)
	require.Equal(t, "broker-a:4", client.Succeed(harness.Request(remoting.GetKVConfig, "namespace", "N", "key", "orders")).Fields.Get("value"))
	node.Ctl("undo", "4", "--yes").OK()
	require.Empty(t, storedRow(t, client, "audit", "orders"), "change 4 was the clone")
}

// writeFixtures leaves some of the data in a snapshot, and the rest in the log alone.
func writeFixtures(t *testing.T, name string) {
	t.Helper()
	require.NoFileExists(t, name+".backup", "a format's fixtures are written once")
	c := harness.StartCluster(t, 1)
	node := c.Nodes[0]
	node.Ctl("topic", "create", "orders", "--queues", "4", "--attribute", "message.type=FIFO").OK()
	commitRow(t, node.Dial(), "billing", "orders", offsetRow{0: 40, 2: 9007199254740993})
	node.Dial().Succeed(bodyRequest(remoting.UpdateGroup, `{"groupName":"billing","retryMaxTimes":3}`))
	node.Dial().Succeed(harness.Request(remoting.PutKVConfig, "namespace", "N", "key", "orders", "value", "broker-a:4"))
	require.Zero(t, node.Stop())
	require.NoError(t, os.RemoveAll(filepath.Join(node.DataDir, "checkpoints")))

	node.Flags = []string{"--snapshot-entries", "4"}
	c.Start()
	node.AwaitLog("snapshot complete")
	require.Zero(t, node.Stop())
	node.Flags = nil
	c.Start()
	node.Ctl("offset", "clone", "billing", "audit", "--yes", "--request-id", "fixture").OK()
	node.Dial().Commit("billing", "orders", 0, 41)
	node.Ctl("backup", "save", name+".backup").OK()
	node.Kill()

	file, err := os.Create(name + ".data.zip")
	require.NoError(t, err)
	archive := zip.NewWriter(file)
	require.NoError(t, archive.AddFS(os.DirFS(node.DataDir)))
	require.NoError(t, archive.Close())
	require.NoError(t, file.Close())
}
