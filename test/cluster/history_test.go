package cluster_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

func historyOf(node *harness.Node, filters ...string) []api.Record {
	var history api.History
	node.Ctl(append([]string{"history", "-o", "json"}, filters...)...).Decode(&history)
	return history.Records
}

func historyKinds(node *harness.Node, filters ...string) (kinds []string) {
	for _, record := range historyOf(node, filters...) {
		kinds = append(kinds, record.Kind)
	}
	return kinds
}

func TestHistoryRecordsWhoChangedWhatThroughAnyInterface(t *testing.T) {
	c := sharedCluster(t)
	began := time.Now().Add(-time.Second)
	s, actor := newPlanScene(t, c.Nodes[0]), unique("ops")
	s.node.Ctl("offset", "set", s.group, s.topic, "7", "--queue", "0").OK()
	tool := c.Nodes[1].Dial()
	tool.Succeed(withField(resetRequest(s.group, s.topic, 1, 8), "AccessKey", actor))
	tool.Commit(s.group, s.topic, 2, 9)
	member := newFakeConsumer("10.0.0.7@42", s.group, s.topic).join(c.Nodes[2])
	member.Commit(s.group, s.topic, 0, member.Offset(s.group, s.topic, 0)+3)
	member.Commit(s.group, s.topic, 0, 2)

	records := historyOf(c.Nodes[2], "--group", s.group)
	require.Equal(t, []string{"rewind", "tool-commit", "reset", "reset"}, historyKinds(c.Nodes[2], "--group", s.group))
	require.Equal(t, []string{"10.0.0.7@42", actor}, []string{records[0].Actor, records[2].Actor})
	require.Contains(t, records[3].Actor, "@")
	for i, want := range []string{"orders/0 10>2", "orders/2 none>9", "orders/1 50>8", "orders/0 40>7"} {
		require.WithinRange(t, records[i].Time, began, time.Now())
		require.Equal(t, []string{want}, movesOf(changeBy(s.node, "history", fmt.Sprint(records[i].ID))))
	}
	require.Contains(t, records[2].Address, "127.0.0.1:")

	require.Equal(t, records[1:3], historyOf(s.node, "--actor", actor), "a tool's plain commits bear its account too")
	require.Equal(t, records[:1], historyOf(s.node, "--group", s.group, "--limit", "1"))
	require.Equal(t, []string{"put-topic"}, historyKinds(s.node, "--topic", s.topic, "--kind", "put-topic", "--since", "1h"))
	require.Empty(t, historyOf(s.node, "--group", s.group, "--until", "1h"))
	requireExit(t, s.node.Ctl("history", "--kind", "resett"), 2, "must be one of")
	requireExit(t, s.node.Ctl("undo", "99999999", "--yes"), 1, "there is no change 99999999")
}

func TestUndoRestoresNoOffsetWarnsOfLaterChangesAndCanBeUndone(t *testing.T) {
	s, target := newPlanScene(t, sharedCluster(t).Followers()[0]), unique("audit")
	s.client.Commit(target, s.topic, 2, 5)
	clone := changeBy(s.node, "offset", "clone", s.group, target, "--yes")
	require.Equal(t, []string{"orders/0 none>40", "orders/1 none>50", "orders/2 5>none"}, movesOf(clone))
	require.Empty(t, changeBy(s.node, "undo", fmt.Sprint(clone.ID), "--dry-run").Warnings)
	later := changeBy(s.node, "offset", "set", target, s.topic, "1", "--queue", "1")

	warned := s.node.Ctl("undo", fmt.Sprint(clone.ID), "--dry-run")
	require.Contains(t, warned.Stderr, fmt.Sprintf("later changes overlap change %d, and this undo overrides them: %d.", clone.ID, later.ID))
	undo := changeBy(s.node, "undo", fmt.Sprint(clone.ID), "--yes")
	require.Equal(t, []uint64{later.ID}, undo.Overlaps)
	require.Equal(t, []int64{-1, -1, 5}, s.offsets(target))
	require.Contains(t, s.node.Ctl("undo", fmt.Sprint(clone.ID), "--dry-run").Stderr, "already undone")
	s.node.Ctl("undo", fmt.Sprint(undo.ID), "--yes").OK()
	require.Equal(t, []int64{40, 1, -1}, s.offsets(target))
}

