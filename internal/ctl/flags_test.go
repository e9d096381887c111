package ctl

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
)

func TestNoFlagOfAnyCommandDropsAValue(t *testing.T) {
	values := map[string][2]string{"bool": {"true", "false"}, "duration": {"1s", "2s"}, "stringToString": {"a=1", "a=2"}}
	var checked int
	var check func(*cobra.Command)
	check = func(command *cobra.Command) {
		command.InheritedFlags() // This adds them to Flags.
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			pair, special := values[flag.Value.Type()]
			if !special {
				pair = [2]string{"1", "2"}
			}
			line := []string{"--" + flag.Name + "=" + pair[0], "--" + flag.Name + "=" + pair[1]}
			if checked++; checkFlags(command.Flags(), line) == nil {
				require.NoError(t, command.Flags().Parse(line))
				require.Equal(t, "[1,2]", flag.Value.String(), "%s --%s", command.CommandPath(), flag.Name)
			}
		})
		for _, child := range command.Commands() {
			check(child)
		}
	}
	check(new(app).rootCommand())
	require.Greater(t, checked, 100)
}

func TestARepeatedFlagIsRefusedBeforeAnythingIsSent(t *testing.T) {
	for line, want := range map[string]string{
		"offset reset g --shift 1 --shift 2 -y":               `--shift is given twice, as "1" and as "2"`,
		"history --topic a --topic=b":                         `--topic is given twice, as "a" and as "b"`,
		"-o json group list --output table":                   "--output is given twice",
		"--endpoints a group list --endpoints b":              "--endpoints is given twice",
		"topic create t --attribute a=1,b=2 --attribute b=3":  `--attribute b is given twice, as "2" and as "3"`,
		"offset reset g --topic orders --topic= --shift 1 -y": "--topic is empty",
		"offset reset g --topic t --queue 2-0 --shift 1 -y":   "must go upwards",
		"offset reset g --topic t --queue 0-99999 --shift 1":  "may have 16384 numbers",
		"offset reset g --topic t --queue , --shift 1 -y":     "it lists no number",
		"offset reset g --topic t --queue 0x1 --shift 1 -y":   "not a decimal number",
	} {
		o := run(t, nil, strings.Fields(line)...)
		require.Equal(t, exitUsage, o.code, line)
		require.Contains(t, o.err, want, line)
	}
}

func TestListsAddUp(t *testing.T) {
	node := replies{"POST /v1/offsets/{verb}": api.Change{}}
	sent := func(args ...string) string {
		o := run(t, node, append(args, "--dry-run", "--dry-run")...)
		require.Zero(t, o.code, o.err)
		return o.requests[0].body
	}
	require.JSONEq(t, `{"dryRun":true,"group":"g","topics":["a","b","c"],"queues":[0,1,4,5,6,10],"to":{"shift":-10}}`,
		sent("offset", "reset", "g", "--topic", "a", "--topic", "b, c", "--queue", "0, 1", "--queue", "4-6,010", "--shift", "-010"))
	require.JSONEq(t, `{"dryRun":true,"source":"g","target":"h","topics":["a","b"]}`, sent("offset", "clone", "g", "h", "--topic", "a", "--topic", "b"))
	require.JSONEq(t, `{"dryRun":true,"group":"g","topics":["a","b"],"agoMillis":0}`, sent("offset", "restore", "--group", "g", "--at", "now", "--topic", "a,b"))
	require.JSONEq(t, `{"dryRun":true,"group":"g","topic":"a","broker":"b","to":{"offset":7}}`, sent("offset", "set", "g", "a", "7", "--broker", "b"))
}

func TestEndpointsMayBeListedAsNameServersAre(t *testing.T) {
	c, err := newClient("127.0.0.1:1; 127.0.0.1:2;", 0, accessFlags{})
	require.NoError(t, err)
	require.Equal(t, []string{"http://127.0.0.1:1", "http://127.0.0.1:2"}, c.endpoints)
}

func TestADurationFlagTakesDays(t *testing.T) {
	a := new(app)
	require.NoError(t, a.rootCommand().ParseFlags([]string{"--timeout", "1d12h"}))
	require.Equal(t, 36*time.Hour, a.timeout)
}

func TestATimeIsShownAsItWasUnderstood(t *testing.T) {
	o := run(t, replies{"POST " + resetPath: api.Change{}}, "offset", "reset", "g", "--to-time", "2026/01/30 09:00:00 +0800", "--dry-run")
	require.Contains(t, o.err, "which is 2026-01-30T01:00:00Z")
	require.Contains(t, o.requests[0].body, `"time":"2026-01-30T09:00:00+08:00"`)
}

func TestAnExportStaysInItsFolder(t *testing.T) {
	o := run(t, replies{"GET /v1/export": api.Export{Files: []api.File{{Broker: "..", Name: "topics.json"}}}}, "export", "--dir", t.TempDir(), "--all-brokers")
	require.Equal(t, exitFailure, o.code)
	require.Contains(t, o.err, "cannot be a folder's")
}
