package ctl

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
)

func ordersOn(broker string) api.Queue { return api.Queue{Broker: broker, Topic: "orders"} }

func billingOn(broker string) api.Subject {
	return api.Subject{Broker: broker, Type: "offsets", Group: "billing", Topic: "orders"}
}

func moveOn(broker string) api.Move {
	return api.Move{Group: "billing", Queue: ordersOn(broker), Old: api.Offset(9), New: api.Offset(4), Replayed: 5}
}

func TestBrokerListShowsEachBrokerAndWhatIsPending(t *testing.T) {
	polled := time.Date(2026, 1, 31, 9, 0, 0, 0, time.Local)
	o := run(t, replies{"GET /v1/brokers": api.Brokers{
		Mode: api.ModeManaged,
		Brokers: []api.Broker{
			{Name: "a", Cluster: "c", Master: "m:1", Slaves: []string{"s:1", "s:2"}, Relays: []string{"r:1"}, LastPoll: polled},
			{Name: "b\x1b[2J", Cluster: "c", Problem: "no master", Held: "restored", Pending: 2, Losses: 3},
		},
		Pending: []api.Delivery{
			{Subject: billingOn("b"), Change: 7, State: "unconfirmed", Problem: "timed\nout"},
			{Subject: api.Subject{Broker: "b", Type: "topic", Topic: "old"}, Change: 8, Delete: true, State: "waiting"},
		},
	}}, "broker", "list")
	require.Equal(t, 5, o.code, "a broker is held")
	require.Equal(t, `Mode: managed.
BROKER CLUSTER MASTER SLAVES RELAYS LAST POLL PENDING LOSSES PROBLEM
a c m:1 s:1,s:2 r:1 `+polled.Format(time.RFC3339)+` 0 0 -
b\x1b[2J c - - - never 2 3 no master; on hold: restored

Pending, not yet confirmed by the broker:
CHANGE BROKER SUBJECT STATE PROBLEM
7 b offsets of billing on orders unconfirmed timed\nout
8 b delete topic old waiting -
An unconfirmed change may have arrived, and is not safe to repeat.

`+"`gantryctl drift` shows what differs, and how to resolve it.\n", o.out)
}

func TestBrokerListNamesTheFlagThatLeadsOn(t *testing.T) {
	for mode, flag := range map[api.Mode]string{api.ModeStandalone: "--attach", api.ModeReadOnly: "--manage"} {
		o := run(t, replies{"GET /v1/brokers": api.Brokers{Mode: mode}}, "broker", "list")
		require.Contains(t, o.out, "Mode: "+string(mode))
		require.Contains(t, o.out, flag)
	}
}

func TestBrokerNamesAreCompleted(t *testing.T) {
	o := run(t, replies{"GET /v1/brokers": api.Brokers{Brokers: []api.Broker{{Name: "east"}}}}, "__complete", "drift", "--broker", "")
	require.Contains(t, o.out, "east\n")
}

func TestTheBrokerFlagReachesTheServer(t *testing.T) {
	dir := t.TempDir()
	rows, table := filepath.Join(dir, "offsets.csv"), filepath.Join(dir, "consumerOffset.json")
	require.NoError(t, os.WriteFile(rows, []byte("topic,queue,offset,broker\norders,0,4,a\norders,0,5,b\n"), 0o600))
	require.NoError(t, os.WriteFile(table, []byte(`{"offsetTable":{"orders@billing":{0:4}}}`), 0o600))
	node := replies{"POST " + resetPath: api.Change{}, "POST /v1/import": api.Change{}, "GET /v1/export": api.Export{}}

	require.JSONEq(t, `{"dryRun":true,"group":"billing","broker":"b","to":{"offsets":[
		{"broker":"a","topic":"orders","queue":0,"offset":4},{"broker":"b","topic":"orders","queue":0,"offset":5}]}}`,
		run(t, node, "offset", "reset", "billing", "--broker", "b", "--from-file", rows, "--dry-run").requests[0].body)
	require.NoError(t, os.WriteFile(rows, []byte("orders,0,4\n"), 0o600))
	require.Contains(t, run(t, node, "offset", "reset", "billing", "--broker", "b", "--from-file", rows, "--dry-run").requests[0].body,
		`{"broker":"b","topic":"orders"`, "a file without the column takes the flag's name")
	require.Equal(t, "broker=b&dryRun=true", run(t, node, "import", table, "--broker", "b", "--dry-run").requests[0].query.Encode())
	require.Equal(t, "dryRun=true", run(t, node, "import", table, "--dry-run").requests[0].query.Encode())
	require.Equal(t, "broker=b", run(t, node, "export", "--dir", dir, "--broker", "b").requests[0].query.Encode())
	require.Empty(t, run(t, node, "export", "--dir", dir).requests[0].query)
}

