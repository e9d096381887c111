package attached_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/simulator"
)

// settingChanges returns the ids of the recorded ones, newest first.
func settingChanges(s *scene.Scene) (ids []string) {
	var history api.History
	s.Ctl("history", "--kind", "setting", "-o", "json").Decode(&history)
	for _, r := range history.Records {
		ids = append(ids, fmt.Sprint(r.ID))
	}
	return ids
}

func putZone(value string) *remoting.Command {
	return harness.Request(remoting.PutKVConfig, "namespace", "site", "key", "zone", "value", value)
}

func zones(t *testing.T, s *scene.Scene) (values []string) {
	t.Helper()
	for _, n := range s.Simulator.NameServers() {
		values = append(values, harness.Dial(t, n.Addr()).Call(harness.Request(remoting.GetKVConfig, "namespace", "site", "key", "zone")).Fields.Get("value"))
	}
	return values
}

func TestASettingThatMissesANameServerIsRecordedAndReportedAsPartial(t *testing.T) {
	t.Parallel()
	s := scene.Start(t, scene.Config{Nodes: 1, Simulator: simulator.Config{NameServers: 2}})
	tool, first, second := s.Nodes[0].Dial(), s.Simulator.NameServers()[0], s.Simulator.NameServers()[1]
	tool.Succeed(putZone("north"))
	tool.Succeed(putZone("north"))
	require.Len(t, settingChanges(s), 1, "a tool repeats its request to every node")

	second.Stop()
	reply := tool.Call(putZone("south"))
	require.Equal(t, remoting.SystemError, reply.Code)
	require.Regexp(t, "recorded as change .* name server "+second.Addr(), reply.Remark)
	partial := settingChanges(s)[0]
	require.Contains(t, s.Ctl("undo", partial, "--yes").Stderr, second.Addr())

	second.Start()
	harness.Dial(t, first.Addr()).Succeed(putZone("west"))
	require.Contains(t, s.Ctl("undo", partial, "--dry-run").Stderr, `is now "west"`)
	require.Equal(t, []string{"west", "north"}, zones(t, s), "a dry run writes nothing")
	s.Ctl("undo", partial, "--yes").OK()
	require.Equal(t, []string{"north", "north"}, zones(t, s))

	first.Stop()
	second.Stop()
	require.Equal(t, remoting.SystemError, tool.Call(putZone("east")).Code)
	require.Equal(t, remoting.InvalidParameter, tool.Call(harness.Request(remoting.PutKVConfig, "namespace", "@gantry", "key", "writePerm:broker-a", "value", "wiped")).Code)
	require.Len(t, settingChanges(s), 2)
}

func TestNoUndoOpensAReadOnlyTopicOrClosesAWritableOne(t *testing.T) {
	t.Parallel()
	s := scene.Start(t, scene.Config{Nodes: 1, Topics: map[string]int32{"orders": 1, "archive": 1}})
	harness.Dial(t, s.Nodes[0].Relay(scene.DefaultBroker)).Succeed(harness.Request(remoting.UpdateTopic,
		"topic", "archive", "readQueueNums", 1, "writeQueueNums", 1, "perm", 4, "topicFilterType", "SINGLE_TAG"))
	perms := func() []int32 {
		return []int32{routeFrom(t, s.Nodes[0], "orders").Queues[0].Perm, routeFrom(t, s.Nodes[0], "archive").Queues[0].Perm}
	}
	scene.AwaitValue(t, []int32{6, 4}, perms)
	for code, want := range map[remoting.Code][]int32{remoting.WipeWritePerm: {4, 4}, remoting.AddWritePerm: {6, 6}} {
		s.Simulator.NameServers()[0].Stop() // The broker then registers its own permissions again.
		s.Simulator.NameServers()[0].Start()
		s.Await("the request is served", func() bool {
			return s.Nodes[0].Dial().Call(harness.Request(code, "brokerName", scene.DefaultBroker)).Code == remoting.Success
		})
		for _, flag := range []string{"--dry-run", "--yes"} {
			require.Contains(t, s.Ctl("undo", settingChanges(s)[0], flag).Stderr, "these are read-only: archive")
		}
		require.Equal(t, want, perms())
	}
	require.Len(t, settingChanges(s), 2)
}

func TestWithoutManageNoSettingIsWrittenOrRecorded(t *testing.T) {
	t.Parallel()
	s := scene.Start(t, scene.Config{Nodes: 1, ReadOnly: true})
	for _, request := range []*remoting.Command{putZone("north"), harness.Request(remoting.WipeWritePerm, "brokerName", scene.DefaultBroker)} {
		require.Contains(t, s.Nodes[0].Dial().Call(request).Remark, "--manage")
	}
	require.Empty(t, s.Simulator.Journal())
	require.Empty(t, settingChanges(s))
}
