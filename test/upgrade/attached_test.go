// Package upgrade_test opens what released nodes wrote beside real brokers. The files in
// testdata come from TestWriteAttachedFixture in ../interop, and are never rewritten.
package upgrade_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/files/backup"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/simulator"
)

const (
	fixture          = "testdata/level2"
	masterA, masterB = "127.0.0.1:10101", "127.0.0.1:10105"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func TestAttachedDataDirectoryOpensWhole(t *testing.T) {
	claimMasters(t)
	node := openDataDir(t, harness.FreeAddress(t))
	requireRecords(t, node)
	requireBrokers(t, stateOf(t, node))
	requireOutstanding(t, stateOf(t, node))

	var brokers api.Brokers
	require.Equal(t, http.StatusOK, node.Get("/v1/brokers", &brokers))
	require.Len(t, brokers.Pending, 4)
	require.Equal(t, 2, brokers.Brokers[0].Losses)
}

func TestAttachedBackupOpensWhole(t *testing.T) {
	claimMasters(t)
	saved := readBackup(t, fixture+".backup")
	requireBrokers(t, saved)
	requireOutstanding(t, saved)

	// A restore takes the records, and meets the brokers anew.
	node := harness.StartCluster(t, 1, "--attach", harness.FreeAddress(t), "--manage").Nodes[0]
	node.Ctl("backup", "restore", fixture+".backup", "--yes").OK()
	requireRecords(t, node)
}

func TestChangesThatTheLastReleaseLeftPendingAreDelivered(t *testing.T) {
	claimMasters(t)
	rocketMQ := simulator.Start(t, simulator.Config{Brokers: []simulator.BrokerConfig{{Name: "broker-b"}}})
	rocketMQ.CreateTopic("ledger", 2)
	rocketMQ.CreateTopic("scratch", 1)
	openDataDir(t, rocketMQ.NameServerList())

	master := harness.Dial(t, rocketMQ.Broker("broker-b").Master().Addr())
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		reply, err := master.Conn.Call(t.Context(), harness.Request(remoting.GetAllTopicConfig))
		require.NoError(c, err)
		assert.Contains(c, string(reply.Body), `"invoices"`)
		assert.NotContains(c, string(reply.Body), `"scratch"`)
	}, harness.Patience, harness.Poll)
}

// claimMasters keeps the fixture's pending delete from whatever else might listen at its brokers' addresses.
func claimMasters(t *testing.T) {
	t.Helper()
	for _, addr := range []string{masterA, masterB} {
		var listener net.Listener
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			var err error
			listener, err = net.Listen("tcp", addr)
			assert.NoError(c, err)
		}, harness.Patience, harness.Poll)
		t.Cleanup(func() { listener.Close() })
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				conn.Close()
			}
		}()
	}
}

func openDataDir(t *testing.T, nameServers string) *harness.Node {
	t.Helper()
	archive, err := zip.OpenReader(fixture + ".data.zip")
	require.NoError(t, err)
	defer archive.Close()
	c := harness.NewCluster(t, 1, "--attach", nameServers, "--manage")
	require.NoError(t, os.CopyFS(c.Nodes[0].DataDir, archive))
	c.Start()
	return c.Nodes[0]
}

func stateOf(t *testing.T, node *harness.Node) *fsm.State {
	t.Helper()
	path := filepath.Join(t.TempDir(), "backup")
	node.Ctl("backup", "save", path).OK()
	return readBackup(t, path)
}

func readBackup(t *testing.T, path string) *fsm.State {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	_, snapshot, err := backup.Read(bytes.NewReader(data))
	require.NoError(t, err)
	state, err := fsm.ReadSnapshot(bytes.NewReader(snapshot))
	require.NoError(t, err)
	return state
}

// requireRecords checks topics, offsets and history as an operator sees them.
func requireRecords(t *testing.T, node *harness.Node) {
	t.Helper()
	var topics api.Topics
	var listed []string
	require.Equal(t, http.StatusOK, node.Get("/v1/topics", &topics))
	for _, topic := range topics.Topics {
		listed = append(listed, strings.TrimSpace(fmt.Sprint(topic.Name, " ", topic.Broker, " ", topic.ReadQueues, " ", topic.Attributes["message.type"])))
	}
	require.Equal(t, []string{
		"%RETRY%billing broker-a 1", "%RETRY%billing broker-b 1", "invoices broker-a 4 FIFO", "invoices broker-b 4 FIFO",
		"ledger broker-a 2", "ledger broker-b 2",
	}, listed)

	for name, offset := range map[string]int64{"billing": 3, "audit": 15, "copy": 15} {
		var group api.Group
		require.Equal(t, http.StatusOK, node.Get("/v1/groups/"+name, &group))
		var offsets []int64
		for _, o := range group.Offsets {
			if o.Topic == "ledger" {
				offsets = append(offsets, o.Offset)
			}
		}
		require.Equal(t, slices.Repeat([]int64{offset}, 4), offsets, name)
	}

	var history api.History
	var changes []string
	node.Ctl("history", "-o", "json").Decode(&history)
	for _, r := range history.Records {
		changes = append(changes, fmt.Sprint(r.ID, " ", r.Kind, ": ", r.Summary))
	}
	require.Subset(t, changes, []string{
		"1 reset: billing on ledger to offset 3", "2 clone: audit to copy", "3 put-topic: invoices", "4 delete-topic: scratch",
	})
	var reset api.Change
	var before []int64
	node.Ctl("history", "1", "-o", "json").Decode(&reset)
	for _, move := range reset.Moves {
		before = append(before, *move.Old)
	}
	require.Equal(t, []int64{20, 21, 22, 23}, before, "what an undo of the reset goes back to")
}

// requireBrokers checks masters, relay slots, queue ends and who owns the offsets.
func requireBrokers(t *testing.T, state *fsm.State) {
	t.Helper()
	for slot, want := range []struct {
		name, master string
		ends         []int64
	}{{"broker-a", masterA, []int64{20, 21}}, {"broker-b", masterB, []int64{22, 23}}} {
		b, _ := state.Broker(want.name)
		require.Equal(t, want.master, b.Master.Address)
		require.Equal(t, slot, b.Slot)
		require.Equal(t, want.ends, state.KnownEnds(want.name, "ledger").Offsets)
		require.Equal(t, fsm.OwnerGantry, state.Ownership(want.name, "billing").Owner)
		require.NotEqual(t, fsm.OwnerGantry, state.Ownership(want.name, "audit").Owner)
	}
}

// requireOutstanding checks what broker-a has lost, and what broker-b has yet to get.
func requireOutstanding(t *testing.T, state *fsm.State) {
	t.Helper()
	var lost, pending []string
	for loss := range state.Losses("broker-a") {
		lost = append(lost, fmt.Sprint(loss.Group, " ", loss.Topic, " ", loss.Queue))
	}
	require.Equal(t, []string{"audit ledger 0", "audit ledger 1"}, lost)
	for d := range state.Deliveries("broker-b") {
		pending = append(pending, fmt.Sprintf("%d %s %s@%s queues=%d delete=%t", d.Change, d.Stage, d.Topic, d.Group, len(d.Queues), d.Delete))
	}
	require.ElementsMatch(t, []string{
		"1 waiting ledger@billing queues=2 delete=false", "2 waiting ledger@copy queues=2 delete=false",
		"3 waiting invoices@ queues=0 delete=false", "4 waiting scratch@ queues=0 delete=true",
	}, pending)
}
