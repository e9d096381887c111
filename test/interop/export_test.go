//go:build interop

package interop

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// brokerTables is what a server answers to 21, 201 and 43.
type brokerTables struct {
	topics  body.TopicTable[fsm.TopicConfig]
	groups  body.GroupTable[fsm.GroupConfig]
	offsets body.OffsetTable
}

func (g *target) tables(t *testing.T) (all brokerTables) {
	t.Helper()
	for code, table := range map[remoting.Code]any{
		remoting.GetAllTopicConfig: &all.topics, remoting.GetAllGroupConfig: &all.groups, remoting.GetAllConsumerOffset: &all.offsets,
	} {
		require.NoError(t, fastjson.Unmarshal(succeed(t, g.broker, request(code)).Body, table))
	}
	return all
}

// requireEntries compares entries as JSON, in which an empty map equals none.
func requireEntries[T any](t *testing.T, want, got map[string]T, keys ...string) {
	t.Helper()
	for _, key := range keys {
		require.Contains(t, want, key)
		require.Contains(t, got, key)
		require.Equal(t, string(withBody(request(0), want[key]).Body), string(withBody(request(0), got[key]).Body), key)
	}
}

func requireAllEntries[T any](t *testing.T, want, got map[string]T) {
	t.Helper()
	for key := range want {
		requireEntries(t, want, got, key)
	}
}

// fillForTransfer stores values that differ from the defaults, as far as the tools' release knows them.
func (a tools) fillForTransfer(t *testing.T) {
	t.Helper()
	topic := "updateTopic -t orders -r 3 -w 4 -p 4 -u true -b " + a.broker
	group := "updateSubGroup -g billing -d false -m true -q 2 -r 5 -w 2 -b " + a.broker
	if a.release == v5 {
		topic += " -a +message.type=FIFO"
		group += ` -o true -p {"type":"EXPONENTIAL","exponentialRetryPolicy":{"initial":10,"max":900,"multiplier":3}}`
	}
	a.run(t, topic)
	a.run(t, group)
	for queue, offset := range map[int]int64{0: 0, 2: 1<<53 + 1} {
		succeed(t, a.broker, commitRequest("billing", "orders", queue, offset))
	}
}

func TestRealBrokersStartFromAnExport(t *testing.T) {
	eachRelease(t, startGantry, func(t *testing.T, gantry tools) {
		t.Helper()
		gantry.fillForTransfer(t)
		// The 4.9 broker must also start from entries with fields that it does not know.
		tools{gantry.target, v5}.run(t, "updateTopic -t payments -a +message.type=DELAY -b "+gantry.broker)
		home := t.TempDir()
		gantry.cluster.Ctl("export", "--dir", filepath.Join(home, "store", "config")).OK()

		broker := startRocketMQIn(t, gantry.release, home)
		want, got := gantry.tables(t), broker.tables(t)
		requireEntries(t, want.topics.Topics, got.topics.Topics, "orders")
		requireEntries(t, want.groups.Groups, got.groups.Groups, "billing")
		require.Contains(t, got.topics.Topics, "payments")
		require.Equal(t, map[int]int64{0: 0, 2: 1<<53 + 1}, broker.offsets(t, "billing", "orders"))
		require.EqualValues(t, 1<<53+1, number(succeed(t, broker.broker, queryRequest("billing", "orders", 2)), "offset"))
		tools{broker, gantry.release}.run(t, "topicRoute -t orders").has(t, broker.broker)
	})
}

func TestFilesOfRealBrokersAreImported(t *testing.T) {
	eachRelease(t, startGantry, func(t *testing.T, gantry tools) {
		t.Helper()
		home := t.TempDir()
		broker := tools{startRocketMQIn(t, gantry.release, home), gantry.release}
		broker.fillForTransfer(t)
		want := broker.tables(t)

		for flags, wrote := range map[string]string{
			onCluster: "topics groups", onCluster + " -t": "topics", onCluster + " -g": "groups",
			" -t -b " + broker.broker: "topics", " -g -b " + broker.broker: "groups",
		} {
			dir := t.TempDir()
			broker.run(t, "exportMetadata -f "+dir+flags)
			var change struct{ ID json.Number }
			gantry.cluster.Ctl("import", dir, "--yes", "--output", "json").Decode(&change)
			got := gantry.tables(t)
			if strings.Contains(wrote, "topics") {
				requireEntries(t, want.topics.Topics, got.topics.Topics, "orders")
			}
			if strings.Contains(wrote, "groups") {
				requireEntries(t, want.groups.Groups, got.groups.Groups, "billing")
			}
			gantry.cluster.Ctl("undo", change.ID.String(), "--yes").OK()
		}

		// A broker saves offsets on a timer, and may be rewriting a file as it is read.
		eventually(t, func(c *assert.CollectT) {
			saved, _ := os.ReadFile(filepath.Join(home, "store", "config", "consumerOffset.json"))
			require.Contains(c, string(saved), "9007199254740993")
			require.Contains(c, strings.ReplaceAll(string(saved), `"`, ""), "0:0")
			out := gantry.cluster.Ctl("import", filepath.Join(home, "store"), "--yes")
			require.Zero(c, out.Code, out.Stderr)
		})
		got := gantry.tables(t)
		require.Contains(t, want.topics.Topics, "SCHEDULE_TOPIC_XXXX", "system topics are part of the comparison")
		requireAllEntries(t, want.topics.Topics, got.topics.Topics)
		requireAllEntries(t, want.groups.Groups, got.groups.Groups)
		require.Equal(t, map[int]int64{0: 0, 2: 1<<53 + 1}, gantry.offsets(t, "billing", "orders"))
	})
}
