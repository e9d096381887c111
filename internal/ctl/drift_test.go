package ctl

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
)

func behind(role string) api.Difference {
	return api.Difference{
		Subject: billingOn("a"), Queue: new(int32(0)), Address: role + ":1", Role: role, Kind: "behind",
		Gantry: json.RawMessage("9007199254740993"), Replica: json.RawMessage("4"), Loss: role == "master",
	}
}

func TestDriftShowsWhatDiffersAndWhatToRun(t *testing.T) {
	topic := api.Subject{Broker: "a", Type: "topic", Topic: "orders"}
	node := replies{"GET /v1/drift": api.Drift{
		Differences: []api.Difference{
			behind("master"),
			{
				Subject: topic, Address: "master:1", Role: "master", Kind: "different",
				Gantry: json.RawMessage(`{"perm":6,"queues":8}`), Replica: json.RawMessage(`{"perm":6,"queues":4,"order":true}`),
			},
			{Subject: topic, Address: "master:1", Role: "master", Kind: "missing", Gantry: json.RawMessage(`{"perm":6}`)},
			behind("slave"),
		},
		Total:       6,
		Held:        []api.BrokerNote{{Broker: "a", Reason: "restored"}},
		Unreachable: []api.BrokerNote{{Broker: "b", Address: "b:1", Reason: "refused\x1b"}},
	}}
	o := run(t, node, "drift")
	require.Equal(t, exitIncomplete, o.code)
	require.Contains(t, o.err, "partial")
	require.Equal(t, `Not in sync.

Masters:
BROKER ADDRESS SUBJECT QUEUE KIND IN GANTRY ON BROKER NOTE
a master:1 offsets of billing on orders 0 behind 9007199254740993 4 LOSS
a master:1 topic orders - different order=none,queues=8 order=true,queues=4 -
a master:1 topic orders - missing present none -
LOSS: the master came back like this after a restart or a failover. Gantry has kept its own value.

Slaves, which copy from their master on a timer and may only be late:
BROKER ADDRESS SUBJECT QUEUE KIND IN GANTRY ON BROKER NOTE
a slave:1 offsets of billing on orders 0 behind 9007199254740993 4 -
... and 2 more differences; --all lists up to 20000.

On hold, so Gantry neither writes to them nor adopts from them:
a: restored

Unreachable, so not compared:
b at b:1: refused\x1b

To make the brokers match Gantry: 'gantryctl drift repair --dry-run'
To take the brokers' values: 'gantryctl drift accept --dry-run'
Once applied, either one releases a broker on hold.
Check the unreachable brokers, then run 'gantryctl drift' again.
`, strings.ReplaceAll(o.out, "`", "'"))

	o = run(t, node, "drift", "--broker", "a", "--group", "x|y", "--topic", "orders")
	require.Equal(t, "broker=a&group=x%7Cy&topic=orders", o.requests[0].query.Encode())
	require.Contains(t, o.out, "`gantryctl drift repair --broker a --group 'x|y' --topic orders --dry-run`")
	require.Contains(t, o.out, "released only without --group and --topic; see all of its drift with `gantryctl drift --broker a`")

	o = run(t, node, "drift", "-o", "json")
	require.Equal(t, exitIncomplete, o.code)
	want, err := json.Marshal(node["GET /v1/drift"])
	require.NoError(t, err)
	require.JSONEq(t, string(want), o.out)
}

func TestALateSlaveIsShownButIsNoFault(t *testing.T) {
	o := run(t, replies{"GET /v1/drift": api.Drift{InSync: true, Total: 1, Differences: []api.Difference{behind("slave")}}}, "drift")
	require.Zero(t, o.code)
	require.Contains(t, o.out, "Every master matches Gantry.\n\nSlaves")
	require.NotContains(t, o.out, "repair")
}

func TestOnlyAnUnconfirmedDeliveryCallsForARepair(t *testing.T) {
	for state, next := range map[string]string{"waiting": "gantryctl broker list", "unconfirmed": "gantryctl drift repair"} {
		o := run(t, replies{"GET /v1/drift": api.Drift{Pending: []api.Delivery{{Subject: billingOn("a"), State: state}}}}, "drift")
		require.Equal(t, exitIncomplete, o.code)
		require.Contains(t, o.out, next)
	}
}

func TestRepairSendsItsFiltersAndOptions(t *testing.T) {
	node := replies{"POST /v1/drift/repair": api.Change{Plan: "p", Moves: []api.Move{moveOn("broker-a")}}}
	o := run(t, node, "drift", "--broker", "broker-a", "repair", "--group", "billing", "--topic", "orders", "--rewind", "--dry-run")
	require.JSONEq(t, `{"dryRun":true,"broker":"broker-a","group":"billing","topic":"orders","rewind":true}`, o.requests[0].body)
	require.Contains(t, o.out, "billing orders broker-a 0 9 4 replay 5\n")
	require.Contains(t, o.out, "--plan p --yes")

	for _, args := range [][]string{{"drift", "repair"}, {"drift", "repiar", "-y"}, {"drift", "repiar"}, {"drift", "accept", "--rewind", "-y"}} {
		o = run(t, node, args...)
		require.Equal(t, exitUsage, o.code, args)
		require.Empty(t, o.requests)
	}
}

func TestAChangeThatOnlyReleasesABrokerIsApplied(t *testing.T) {
	release := api.Change{Record: api.Record{ID: 9}, Applied: true, Warnings: []string{"this releases broker a"}}
	for _, verb := range []string{"repair", "accept"} {
		o := run(t, replies{"POST /v1/drift/" + verb: release}, "drift", verb, "--yes", "--plan", "p", "--request-id", "r")
		require.Zero(t, o.code)
		require.JSONEq(t, `{"plan":"p","requestId":"r"}`, o.requests[0].body)
		require.Contains(t, o.err, "Warning: this releases broker a.")
		require.Contains(t, o.out, "Applied as change 9.\n")
	}
}
