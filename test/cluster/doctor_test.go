package cluster_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

func TestTheDoctorFindsNothingWrongWithRealConsumers(t *testing.T) {
	c := sharedCluster(t)
	s := newPlanScene(t, c.Nodes[0])
	first := startPinnedConsumer(t, c.Nodes[1], s.group, s.topic)
	first.AwaitLog("queues: 0,1,2")
	startPinnedConsumer(t, c.Nodes[2], s.group, s.topic).AwaitLog("queues: ")

	var diagnosis api.Diagnosis
	s.node.Ctl("group", "doctor", s.group, "-o", "json").Decode(&diagnosis)
	require.Empty(t, diagnosis.Findings)
	queues := diagnosis.Queues[len(diagnosis.Queues)-3:]
	require.Equal(t, []int64{40, 40}, []int64{*queues[0].Stored, *queues[0].Owners[0].Offset})
	require.NotEqual(t, queues[0].Owners[0].ClientID, queues[2].Owners[0].ClientID)
}

func TestTheDoctorExplainsASickGroupFromANodeThatHoldsNoneOfIt(t *testing.T) {
	c := sharedCluster(t)
	s := newPlanScene(t, c.Nodes[0])
	twin := newFakeConsumer("twin", s.group, s.topic).holding(0, 40)
	twin.join(c.Nodes[1])
	twin.join(c.Nodes[1])
	newFakeConsumer("odd", s.group, s.topic, "missing").holding(0, 33).join(c.Nodes[2])
	newFakeConsumer("mute", s.group, s.topic).join(c.Nodes[2])
	s.client.Succeed(bodyRequest(remoting.LockQueues,
		`{"clientId":"ghost","consumerGroup":%q,"mqSet":[{"brokerName":"broker-a","queueId":1,"topic":%q}]}`, s.group, s.topic))

	output := s.node.Ctl("group", "doctor", s.group, "-o", "json")
	require.Equal(t, 5, output.Code)
	require.Contains(t, output.Stderr, "6 findings")
	var diagnosis api.Diagnosis
	require.NoError(t, json.Unmarshal([]byte(output.Stdout), &diagnosis))
	found := map[api.FindingKind]string{}
	for _, finding := range diagnosis.Findings {
		require.NotEmpty(t, finding.Advice)
		found[finding.Kind] = finding.Message
	}
	for kind, words := range map[api.FindingKind]string{
		api.FindingClashingID: "client id twin", api.FindingSubscriptions: "odd on missing", api.FindingSilentClient: "client mute",
		api.FindingUnreadableTopic: "topic missing", api.FindingTwoOwners: "queue 0 of " + s.topic + ": consumed by odd and twin",
		api.FindingForeignLock: "queue 1 of " + s.topic + ": locked by ghost",
	} {
		require.Contains(t, found[kind], words)
	}
	requireExit(t, harness.Ctl(t, "--endpoints", s.node.URL(""), "group", "doctor", unique("nobody")), 1, "does not exist")
}
