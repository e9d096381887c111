package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/test/harness"
)

func savedAs(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// startShop has group till on three topics.
func startShop(t *testing.T) *harness.Node {
	t.Helper()
	t.Parallel()
	node := harness.StartCluster(t, 1).Nodes[0]
	node.Ctl("import", "--yes", savedAs(t, `{"topicConfigTable":{"sales":{"readQueueNums":3,"writeQueueNums":3},
		"refunds":{"readQueueNums":1,"writeQueueNums":1},"stock":{"readQueueNums":1,"writeQueueNums":1}},
		"offsetTable":{"sales@till":{0:10,1:11,2:12},"refunds@till":{0:20},"stock@till":{0:30}}}`)).OK()
	return node
}

func TestEveryNamedTopicIsMoved(t *testing.T) {
	node := startShop(t)
	both := []string{"--topic", "stock", "--topic", "refunds", "--yes"}
	require.Equal(t, []string{"refunds/0 none>20", "stock/0 none>30"}, movesOf(changeBy(node, append([]string{"offset", "clone", "till", "audit"}, both...)...)))
	require.Equal(t, []string{"refunds/0 20>19", "stock/0 30>29"},
		movesOf(changeBy(node, append([]string{"offset", "reset", "till", "--shift", "-1", "--queue", "0"}, both...)...)))

	requireExit(t, node.Ctl("offset", "clone", "till", "audit", "--topic", "stock,typo", "--yes"), 1, "no offsets on topic typo")
	requireExit(t, node.Ctl("offset", "reset", "till", "--shift", "1", "--topic", "stock,typo", "--yes"), 1, "topic typo does not exist")
	requireExit(t, node.Ctl("offset", "reset", "till", "--from-file", savedAs(t, "stock,0,1"), "--topic", "stock,sales", "--yes"), 2, "of topic sales")
	requireExit(t, node.Ctl("offset", "reset", "till", "--shift", "1", "--topic", " ", "--yes"), 2, "topics is empty")
}

func TestASavedDescriptionOutlastsQueuesAndTopics(t *testing.T) {
	node := startShop(t)
	node.Ctl("import", "--yes", savedAs(t, `{"topicConfigTable":{"%RETRY%till":{}},"offsetTable":{"%RETRY%till@till":{0:1},"gone@till":{0:2}}}`)).OK()
	descriptions := []string{node.Ctl("group", "describe", "till").OK(), node.Ctl("group", "describe", "till", "-o", "json").OK()}

	smaller := harness.StartCluster(t, 1).Nodes[0]
	for topic, queues := range map[string]string{"sales": "2", "refunds": "1", "stock": "1"} {
		smaller.Ctl("topic", "create", topic, "--queues", queues).OK()
	}
	for _, text := range descriptions {
		plan := changeBy(smaller, "offset", "reset", "audit", "--from-file", savedAs(t, text), "--dry-run")
		require.Equal(t, []string{"refunds/0 none>20", "sales/0 none>10", "sales/1 none>11", "stock/0 none>30"}, movesOf(plan))
		require.Subset(t, plan.Warnings, []string{
			"left out %RETRY%till on broker-a, which is another group's retry topic",
			"left out topic gone, which broker-a does not have",
			"left out queues that are gone: queue 2 of sales on broker-a",
		})
	}
	requireExit(t, smaller.Ctl("offset", "reset", "audit", "--from-file", savedAs(t, "sales,0,1\nsales,2,1"), "--yes"), 1, "queue 2 does not exist")

	long := strings.Repeat("x", 70)
	smaller.Ctl("topic", "create", long).OK()
	cut := fmt.Sprintf("#Topic  #QID  #Consumer Offset\nsales  0  1\n%.64s  0  1\n", long)
	requireExit(t, smaller.Ctl("offset", "reset", "audit", "--from-file", savedAs(t, cut), "--yes"), 2, "as mqadmin cuts it off")
}

func TestAnImportedNameCanBeMovedButNotMadeAnew(t *testing.T) {
	node := startShop(t)
	node.Ctl("import", "--yes", savedAs(t, `{"topicConfigTable":{"shop.sales":{"readQueueNums":1},"%RETRY%pop+sales":{"readQueueNums":1},"%RETRY%pop_sales":{"readQueueNums":1}},
		"subscriptionGroupTable":{"shop.till":{}},
		"offsetTable":{"shop.sales@shop.till":{0:3},"stock@pop":{0:9},"%RETRY%pop+sales@pop":{0:4},"%RETRY%pop_sales@pop":{0:2}}}`)).OK()
	require.Equal(t, []string{"shop.sales/0 none>3"}, movesOf(changeBy(node, "offset", "clone", "shop.till", "audit", "--topic", "shop.sales", "--yes")))
	require.Equal(t, []string{"shop.sales/0 3>1"}, movesOf(changeBy(node, "offset", "set", "shop.till", "shop.sales", "1", "--queue", "0")))
	requireExit(t, node.Ctl("offset", "set", "shop.new", "sales", "1"), 2, "may hold only")
	requireExit(t, node.Ctl("offset", "clone", "till", "shop.new", "--yes"), 2, "may hold only")

	for _, command := range [][]string{{"clone", "pop", "copy"}, {"reset", "pop", "--to-earliest"}} {
		plan := changeBy(node, slices.Concat([]string{"offset"}, command, []string{"--dry-run"})...)
		require.Len(t, plan.Moves, 1)
		require.Len(t, plan.Skipped, 2)
		require.Equal(t, []string{"retry-topic", "retry-topic"}, []string{plan.Skipped[0].Reason, plan.Skipped[1].Reason})
	}
	require.Equal(t, []string{"%RETRY%pop+sales/0 4>0"}, movesOf(changeBy(node, "offset", "reset", "pop", "--topic", "%RETRY%pop+sales", "--to-earliest", "--yes")))
	requireExit(t, node.Ctl("offset", "clone", "pop", "copy", "--topic", "%RETRY%pop+sales", "--yes"), 1, "own retry topic")
}

func TestImportSendsAClientsFileToReset(t *testing.T) {
	node := startShop(t)
	file := savedAs(t, `{"offsetTable":{{"brokerName":"broker-a","queueId":1,"topic":"sales"}:5}}`)
	requireExit(t, node.Ctl("import", file, "--yes"), 2, "offset reset GROUP --from-file")
	require.Equal(t, []string{"sales/1 11>5"}, movesOf(changeBy(node, "offset", "reset", "till", "--from-file", file, "--yes")))
}
