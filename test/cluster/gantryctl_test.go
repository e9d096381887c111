package cluster_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// tableLines returns printed lines with single spaces between their columns.
func tableLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

func requireExit(t *testing.T, output harness.Output, code int, complaint string) {
	t.Helper()
	require.Equal(t, code, output.Code, output.Stderr)
	require.Contains(t, output.Stderr, complaint)
	require.Empty(t, output.Stdout)
}

func TestCtlShowsEveryNodeAndTheLeader(t *testing.T) {
	c := sharedCluster(t)
	var status struct {
		Leader  string
		Healthy bool
		Nodes   []struct{ ID, Role, ClientAddress, StateHash string }
	}
	c.Followers()[0].Ctl("cluster", "status", "--output", "json").Decode(&status)
	require.True(t, status.Healthy)
	require.Equal(t, c.Leader().ID, status.Leader)
	require.Len(t, status.Nodes, 3)
	table := c.Ctl("cluster", "status").OK()
	require.Regexp(t, `^NODE +ROLE `, table)
	for i, node := range c.Nodes {
		got := status.Nodes[i]
		require.Equal(t, []string{node.ID, node.Addr}, []string{got.ID, got.ClientAddress})
		require.Equal(t, node.ID == status.Leader, got.Role == "leader")
		require.NotEmpty(t, got.StateHash)
		require.Regexp(t, node.ID+` +`+got.Role+` .* `+node.Addr, table)
	}
}

func TestCtlCreatesListsAndDeletesTopics(t *testing.T) {
	c, topic := sharedCluster(t), unique("%25|orders")
	follower := c.Followers()[0]
	require.Contains(t, follower.Ctl("topic", "create", topic, "--queues", "4", "--attribute", "message.type=FIFO").OK(), topic)
	require.Equal(t, 4, routeOf(t, c.Leader().Dial(), topic).Queues[0].Read)
	requireExit(t, follower.Ctl("topic", "create", topic), 1, "already exists")

	require.Contains(t, tableLines(c.Ctl("topic", "list").OK()), topic+" broker-a 4 4 6 message.type=FIFO 0")
	type listed struct {
		Name       string
		ReadQueues int
	}
	var list struct{ Topics []listed }
	c.Ctl("topic", "list", "-o", "json").Decode(&list)
	require.Contains(t, list.Topics, listed{topic, 4})

	var deleted listed
	follower.Ctl("topic", "delete", topic, "-o", "json").Decode(&deleted)
	require.Equal(t, topic, deleted.Name)
	require.NotContains(t, c.Ctl("topic", "list").OK(), topic)
	requireExit(t, follower.Ctl("topic", "delete", topic), 1, "does not exist")
}

func TestCtlListsDescribesAndAsksGroups(t *testing.T) {
	c, group := sharedCluster(t), unique("billing")
	node := c.Nodes[2]
	node.Dial().Commit(group, "orders", 1, 1<<53+1)
	requireExit(t, node.Ctl("group", "status", group), 1, "No Any Consumer online")
	requireExit(t, node.Ctl("group", "describe", "nobody"), 1, "does not exist")
	newFakeConsumer("a", group, "orders").holding(1, 40).join(c.Nodes[0])

	require.Contains(t, tableLines(node.Ctl("group", "list").OK()), group+" 1 orders")
	described := node.Ctl("group", "describe", group).OK()
	require.Regexp(t, `orders +broker-a +1 +9007199254740993`, described)
	require.Regexp(t, `\na +JAVA +127.0.0.1:\d+ +n1 +orders\n`, described)
	require.Contains(t, node.Ctl("group", "describe", group, "-o", "json").OK(), `"offset": 9007199254740993`)

	require.Equal(t, []string{"CLIENT ASKED BY TOPIC BROKER QUEUE OFFSET", "a n1 orders broker-a 1 40"}, tableLines(node.Ctl("group", "status", group).OK()))
	require.JSONEq(t, fmt.Sprintf(`{"group":%q,"missed":[],"clients":[
		{"clientId":"a","node":"n1","offsets":[{"broker":"broker-a","topic":"orders","queue":1,"offset":40}]}]}`, group),
		node.Ctl("group", "status", group, "--topic", "orders", "--client", "a", "-o", "json").OK())
	requireExit(t, node.Ctl("group", "status", group, "--client", "b"), 1, `no client "b"`)
}

func TestCtlEscapesWhatClientsCallThemselves(t *testing.T) {
	c, group := sharedCluster(t), unique("billing")
	const hostile = "\x1b[2J\r\nforged\trow\"\\\x7f\u009b2J\u202e"
	newFakeConsumer("a"+hostile, group, "orders").holding(0, 40).join(c.Nodes[0])
	failing := newFakeConsumer("b"+hostile, group, "orders")
	failing.answer = &remoting.Command{Code: remoting.SystemError, Remark: hostile}
	failing.join(c.Nodes[1])
	require.Contains(t, statusTable(t, c.Nodes[2].Dial().Succeed(statusRequest(group, "orders", ""))), "a"+hostile)

	for verb, code := range map[string]int{"describe": 0, "status": 5} {
		for _, format := range []string{"table", "json"} {
			output := c.Ctl("group", verb, group, "-o", format)
			printed := output.Stdout + output.Stderr
			require.Equal(t, code, output.Code, printed)
			require.Contains(t, output.Stdout, `[2J\r\nforged\trow`)
			require.NotContains(t, printed, "\nforged")
			require.False(t, strings.ContainsFunc(printed, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }), "%q", printed)
		}
	}
	var described struct{ Members []struct{ ClientID string } }
	c.Ctl("group", "describe", group, "-o", "json").Decode(&described)
	require.Equal(t, "a"+hostile, described.Members[0].ClientID, "scripts get the id itself")
}

func TestCtlExitsWithTwoOnBadArguments(t *testing.T) {
	c := sharedCluster(t)
	for complaint, args := range map[string][]string{
		"unknown command": {"topic", "lsit"},
		"unknown flag":    {"topic", "list", "--colour"},
		"the usage is: gantryctl group describe GROUP": {"group", "describe"},
		"--output": {"topic", "list", "--output", "yaml"},
		"queues":   {"topic", "create", unique("orders"), "--queues", "0"},
		"ASCII":    {"topic", "create", "a@b"},
		`"a/b"`:    {"group", "describe", "a/b"},
	} {
		requireExit(t, c.Ctl(args...), 2, complaint)
	}
}

func TestCtlTriesEachEndpointAndExitsWithThreeIfNoneAnswers(t *testing.T) {
	c, dead := sharedCluster(t), harness.FreeAddress(t)
	cmd := exec.Command(harness.Program("gantryctl"), "topic", "create", unique("orders"))
	cmd.Env = append(cmd.Environ(), "GANTRY_ENDPOINTS=http://"+dead+","+c.Nodes[1].URL(""))
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	requireExit(t, harness.Ctl(t, "--endpoints", "http://"+dead, "topic", "create", "orders"), 3, dead)
}
