package ctl

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
)

func TestUnknownLagIsNeverZero(t *testing.T) {
	groups := []api.GroupSummary{{Name: "audit"}, {Name: "billing", Backlog: api.Backlog{Lag: new(int64(0))}}}
	require.Equal(t, "GROUP MEMBERS LAG BEHIND IN/S OUT/S CATCH-UP RETRIES DEAD OFFSETS ON\naudit 0 - - - - - - - -\nbilling 0 0 - - - - - - -\n",
		run(t, replies{"GET /v1/groups": api.Groups{Groups: groups}}, "group", "list").out)
	require.Equal(t, "GROUP MEMBERS OFFSETS ON\naudit 0 -\n",
		run(t, replies{"GET /v1/groups": api.Groups{Groups: groups[:1]}}, "group", "list").out)
}

func TestDescribeShowsLagOwnersAndDirectMembers(t *testing.T) {
	onA, onB := api.QueueOffset{Queue: ordersOn("a"), Offset: 4}, api.QueueOffset{Queue: ordersOn("b"), Offset: 5}
	o := run(t, replies{"GET /v1/groups/billing": api.Group{
		Offsets: []api.QueueOffset{onA, onB}, Progress: []api.Progress{{QueueOffset: onA, End: 10, Lag: 6, LagSeconds: new(3725.4)}},
		Backlog:            api.Backlog{LagAtLeast: new(int64(6)), LagSecondsAtLeast: new(3725.4)},
		Owners:             []api.Ownership{{Broker: "a", Owner: "pop"}},
		Members:            []api.Member{{ClientID: "c1", Direct: true}, {ClientID: "c2", Nodes: []string{"n1"}}, {ClientID: "c3"}},
		UnreachableBrokers: []string{"b"},
	}}, "group", "describe", "billing")
	require.Equal(t, `TOPIC BROKER QUEUE OFFSET END LAG BEHIND
orders a 0 4 10 6 1h2m
orders b 0 5 - - -
Total lag: at least 6; not every broker can be read.
The oldest unread message is at least 1h2m old.
On a, this is a POP or gRPC group: the broker keeps the offsets, and messages in flight are not counted.

CLIENT LANGUAGE ADDRESS CONNECTED TO TOPICS
c1 - - direct -
c2 - - n1 -
c3 - - - -
`, o.out)
	require.Contains(t, o.err, "no answer from broker b;")
}

func TestAnUnreachableBrokerMakesAStatusPartial(t *testing.T) {
	status := api.ConsumerStatus{UnreachableBrokers: []string{"b"}}
	o := run(t, replies{"GET /v1/groups/billing/status": status}, "group", "status", "billing", "--client", "c1")
	require.Equal(t, exitIncomplete, o.code, "the client may be on that broker")

	status.Clients = []api.ClientStatus{{ClientID: "c1", Offsets: []api.QueueOffset{{Queue: ordersOn("a"), Offset: 4}}}}
	o = run(t, replies{"GET /v1/groups/billing/status": status}, "group", "status", "billing")
	require.Equal(t, exitIncomplete, o.code)
	require.Contains(t, o.out, "c1 direct orders a 0 4\n")
	require.Contains(t, o.err, "broker b is unreachable")
}