func TestHistoryFindsPartsOfNamesAndAClonesSourceAndMarksWhatIsUndone(t *testing.T) {
	s := newPlanScene(t, sharedCluster(t).Nodes[0])
	target := "copy-" + s.group
	require.Equal(t, []string{target}, changeBy(s.node, "offset", "clone", s.group, target, "--dry-run").NewGroups)
	clone := changeBy(s.node, "offset", "clone", s.group, target, "--yes")
	require.Empty(t, changeBy(s.node, "offset", "clone", s.group, target, "--dry-run").NewGroups)
	clones := func(query string) []api.Record {
		var history api.History
		require.Equal(t, http.StatusOK, s.node.Get("/v1/history?kind=clone&"+query, &history))
		return history.Records
	}
	for query, want := range map[string]int{
		"group=" + s.group: 0, "sources=true&group=" + s.group: 1, "sources=true&topic=other&group=" + s.group: 0,
		"group=" + target[1:]: 0, "partial=true&group=" + strings.ToUpper(target[1:]) + "&topic=" + s.topic[1:]: 1,
	} {
		require.Len(t, clones(query), want, query)
	}

	undo := changeBy(s.node, "undo", fmt.Sprint(clone.ID), "--yes")
	require.Equal(t, undo.ID, clones("group=" + target)[0].UndoneBy)
	require.Contains(t, s.node.Ctl("history", fmt.Sprint(clone.ID)).OK(), fmt.Sprintf("(undone by %d)", undo.ID))
	s.node.Ctl("undo", fmt.Sprint(undo.ID), "--yes").OK()
	require.Zero(t, clones("group=" + target)[0].UndoneBy)
}

func TestUndoBringsBackWhatMqadminDeleted(t *testing.T) {
	s := newPlanScene(t, sharedCluster(t).Nodes[2])
	tool := s.node.Dial()
	tool.Succeed(bodyRequest(remoting.UpdateGroup, `{"groupName":%q,"retryMaxTimes":3}`, s.group))
	config := listedGroups(t, tool)[s.group]
	for _, deletion := range []*remoting.Command{
		harness.Request(remoting.DeleteGroup, "groupName", s.group, "cleanOffset", true),
		harness.Request(remoting.DeleteTopicInBroker, "topic", s.topic),
	} {
		tool.Succeed(deletion)
		require.Equal(t, []int64{-1, -1, -1}, s.offsets(s.group))
		s.node.Ctl("undo", fmt.Sprint(historyOf(s.node, "--group", s.group)[0].ID), "--yes").OK()
		require.Equal(t, []int64{40, 50, -1}, s.offsets(s.group))
		require.Equal(t, config, listedGroups(t, tool)[s.group])
		require.Equal(t, 3, routeOf(t, tool, s.topic).Queues[0].Read)
	}
}

func TestAGroupGoesBackInTimeEvenThroughANodeThatWasDownThen(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, "--checkpoint-interval", "100ms")
	absent := c.Nodes[2]
	absent.Kill()
	s := newPlanScene(t, c.Nodes[0])
	restore := func(at time.Time, mode string) []string {
		return []string{"offset", "restore", "--group", s.group, "--at", at.Format(time.RFC3339Nano), mode}
	}
	var then time.Time
	awaitValue(t, true, func() bool {
		then = time.Now()
		output := s.node.Ctl(restore(then, "--dry-run")...)
		return output.Code == 0 && tableLines(output.Stdout)[1] == "Nothing differs from what is stored."
	})
	commitRow(t, s.client, s.group, s.topic, offsetRow{0: 70, 2: 5})
	s.client.Commit(s.group, "newer", 0, 1)
	c.Start()

	requireExit(t, absent.Ctl(restore(then.Add(-time.Hour), "--yes")...), 1, "no checkpoint is that old; the oldest is from")
	requireExit(t, absent.Ctl(restore(then.Add(time.Hour), "--yes")...), 2, "in the future")
	done := changeBy(absent, restore(then, "--yes")...)
	require.Equal(t, []string{"newer/0 1>none", "orders/0 70>40", "orders/2 5>none"}, movesOf(done))
	require.NotEqual(t, absent.ID, done.Checkpoint.Node)
	require.WithinRange(t, done.Checkpoint.Time, then.Add(-harness.Patience), then)
	require.Equal(t, []int64{40, 50, -1}, s.offsets(s.group))
}
