package cluster_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

func changeBy(node *harness.Node, args ...string) (change api.Change) {
	node.Ctl(append(args, "-o", "json")...).Decode(&change)
	return change
}

// movesOf writes each move as "topic/queue old>new", without a topic's unique suffix.
func movesOf(change api.Change) (moves []string) {
	text := func(offset *int64) string {
		if offset == nil {
			return "none"
		}
		return fmt.Sprint(*offset)
	}
	for _, m := range change.Moves {
		topic, _, _ := strings.Cut(m.Topic, "-")
		moves = append(moves, fmt.Sprintf("%s/%d %s>%s", topic, m.ID, text(m.Old), text(m.New)))
	}
	return moves
}

// planScene is a group at 40 and 50 on a topic of three queues that end at 100.
type planScene struct {
	node         *harness.Node
	client       *harness.Client
	group, topic string
}

func newPlanScene(t *testing.T, node *harness.Node) planScene {
	t.Helper()
	s := planScene{node: node, client: node.Dial(), group: unique("billing"), topic: newTopic(node.Dial(), 3)}
	commitRow(t, s.client, unique("ahead"), s.topic, offsetRow{0: 100, 1: 100, 2: 100})
	commitRow(t, s.client, s.group, s.topic, offsetRow{0: 40, 1: 50})
	return s
}

func (s planScene) offsets(group string) []int64 {
	return []int64{s.client.Offset(group, s.topic, 0), s.client.Offset(group, s.topic, 1), s.client.Offset(group, s.topic, 2)}
}

func TestEveryKindOfResetIsPlannedAndThenAppliedAsPlanned(t *testing.T) {
	node := sharedCluster(t).Followers()[0]
	csv := filepath.Join(t.TempDir(), "offsets.csv")
	require.NoError(t, os.WriteFile(csv, []byte("Queue;Offset\r\n1;45\r\n"), 0o600))
	for _, c := range []struct {
		args              string
		want              []int64
		replayed, skipped int64
	}{
		{"--to-earliest", []int64{0, 0, 0}, 90, 0},
		{"--to-latest", []int64{100, 100, 100}, 0, 110},
		{"--to-offset 045", []int64{45, 45, 45}, 5, 5},
		{"--to-offset 45 --back-only", []int64{40, 45, 45}, 5, 0},
		{"--shift -45", []int64{0, 5, -1}, 85, 0},
		{"--shift 3 --topic TOPIC --queue 1", []int64{40, 53, -1}, 0, 3},
		{"--to-time 1970-01-01T00:00:00Z", []int64{0, 0, 0}, 90, 0},
		{"--to-time " + time.Now().Add(time.Hour).Format(time.RFC3339), []int64{100, 100, 100}, 0, 110},
		{"--topic TOPIC --from-file " + csv, []int64{40, 45, -1}, 5, 0},
	} {
		s := newPlanScene(t, node)
		args := append([]string{"offset", "reset", s.group}, strings.Fields(strings.ReplaceAll(c.args, "TOPIC", s.topic))...)
		plan := changeBy(node, append(args, "--dry-run")...)
		require.False(t, plan.Applied)
		require.Equal(t, []int64{c.replayed, c.skipped}, []int64{plan.Totals.Replayed, plan.Totals.Skipped}, c.args)
		require.Equal(t, []int64{40, 50, -1}, s.offsets(s.group), c.args)

		done := changeBy(node, append(args, "--plan", plan.Plan, "--yes")...)
		require.Equal(t, plan.Moves, done.Moves, c.args)
		require.Equal(t, c.want, s.offsets(s.group), c.args)
	}
}

func TestAStandaloneResetToThePastGoesByCheckpointsOrIsRefused(t *testing.T) {
	t.Parallel()
	s := newPlanScene(t, harness.StartCluster(t, 1, "--checkpoint-interval", "100ms").Nodes[0])
	requireExit(t, s.node.Ctl("offset", "reset", s.group, "--to-time", "2h", "--yes"), 1, "no checkpoint from before that time")
	require.Contains(t, s.node.Ctl("offset", "reset", s.group, "--to-time", "2999-01-01", "--dry-run").Stderr, "is in the future")
	var then string
	awaitValue(t, true, func() bool {
		then = time.Now().Format(time.RFC3339Nano)
		return strings.Contains(s.node.Ctl("offset", "restore", "--group", s.group, "--at", then, "--dry-run").Stdout, "Nothing differs")
	})
	s.client.Commit(s.group, s.topic, 0, 90)
	awaitValue(t, true, func() bool { // For 10 s, that time still counts as the present.
		return len(changeBy(s.node, "offset", "reset", s.group, "--to-time", then, "--dry-run").Warnings) > 0
	})
	changeBy(s.node, "offset", "reset", s.group, "--to-time", then, "--yes")
	require.Equal(t, []int64{40, 50, 0}, s.offsets(s.group))
}

