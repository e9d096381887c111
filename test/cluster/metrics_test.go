package cluster_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// samples go by name and labels, as the text format spells those.
type samples map[string]float64

// askForScrape returns once the request is sent, which works on a frozen node too.
func askForScrape(t *testing.T, n *harness.Node) (answer func() samples) {
	t.Helper()
	conn, err := net.Dial("tcp", n.HTTPAddr)
	require.NoError(t, err)
	request, err := http.NewRequest(http.MethodGet, n.URL("/metrics"), nil)
	require.NoError(t, err)
	require.NoError(t, request.Write(conn))
	return func() samples {
		defer conn.Close()
		require.NoError(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
		response, err := http.ReadResponse(bufio.NewReader(conn), request)
		require.NoError(t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, response.StatusCode, "%s", text)
		values := samples{}
		for line := range strings.Lines(string(text)) {
			if i := strings.LastIndexByte(line, ' '); line[0] != '#' {
				values[line[:i]], err = strconv.ParseFloat(strings.TrimSpace(line[i:]), 64)
				require.NoError(t, err)
			}
		}
		return values
	}
}

// scrapeSum adds up the nodes' samples.
func scrapeSum(t *testing.T, nodes ...*harness.Node) samples {
	t.Helper()
	sum := samples{}
	for _, n := range nodes {
		for series, value := range askForScrape(t, n)() {
			sum[series] += value
		}
	}
	return sum
}

func awaitSample(t *testing.T, series string, want float64, nodes ...*harness.Node) {
	t.Helper()
	awaitValue(t, samples{series: want}, func() samples { return scrapeSum(t, nodes...).containing(series) })
}

func (s samples) containing(text string) samples {
	found := samples{}
	for series, value := range s {
		if strings.Contains(series, text) {
			found[series] = value
		}
	}
	return found
}

func consumerOffsetSeries(group, topic string) string {
	return `rocketmq_consumer_offset{broker="broker-a",cluster="DefaultCluster",group="` + group + `",topic="` + topic + `"}`
}

func TestAStandaloneGroupIsReportedOnceWithoutLagUntilItIsDeleted(t *testing.T) {
	c, group, topic := sharedCluster(t), unique("billing"), unique("orders")
	client := c.Nodes[0].Dial()
	client.CreateTopic(topic, 2)
	client.Commit(group, topic, 0, 40)
	client.Commit(group, topic, 1, 2)
	offline := samples{consumerOffsetSeries(group, topic): 42, `gantry_group_members{group="` + group + `"}`: 0}
	awaitValue(t, offline, func() samples { return scrapeSum(t, c.Nodes...).containing(group) })
	require.Empty(t, scrapeSum(t, c.Nodes...).containing("rocketmq_producer_offset"))

	client.Succeed(harness.Request(remoting.DeleteGroup, "groupName", group, "cleanOffset", true))
	awaitValue(t, samples{}, func() samples { return scrapeSum(t, c.Nodes...).containing(group) })
}

func TestAMemberOnEveryNodeIsCountedOnce(t *testing.T) {
	c, group := sharedCluster(t), unique("billing")
	for _, n := range c.Nodes {
		newFakeConsumer("a", group, unique("orders")).join(n)
	}
	awaitSample(t, `gantry_group_members{group="`+group+`"}`, 1, c.Nodes...)
}

func TestMetricsAndJSONLogsFollowAClusterThroughItsFailures(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, "--log-format", "json", "--log-level", "debug", "--snapshot-entries", "4")
	awaitSample(t, "gantry_reporting", 1, c.Nodes...)
	old, rest := c.Leader(), c.Followers()
	client := rest[0].Dial()
	client.CreateTopic("orders", 1)
	for offset := range int64(8) {
		client.Commit("billing", "orders", 0, offset)
	}
	offset := consumerOffsetSeries("billing", "orders")
	awaitSample(t, offset, 7, c.Nodes...)
	awaitSample(t, `gantry_requests_total{broker="",code="15",reply="0"}`, 8, rest[0])
	awaitSample(t, `gantry_connections{broker=""}`, 1, rest[0])
	require.Positive(t, scrapeSum(t, c.Nodes...)[`gantry_forwards_total{kind="write",result="ok"}`])
	awaitValue(t, true, func() bool { return scrapeSum(t, old)[`gantry_raft_snapshots_total{result="ok"}`] > 0 })

	old.Freeze()
	awaitSample(t, offset, 7, rest...)
	awaitSample(t, `gantry_raft_peer_up{peer="`+old.ID+`"}`, 0, rest...)
	require.GreaterOrEqual(t, scrapeSum(t, rest[0])["gantry_raft_leader_changes_total"], 2.0)
	answer := askForScrape(t, old)
	old.Signal(syscall.SIGCONT)
	require.NotContains(t, answer(), offset, "a leader that wakes up deposed")

	rest[0].Kill()
	rest[1].Kill()
	awaitSample(t, "gantry_raft_has_leader", 0, old)
	require.Empty(t, scrapeSum(t, old).containing("rocketmq_"))
	old.Kill()

	modules := map[string]bool{}
	for _, n := range c.Nodes {
		for line := range strings.Lines(n.Log()) {
			var entry map[string]any
			require.NoError(t, json.Unmarshal([]byte(line), &entry), line)
			assert.Contains(t, entry, "@level", line)
			assert.NotContains(t, entry, "@warn", "hclog could not encode a value: %s", line)
			module, _ := entry["@module"].(string)
			modules[strings.TrimPrefix(module, n.ID)] = true
		}
	}
	require.Subset(t, modules, map[string]bool{"": true, ".raft": true, ".snapshots": true})
}
