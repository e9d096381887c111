package cluster_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

func TestABackupTakenUnderLoadRestoresIntoAnotherCluster(t *testing.T) {
	t.Parallel()
	source, file := harness.StartCluster(t, 3), filepath.Join(t.TempDir(), "gantry.backup")
	follower := source.Followers()[0]
	topic := newTopic(follower.Dial(), 2)
	follower.Ctl("offset", "set", "billing", topic, "9007199254740993", "--queue", "1").OK()
	load := startSteadyLoad(t, source.Leader())
	ackedBefore := load.acked.Load()
	var saved, inspected api.Backup
	follower.Ctl("backup", "save", file, "-o", "json").Decode(&saved)
	load.finish(source)
	harness.Ctl(t, "backup", "inspect", file, "-o", "json").Decode(&inspected)
	require.Equal(t, saved, inspected)
	require.Equal(t, []int{1, 2, 2}, []int{saved.Topics, saved.Offsets, saved.Changes})

	target := harness.StartCluster(t, 3)
	target.Followers()[0].Ctl("backup", "restore", file, "--yes").OK()
	client := target.Nodes[0].Dial()
	require.Equal(t, offsetRow{1: 9007199254740993}, storedRow(t, client, "billing", topic))
	require.GreaterOrEqual(t, client.Offset(load.group, "load", 0), ackedBefore)
	require.Equal(t, 2, routeOf(t, client, topic).Queues[0].Read)
	require.Equal(t, []string{"restore-backup", "reset", "put-topic"}, historyKinds(target.Nodes[1]))
	require.ElementsMatch(t, []string{target.Nodes[0].Addr, target.Nodes[1].Addr, target.Nodes[2].Addr}, routedAddresses(t, client, topic))
	awaitHealthy(t, target.Nodes[0], "n1", "n2", "n3")
}

func TestARestoreRemovesWhatCameLaterAndCanBeUndone(t *testing.T) {
	t.Parallel()
	node, file := harness.StartCluster(t, 1).Nodes[0], filepath.Join(t.TempDir(), "gantry.backup")
	client := node.Dial()
	client.Commit("billing", "orders", 0, 1)
	node.Ctl("backup", "save", file).OK()
	client.Commit("billing", "orders", 0, 2)
	client.Commit("audit", "orders", 0, 3)
	topic, later := newTopic(client, 1), dumpOffsets(t, client)

	restore := changeBy(node, "backup", "restore", file, "--yes")
	require.Equal(t, map[string]offsetRow{"orders@billing": {0: 1}}, dumpOffsets(t, client))
	require.NotContains(t, listedTopics(t, client), topic)
	node.Ctl("undo", fmt.Sprint(restore.ID), "--yes").OK()
	require.Equal(t, later, dumpOffsets(t, client))
	require.Contains(t, listedTopics(t, client), topic)
}

func TestADamagedBackupIsRefusedByBothEndsAndReplacesNothing(t *testing.T) {
	t.Parallel()
	node, file := harness.StartCluster(t, 1).Nodes[0], filepath.Join(t.TempDir(), "gantry.backup")
	node.Ctl("backup", "save", file).OK()
	node.Dial().Commit("billing", "orders", 0, 42)
	whole, err := os.ReadFile(file)
	require.NoError(t, err)
	garbled := slices.Clone(whole)
	garbled[len(whole)/2] ^= 1

	for cause, data := range map[string][]byte{
		"is empty": nil, "cut short": whole[:len(whole)-1], "garbled": garbled, "does not start like": []byte("{}"),
		"newer format": bytes.Replace(whole, []byte(`"format":1`), []byte(`"format":2`), 1),
	} {
		require.NoError(t, os.WriteFile(file, data, 0o600))
		requireExit(t, harness.Ctl(t, "backup", "inspect", file), 1, cause)
		requireExit(t, node.Ctl("backup", "restore", file, "--yes"), 1, file)
		response, err := http.Post(node.URL("/v1/backup/restore"), "application/octet-stream", bytes.NewReader(data))
		require.NoError(t, err)
		response.Body.Close()
		require.Equal(t, http.StatusBadRequest, response.StatusCode, cause)
	}
	require.EqualValues(t, 42, node.Dial().Offset("billing", "orders", 0))

	node.Kill()
	require.NoError(t, os.WriteFile(file, whole, 0o600))
	requireExit(t, node.Ctl("backup", "save", file), 1, "pass --force")
	requireExit(t, node.Ctl("backup", "save", file, "--force"), 3, "no node could answer")
	harness.Ctl(t, "backup", "inspect", file).OK()
}

func TestARestoreUnderLoadHoldsLiveConsumersToTheRestoredOffsets(t *testing.T) {
	t.Parallel()
	c, file := harness.StartCluster(t, 3), filepath.Join(t.TempDir(), "gantry.backup")
	s := newPlanScene(t, c.Nodes[0])
	s.node.Ctl("backup", "save", file).OK()
	member := newFakeConsumer("c@1", s.group, s.topic).join(c.Nodes[1])
	stopped := make(chan *remoting.Command, 1)
	go func() {
		var reply *remoting.Command
		for offset := int64(41); ; offset++ {
			if reply, _ = member.Conn.Call(t.Context(), harness.CommitRequest(s.group, s.topic, 0, offset)); reply == nil || reply.Code != remoting.Success {
				break
			}
		}
		stopped <- reply
	}()
	awaitValue(t, true, func() bool { return s.offsets(s.group)[0] > 60 })

	c.Nodes[2].Ctl("backup", "restore", file, "--yes", "--wait", "0").OK()
	requireRefusal(t, pendingCall(stopped).reply(t), remoting.SystemError, "was just reset")
	require.EqualValues(t, 40, member.Offset(s.group, s.topic, 0))
	member.Commit(s.group, s.topic, 0, 41)
	require.Equal(t, []int64{41, 50, -1}, s.offsets(s.group))
}