func TestAMistypedOffsetIsNoLongerTheLatestOnceItIsUndone(t *testing.T) {
	s := newPlanScene(t, sharedCluster(t).Nodes[0])
	for _, offset := range []string{"5000000", "100"} { // The second is the real end, and must stay so.
		done := changeBy(s.node, "offset", "reset", s.group, "--to-offset", offset, "--yes")
		changeBy(s.node, "undo", fmt.Sprint(done.ID), "--yes")
	}
	changeBy(s.node, "offset", "reset", s.group, "--to-latest", "--yes")
	require.Equal(t, []int64{100, 100, 100}, s.offsets(s.group))
}

func TestTheHistoryNamesWhoRewoundEvenAfterItLeftTheGroup(t *testing.T) {
	s := newPlanScene(t, sharedCluster(t).Nodes[0])
	member := newFakeConsumer("c@1", s.group, s.topic).join(s.node)
	member.Commit(s.group, s.topic, 0, 30)
	member.Succeed(harness.Request(remoting.UnregisterClient, "clientID", "c@1", "consumerGroup", s.group))
	member.Commit(s.group, s.topic, 1, 30)
	member.Commit(s.group, s.topic, 1, 20)
	var history api.History
	s.node.Ctl("history", "--group", s.group, "-o", "json").Decode(&history)
	require.Len(t, history.Records, 2)
	for i, r := range history.Records {
		require.Equal(t, []any{"c@1", i + 1}, []any{r.Actor, r.Totals.Queues})
		require.Regexp(t, `^127\.0\.0\.1:\d+$`, r.Address)
	}
}

func TestADryRunWritesNothingAndAChangeIsOneEntry(t *testing.T) {
	t.Parallel()
	s := newPlanScene(t, harness.StartCluster(t, 1).Nodes[0])
	before := appliedIndexOf(t, s.node)
	require.Equal(t, []string{
		"GROUP TOPIC QUEUE OLD NEW MESSAGES",
		s.group + " " + s.topic + " 0 40 45 skip 5",
		s.group + " " + s.topic + " 1 50 45 replay 5",
		s.group + " " + s.topic + " 2 none 45 unknown",
		"2 queues: 5 messages replayed, 5 skipped. Messages are not counted for 1 queue where an offset is added or removed.",
	}, tableLines(s.node.Ctl("offset", "reset", s.group, "--to-offset", "45", "--dry-run").OK())[:5])
	s.node.Ctl("offset", "clone", s.group, "audit", "--dry-run").OK()
	requireExit(t, s.node.Ctl("offset", "clone", s.group, "audit"), 2, "pass --yes")
	require.Equal(t, before, appliedIndexOf(t, s.node))
	s.node.Ctl("offset", "clone", s.group, "audit", "--yes").OK()
	require.Equal(t, before+1, appliedIndexOf(t, s.node))
}

func TestBadResetsAreRefusedWithTheirCause(t *testing.T) {
	s := newPlanScene(t, sharedCluster(t).Nodes[0])
	reset := func(args ...string) harness.Output {
		return s.node.Ctl(append([]string{"offset", "reset", s.group, "--yes"}, args...)...)
	}
	requireExit(t, reset(), 2, "to-earliest")
	requireExit(t, reset("--to-earliest", "--to-latest"), 2, "exactly one of")
	requireExit(t, reset("--to-earliest", "--topic", ""), 2, "--topic is empty")
	requireExit(t, reset("--to-earliest", "--plan", ""), 2, "--plan is empty")
	requireExit(t, reset("--to-offset", "0x10"), 2, "not a decimal number")
	requireExit(t, reset("--to-earliest", s.topic), 2, "the usage is: gantryctl offset reset GROUP")
	requireExit(t, s.node.Ctl("offset", "rest"), 2, "did you mean")
	requireExit(t, reset("--to-offset", "-1"), 2, "offset is -1")
	requireExit(t, reset("--to-time", "170000000"), 2, "write a time as")
	csv := filepath.Join(t.TempDir(), "offsets.csv")
	require.NoError(t, os.WriteFile(csv, []byte("queue,offset\n1,45\n"), 0o600))
	requireExit(t, reset("--from-file", csv), 2, csv+" names no topic")
	requireExit(t, reset("--to-earliest", "--queue", "0"), 2, "topic is missing")
	requireExit(t, reset("--to-earliest", "--topic", s.topic, "--queue", "0,3"), 1, "queue 3 does not exist")
	requireExit(t, reset("--to-earliest", "--topic", "nowhere"), 1, "topic nowhere does not exist")
	require.Equal(t, []int64{40, 50, -1}, s.offsets(s.group))
}

