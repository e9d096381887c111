package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/files/brokerfile"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/test/harness"
)

const (
	importedOffsets = `{"offsetTable":{"orders@billing":{0:42,2:40},"orders@billing@broadcast":{0:3}}}`
	importedTopics  = `{"topicConfigTable":{"orders":{"topicName":"orders","readQueueNums":3,"writeQueueNums":3,"attributes":{"message.type":"FIFO"}},
		"TBW102":{"topicName":"TBW102","readQueueNums":5,"writeQueueNums":5,"perm":7},"mq-1.example.com":{"readQueueNums":1}}}`
	importedGroups = `{"subscriptionGroupTable":{"billing":{"groupName":"billing","retryMaxTimes":3},"TOOLS_CONSUMER":{"consumeEnable":false}}}`
)

// brokerFolder writes a broker's three files, leaving out those given as "".
func brokerFolder(t *testing.T, offsets, topics, groups string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{"consumerOffset.json": offsets, "topics.json": topics, "subscriptionGroup.json": groups} {
		if text != "" {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
	}
	return dir
}

func exportedTables(t *testing.T, node *harness.Node) brokerfile.Tables {
	t.Helper()
	dir := t.TempDir()
	node.Ctl("export", "--dir", dir).OK()
	files, _, err := brokerfile.Collect([]string{dir})
	require.NoError(t, err)
	tables, err := brokerfile.Read(files)
	require.NoError(t, err)
	return tables
}

// startImportTarget starts a node of the test's own, since an export covers
// everything. It has rows that the imported files replace, and one that they lack.
func startImportTarget(t *testing.T) (*harness.Node, *harness.Client) {
	t.Helper()
	t.Parallel()
	node := harness.StartCluster(t, 1).Nodes[0]
	client := node.Dial()
	client.CreateTopic("orders", 2)
	commitRow(t, client, "billing", "orders", offsetRow{0: 50, 1: 7})
	commitRow(t, client, "audit", "orders", offsetRow{0: 9})
	return node, client
}

func TestImportShowsItsDiffAndWritesNothingUntilToldTo(t *testing.T) {
	node, _ := startImportTarget(t)
	before, dir := exportedTables(t, node), brokerFolder(t, importedOffsets, importedTopics, importedGroups)

	plan := changeBy(node, "import", dir, "--dry-run")
	require.Equal(t, []string{"orders/0 50>42", "orders/1 7>none", "orders/2 none>40", "orders/0 none>3"}, movesOf(plan))
	require.Equal(t, "billing@broadcast", plan.Moves[3].Group)
	require.Equal(t, api.Totals{Queues: 4, Topics: 3, Groups: 2, Replayed: 8, Uncounted: 3}, plan.Totals)
	require.Empty(t, plan.Warnings)
	require.Regexp(t, `billing.*orders.*50.*42`, node.Ctl("import", dir, "--dry-run").OK())

	requireExit(t, node.Ctl("import", dir), 2, "--yes")
	require.Equal(t, before, exportedTables(t, node))
}

func TestImportedRowsReplaceStoredOnesEvenOfTheSystem(t *testing.T) {
	node, client := startImportTarget(t)
	node.Ctl("import", brokerFolder(t, "", `{"topicConfigTable":{"TBW102":{}}}`, `{"subscriptionGroupTable":{"TOOLS_CONSUMER":{}}}`), "--yes").OK()
	node.Ctl("import", brokerFolder(t, importedOffsets, importedTopics, importedGroups), "--yes").OK()

	require.Equal(t, map[string]offsetRow{
		"orders@billing": {0: 42, 2: 40}, "orders@billing@broadcast": {0: 3}, "orders@audit": {0: 9},
	}, dumpOffsets(t, client))
	topics := bodyOf[body.TopicTable[fsm.TopicConfig]](t, client.Succeed(harness.Request(remoting.GetAllTopicConfig))).Topics
	require.EqualValues(t, 3, topics["orders"].ReadQueues)
	require.Equal(t, fsm.Attributes{"message.type": "FIFO"}, topics["orders"].Attributes)
	require.EqualValues(t, 5, topics["TBW102"].ReadQueues)
	require.EqualValues(t, 1, topics["mq-1.example.com"].ReadQueues)
	groups := bodyOf[body.GroupTable[fsm.GroupConfig]](t, client.Succeed(harness.Request(remoting.GetAllGroupConfig))).Groups
	require.EqualValues(t, 3, groups["billing"].RetryMaxTimes)
	require.Contains(t, groups, "TOOLS_CONSUMER")
	require.False(t, groups["TOOLS_CONSUMER"].ConsumeEnable)
}

func TestImportKeepsAndReportsOffsetsOfUnknownTopicsAndGroups(t *testing.T) {
	node, client := startImportTarget(t)
	change := changeBy(node, "import", brokerFolder(t, `{"offsetTable":{"gone@billing":{0:5},"orders@ghost":{1:6}}}`, "", importedGroups), "--yes")
	require.Equal(t, []string{"offsets are kept for unknown topics: gone", "offsets are kept for unknown groups: ghost"}, change.Warnings)
	require.Equal(t, offsetRow{0: 5}, storedRow(t, client, "billing", "gone"))
	require.Equal(t, offsetRow{1: 6}, storedRow(t, client, "ghost", "orders"))
}

func TestOneBadFileKeepsTheWholeImportOut(t *testing.T) {
	node, _ := startImportTarget(t)
	before := exportedTables(t, node)
	for offsets, want := range map[string]string{
		importedOffsets[:40]:                    "consumerOffset.json: line 1, column 41: the file is cut off",
		"\r\n":                                  "consumerOffset.json: the file is empty",
		"{\x00\x00\x00\x00\x00\x00\x00\x00\x00": "found a zero byte",
		`{"offsetTable":{"orders@billing":{0:1},"z@z":{0:1.5}}}`:       `consumerOffset.json: line 1, column 47: z@z: queue 0 has the offset "1.5"`,
		`{"offsetTable":{"orders@billing":{0:1},"orders@billing":{}}}`: "consumerOffset.json: line 1, column 40: row orders@billing is ambiguous",
	} {
		requireExit(t, node.Ctl("import", brokerFolder(t, offsets, importedTopics, importedGroups), "--yes"), 2, want)
	}

	first, second := brokerFolder(t, importedOffsets, "", ""), brokerFolder(t, strings.Replace(importedOffsets, "42", "43", 1), "", "")
	refused := node.Ctl("import", first, second, "--yes")
	requireExit(t, refused, 2, filepath.Join(first, "consumerOffset.json"))
	require.Contains(t, refused.Stderr, filepath.Join(second, "consumerOffset.json"))
	require.Equal(t, before, exportedTables(t, node))
}

func TestAnExportRecreatesItsClusterElsewhere(t *testing.T) {
	source, _ := startImportTarget(t)
	source.Ctl("import", brokerFolder(t, importedOffsets, importedTopics, importedGroups), "--yes").OK()
	dir := t.TempDir()
	source.Ctl("export", "--dir", dir).OK()
	require.Zero(t, changeBy(source, "import", dir, "--dry-run").Totals)

	target := harness.StartCluster(t, 1).Nodes[0]
	target.Ctl("import", dir, "--yes").OK()
	require.Equal(t, exportedTables(t, source), exportedTables(t, target))
	require.EqualValues(t, 40, target.Dial().Offset("billing", "orders", 2))
}

func TestUndoTakesBackAWholeImport(t *testing.T) {
	node, _ := startImportTarget(t)
	before := exportedTables(t, node)
	change := changeBy(node, "import", brokerFolder(t, importedOffsets, importedTopics, importedGroups), "--yes")
	require.NotEqual(t, before, exportedTables(t, node))
	node.Ctl("undo", fmt.Sprint(change.ID), "--yes").OK()
	require.Equal(t, before, exportedTables(t, node))
}

func TestAnImportLargerThanALogEntryIsOneChangeOnEveryNode(t *testing.T) {
	t.Parallel()
	const rowCount, queues = 25_000, 4
	var want brokerfile.Tables
	for i := range rowCount {
		row := brokerfile.Row{Group: fmt.Sprintf("group-%03d", i/100), Topic: fmt.Sprintf("a-topic-with-a-name-of-some-length-%03d", i%100)}
		for queue := range queues {
			row.Offsets = append(row.Offsets, int64(1<<40+i*queues+queue))
		}
		want.Rows = append(want.Rows, row)
	}
	files, err := brokerfile.Write(want, nil)
	require.NoError(t, err)

	c := harness.StartCluster(t, 3, "--election-timeout", "1s")
	follower := c.Followers()[0]
	out := follower.Ctl("import", brokerFolder(t, string(files[0].Data), "", ""), "--yes", "--output", "json")
	var change api.Change
	out.Decode(&change)
	require.Equal(t, rowCount*queues, change.Totals.Queues)
	require.Contains(t, out.Stderr, "Sent 100%")
	require.Equal(t, []string{"import"}, historyKinds(follower))
	for _, node := range c.Nodes {
		require.Equal(t, want.Rows, exportedTables(t, node).Rows, node.ID)
	}

	follower.Ctl("undo", fmt.Sprint(change.ID), "--yes").OK()
	require.Empty(t, exportedTables(t, follower).Rows)
}