func TestAnEmptyBrokerIsRefused(t *testing.T) {
	for _, args := range [][]string{
		{"drift"}, {"drift", "repair", "-y"}, {"drift", "accept", "-y"},
		{"offset", "reset", "billing", "--to-latest", "-y"}, {"import", "x"}, {"export", "--dir", t.TempDir()},
	} {
		o := run(t, nil, append(args, "--broker", "")...)
		require.Equal(t, exitUsage, o.code, args)
		require.Contains(t, o.err, "--broker is empty")
	}
}

func TestAPlanTellsBrokerNamesApart(t *testing.T) {
	plan := func(change api.Change) string {
		return run(t, replies{"POST /v1/undo": change}, "undo", "3", "--dry-run").out
	}
	require.Contains(t, plan(api.Change{Moves: []api.Move{moveOn("broker-a")}}), "billing orders 0 9 4 replay 5\n")
	require.Contains(t, plan(api.Change{Moves: []api.Move{moveOn("broker-b")}}), "billing orders broker-b 0 9 4 replay 5\n")
	unprinted := append(slices.Repeat([]api.Move{moveOn("broker-a")}, maxPrinted), moveOn("broker-b"))
	require.Contains(t, plan(api.Change{Moves: unprinted}), "billing orders broker-a 0")

	out := plan(api.Change{
		Configs: []api.ConfigChange{
			{Type: "topic", Scope: "broker-a", Name: "orders", New: json.RawMessage(`{}`)},
			{Type: "group", Scope: "broker-b", Name: "billing", Old: json.RawMessage(`{"n":1}`), New: json.RawMessage(`{"n":2}`)},
		},
		Skipped: []api.SkippedTopic{{Broker: "broker-b", Topic: "gone", Explanation: "no config"}},
	})
	require.Contains(t, out, "+ topic orders on broker-a\n~ group billing on broker-b: n 1 -> 2\nSkipped gone on broker-b: no config.\n")
}

func TestAChangeListsWhatIsStillPending(t *testing.T) {
	onA, onB := api.Delivery{Subject: billingOn("a"), Change: 7, State: "sent"}, api.Delivery{Subject: billingOn("b"), Change: 7, State: "waiting"}
	change := api.Change{Record: api.Record{ID: 7}, Applied: true, Clients: []api.ClientMove{{}}, Pending: []api.Delivery{onA, onB}}
	later := change
	later.Clients, later.Pending = []api.ClientMove{{Moved: true}}, []api.Delivery{onB}
	node := replies{"POST /v1/undo": change, "GET /v1/history/7": later}
	const rowA, rowB = "7 a offsets of billing on orders sent -\n", "7 b offsets of billing on orders waiting -\n"

	require.Contains(t, run(t, node, "undo", "3", "-y", "--wait", "0").out, rowA+rowB)
	require.Contains(t, run(t, node, "undo", "3", "-y").out, "PROBLEM\n"+rowB, "what arrived during the wait is no longer pending")
	require.Contains(t, run(t, node, "history", "7").out, rowB)
}

func TestDoctorTellsBrokerNamesApart(t *testing.T) {
	o := run(t, replies{"GET /v1/groups/billing/doctor": api.Diagnosis{Queues: []api.QueueReport{
		{Queue: ordersOn("broker-a")}, {Queue: ordersOn("broker-b"), Owners: []api.Owner{{ClientID: "c"}}},
	}}}, "group", "doctor", "billing")
	require.Contains(t, o.out, "orders broker-a 0 none - - -\norders broker-b 0 none c none -\n")
}

func TestADryRunOffersItsPlanOnlyIfThatCanBeApplied(t *testing.T) {
	dryRun := func(warning string) string {
		plan := api.Change{Plan: "p", Moves: []api.Move{moveOn("broker-a")}, Warnings: []string{warning}}
		return run(t, replies{"POST /v1/undo": plan}, "undo", "3", "--dry-run").out
	}
	require.Contains(t, dryRun("group billing is new"), "--plan p --yes")
	out := dryRun(api.CannotApply + "Gantry only reads the brokers")
	require.Contains(t, out, "Dry run: nothing was changed.\n")
	require.NotContains(t, out, "--plan")
}