func TestAResetWarnsOfAGroupThatMayBeMisspeltAndTheShellCompletesNames(t *testing.T) {
	s := newPlanScene(t, sharedCluster(t).Nodes[0])
	require.Contains(t, s.node.Ctl("offset", "set", unique("biling"), s.topic, "1", "--dry-run").Stderr, "is new")
	complete := func(args ...string) []string {
		return tableLines(harness.Ctl(t, append([]string{"__complete", "--endpoints", s.node.URL("")}, args...)...).OK())
	}
	require.Contains(t, complete("offset", "set", ""), s.group)
	require.Contains(t, complete("offset", "reset", s.group, "--topic", ""), s.topic)
	require.Contains(t, complete("member", "drain", ""), "n2")
}

// answerAtTerminal runs gantryctl on a terminal, and answers its question.
func answerAtTerminal(t *testing.T, node *harness.Node, answer func() string, args ...string) *harness.Process {
	t.Helper()
	keyboard, terminal, err := pty.Open()
	require.NoError(t, err)
	t.Cleanup(func() { keyboard.Close() })
	defer terminal.Close()
	cmd := exec.Command(harness.Program("gantryctl"), append([]string{"--endpoints", node.URL("")}, args...)...)
	cmd.Stdin = terminal
	process := harness.StartProcess(t, cmd, filepath.Join(t.TempDir(), "output"))
	process.AwaitLog("Apply this plan? [y/N]")
	_, err = io.WriteString(keyboard, answer()+"\n")
	require.NoError(t, err)
	return process
}

func TestATerminalIsAskedAndOnlyThePlanThatItSawIsApplied(t *testing.T) {
	s, target := newPlanScene(t, sharedCluster(t).Nodes[1]), unique("audit")
	clone := []string{"offset", "clone", s.group, target}
	require.Equal(t, 1, answerAtTerminal(t, s.node, func() string { return "" }, clone...).ExitCode())

	stale := answerAtTerminal(t, s.node, func() string {
		s.node.Ctl("offset", "reset", s.group, "--topic", s.topic, "--queue", "0", "--to-offset", "41", "--yes").OK()
		return "y"
	}, clone...)
	require.Equal(t, 1, stale.ExitCode())
	require.Contains(t, stale.Log(), "no longer holds")
	require.Equal(t, []int64{-1, -1, -1}, s.offsets(target))

	require.Zero(t, answerAtTerminal(t, s.node, func() string {
		s.client.Commit(s.group, s.topic, 0, 42)
		return "yes"
	}, clone...).ExitCode())
	require.Equal(t, []int64{41, 50, -1}, s.offsets(target))
}

// losingReplies passes requests to a node, and hangs up on each change instead of answering.
func losingReplies(t *testing.T, node *harness.Node) string {
	t.Helper()
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: node.HTTPAddr})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAChangeWhoseReplyIsLostIsAppliedOnce(t *testing.T) {
	c := sharedCluster(t)
	s, lossy := newPlanScene(t, c.Nodes[0]), losingReplies(t, c.Nodes[1])
	shift := []string{"offset", "reset", s.group, "--shift", "-1", "--yes"}
	endpoints := strings.Join([]string{harness.FreeAddress(t), lossy, c.Nodes[2].URL("")}, ",")
	require.Contains(t, harness.Ctl(t, append(shift, "--endpoints", endpoints)...).OK(), "was not applied again")
	require.Equal(t, []int64{39, 49, -1}, s.offsets(s.group))

	id := unique("request")
	requireExit(t, harness.Ctl(t, append(shift, "--endpoints", lossy, "--request-id", id)...), 4, "--request-id "+id)
	require.True(t, changeBy(s.node, append(shift, "--request-id", id)...).Repeated)
	require.Equal(t, []int64{38, 48, -1}, s.offsets(s.group))
	require.False(t, changeBy(s.node, "offset", "reset", s.group, "--shift", "2", "--yes", "--request-id", id).Repeated, "it is another request")
	require.Equal(t, []int64{40, 50, -1}, s.offsets(s.group))
}

func TestAChangeReportsWhichClientsHaveTakenTheNewPosition(t *testing.T) {
	c := sharedCluster(t)
	s := newPlanScene(t, c.Nodes[0])
	prompt := newFakeConsumer("prompt", s.group, s.topic)
	connection := prompt.join(c.Nodes[1])
	newFakeConsumer("stuck", s.group, s.topic).join(c.Nodes[2])
	newFakeConsumer("uninterested", s.group, "other").join(c.Nodes[2])

	done := changeBy(s.node, "offset", "reset", s.group, "--to-earliest", "--yes", "--wait", "0")
	want := []api.ClientMove{{Group: s.group, ClientID: "prompt"}, {Group: s.group, ClientID: "stuck"}}
	require.Equal(t, want, done.Clients)
	awaitValue(t, 1, func() int { return len(prompt.got(remoting.ResetClientOffset)) })
	require.Zero(t, connection.Offset(s.group, s.topic, 0))
	want[0].Moved = true
	awaitValue(t, want, func() []api.ClientMove { return changeBy(s.node, "history", fmt.Sprint(done.ID)).Clients })
}
