package cluster_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// One test covers the whole outage, because it has to outlast the server's timeouts.
func TestWithoutAQuorumConsumersCarryOnAndOffsetQueriesWait(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3)
	c.Nodes[0].Dial().CreateTopic("orders", 1)
	route := agreedRoute(t, c, "orders")
	survivor := nodeAtAddress(c, route[2])
	newFakeConsumer("stranded", "billing", "orders").join(nodeAtAddress(c, route[0]))
	tool := survivor.Dial()
	tool.Commit("billing", "orders", 0, 40)
	require.Equal(t, []string{"stranded"}, listedMembers(t, tool, "billing"))
	for _, address := range route[:2] {
		nodeAtAddress(c, address).Kill()
	}
	awaitValue(t, "", survivor.KnownLeader)

	patient := newFakeConsumer("patient", "billing", "orders").holding(0, 40).join(survivor)
	impatient := newFakeConsumer("impatient", "billing", "orders").holding(0, 40).join(survivor)
	query := startCall(t, patient, harness.QueryRequest("billing", "orders", 0))
	startCall(t, impatient, harness.QueryRequest("billing", "orders", 0))
	write := startCall(t, tool, bodyRequest(remoting.UpdateGroup, `{"groupName":"refused"}`))
	commit := startCall(t, tool, harness.CommitRequest("billing", "orders", 0, 41))
	read := startCall(t, survivor.Dial(), harness.Request(remoting.GetAllConsumerOffset))

	everyone := []string{"impatient", "patient", "stranded"}
	awaitValue(t, survivor.Addr, func() string { return routedAddresses(t, patient, "orders")[0] }, "it stands in for id 0")
	require.Equal(t, everyone, listedMembers(t, patient, "billing"))
	require.Equal(t, everyone, listedMembers(t, survivor.Dial(), "billing"))
	requirePullReply(t, patient.Call(pullRequest(remoting.PullMessage, "billing", "orders", 40, -1, 0)), remoting.PullNotFound, 40)
	require.Len(t, statusTable(t, survivor.Dial().Succeed(statusRequest("billing", "orders", ""))), 2)
	require.Equal(t, http.StatusOK, survivor.Get("/healthz", nil))
	require.Equal(t, http.StatusServiceUnavailable, survivor.Get("/readyz", nil))

	for _, call := range []pendingCall{write, commit, read} {
		require.Equal(t, remoting.SystemBusy, call.reply(t).Code)
	}
	require.Empty(t, query, "every other request has been refused by now")
	impatient.Conn.Close()
	awaitValue(t, 1, func() int { return len(statusTable(t, tool.Succeed(statusRequest("billing", "orders", "")))) })
	require.Equal(t, everyone, listedMembers(t, patient, "billing"), "hanging up on a held request is not leaving")

	nodeAtAddress(c, route[0]).Start()
	require.Equal(t, "40", query.reply(t).Fields.Get("offset"))
	require.NotContains(t, listedGroups(t, tool), "refused", "code 2 promises that nothing was done")
}
