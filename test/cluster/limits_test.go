package cluster_test

import (
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// withField returns a copy of request with one field changed, or absent if value is blank.
func withField(request *remoting.Command, key, value string) *remoting.Command {
	changed := *request
	changed.Fields = slices.DeleteFunc(slices.Clone(request.Fields), func(f remoting.Field) bool { return f.Key == key })
	if value != "" {
		changed.Fields = append(changed.Fields, remoting.Field{Key: key, Value: value})
	}
	return &changed
}

func TestABadFieldIsNamedAndNothingIsStored(t *testing.T) {
	t.Parallel()
	client := harness.StartCluster(t, 1).Nodes[0].Dial()
	client.CreateTopic("orders", 4)
	client.Commit("billing", "orders", 0, 40)
	everything := func() (tables []string) {
		for _, code := range []remoting.Code{remoting.GetAllTopicConfig, remoting.GetAllGroupConfig, remoting.GetAllConsumerOffset} {
			tables = append(tables, string(client.Succeed(harness.Request(code)).Body))
		}
		return tables
	}
	before := everything()

	topics := []string{"a@b", "a b", "ünï", strings.Repeat("t", 128), ""}
	groups := []string{"a@b", "../up", strings.Repeat("g", 256), ""}
	queues := []string{"", "x", "-1", "16384", "4294967296"}
	offsets := []string{"", "x", "1.5", "-2", "9223372036854775808"}
	counts := []string{"", "x", "-1", "16385", "4294967297"}
	type faults = map[string][]string
	for request, bad := range map[*remoting.Command]faults{
		harness.CommitRequest("billing", "orders", 0, 1): {"consumerGroup": groups, "topic": topics, "queueId": queues, "commitOffset": offsets},
		harness.QueryRequest("billing", "orders", 0):     {"consumerGroup": groups, "topic": topics, "queueId": queues},
		pullRequest(remoting.PullMessage, "billing", "orders", 1, 1, time.Millisecond): {
			"consumerGroup": groups, "topic": topics, "queueId": append(queues, "4"), "queueOffset": offsets, "commitOffset": offsets,
			"sysFlag": {"", "x"}, "suspendTimeoutMillis": {"x", "-1"},
		},
		harness.Request(remoting.UpdateTopic, "topic", "new", "readQueueNums", 1, "writeQueueNums", 1, "perm", 6): {
			"topic": append(topics, "TBW102"), "readQueueNums": counts, "writeQueueNums": counts, "perm": {"", "x", "-1", "16"},
			"order": {"maybe"}, "topicFilterType": {"ODD"},
		},
		cloneRequest("billing", "audit", "orders", true): {"srcGroup": groups, "destGroup": groups, "topic": topics[:4], "offline": {"maybe"}},
		resetRequest("billing", "orders", 0, 1): {
			"group": groups, "topic": topics, "timestamp": {"", "x"}, "queueId": {"x", "-2", "16384"}, "offset": offsets[1:],
		},
		statusRequest("billing", "orders", ""):                             {"group": groups, "topic": topics[:4]},
		harness.Request(remoting.DeleteTopicInBroker):                      {"topic": topics},
		harness.Request(remoting.DeleteTopicInNameServer):                  {"topic": topics},
		harness.Request(remoting.DeleteGroup, "groupName", "billing"):      {"groupName": groups, "cleanOffset": {"maybe"}},
		harness.Request(remoting.GetConsumerList):                          {"consumerGroup": groups},
		harness.Request(remoting.UnregisterClient):                         {"clientID": {""}},
		harness.Request(remoting.GetRoute):                                 {"topic": {""}},
		harness.Request(remoting.GetMaxOffset, "topic", "a", "queueId", 0): {"topic": topics, "queueId": queues},
		harness.Request(remoting.GetMinOffset, "topic", "a", "queueId", 0): {"topic": topics, "queueId": queues},
	} {
		for field, values := range bad {
			for _, value := range values {
				assertFaultNamed(t, client, withField(request, field, value), field)
			}
		}
	}
	for request, field := range map[*remoting.Command]string{
		bodyRequest(remoting.UpdateGroup, ``):                                                                         "body",
		bodyRequest(remoting.UpdateGroup, `{"groupName":`):                                                            "body",
		bodyRequest(remoting.UpdateGroup, `{"novel":%s}`, strings.Repeat("[", 100000)):                                "body",
		bodyRequest(remoting.UpdateGroup, `{"groupName":"a@b"}`):                                                      "groupName",
		bodyRequest(remoting.UpdateGroup, `{"groupName":"new","retryQueueNums":"x"}`):                                 "retryQueueNums",
		bodyRequest(remoting.UpdateGroup, `{"groupName":"new","retryQueueNums":16385}`):                               "retryQueueNums",
		bodyRequest(remoting.UpdateGroupList, `{"groupConfigList":[{"groupName":"new"},{}]}`):                         "groupName",
		bodyRequest(remoting.UpdateTopicList, `{"topicConfigList":[{"topicName":"new"},{}]}`):                         "topic",
		bodyRequest(remoting.LockQueues, `{"consumerGroup":"billing","mqSet":[]}`):                                    "clientId",
		bodyRequest(remoting.LockQueues, `{"clientId":"a","consumerGroup":"g","mqSet":[{"topic":"t","queueId":-1}]}`): "queueId",
		newFakeConsumer("", "new", "orders").heartbeat():                                                              "clientID",
		newFakeConsumer(strings.Repeat("c", 1025), "new", "orders").heartbeat():                                       "clientID",
		newFakeConsumer("a", "a@b", "orders").heartbeat():                                                             "groupName",
	} {
		assertFaultNamed(t, client, request, field)
	}
	require.Equal(t, before, everything())
	require.Empty(t, listedMembers(t, client, "new"))
}

func assertFaultNamed(t *testing.T, client *harness.Client, request *remoting.Command, field string) {
	t.Helper()
	reply := client.Call(request)
	assert.Equal(t, remoting.InvalidParameter, reply.Code, "request %d %v %.80s: %s", request.Code, request.Fields, request.Body, reply.Remark)
	assert.Contains(t, reply.Remark, field, "request %d %v %.80s", request.Code, request.Fields, request.Body)
}

func TestNamesAndQueuesAtTheirLimitsAreAccepted(t *testing.T) {
	c := sharedCluster(t)
	client := c.Followers()[0].Dial()
	topic, group := (unique("%|_") + strings.Repeat("t", 127))[:127], (unique("G") + strings.Repeat("g", 255))[:255]
	client.CreateTopic(topic, 16384)
	client.Commit(group, topic, 16383, 40)
	require.EqualValues(t, 40, client.Offset(group, topic, 16383))
	newFakeConsumer(strings.Repeat("c", 1024), group, topic).join(c.Nodes[0])
	routeOf(t, client, "%RETRY%"+group)
}

func TestUnknownCodesAndSendsAreRefusedOnAConnectionThatStaysOpen(t *testing.T) {
	client := sharedCluster(t).Nodes[0].Dial()
	for _, code := range []remoting.Code{9999, 0, -1, 200070, remoting.GetClientConsumerStatus} {
		requireRefusal(t, client.Call(harness.Request(code)), remoting.NotSupported, "not supported")
	}
	for _, code := range []remoting.Code{remoting.SendMessage, remoting.SendMessageV2, remoting.SendBatchMessage} {
		requireRefusal(t, client.Call(harness.Request(code)), remoting.NoPermission, "stores no messages")
	}
}

// rawSocket sends bytes that the remoting client would not.
func rawSocket(t *testing.T, address string, data []byte) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	_, err = conn.Write(data)
	require.NoError(t, err)
	return conn
}

func TestABadFrameClosesOnlyItsOwnConnection(t *testing.T) {
	node, group := sharedCluster(t).Nodes[0], unique("billing")
	bystander := newFakeConsumer("a", group, "orders").join(node)
	for name, frame := range map[string]string{
		"past 16 MiB":          "\x01\x00\x00\x00",
		"negative length":      "\xff\xff\xff\xff",
		"header past the end":  "\x00\x00\x00\x06\x00\x00\x00\x09{}",
		"unknown encoding":     "\x00\x00\x00\x06\x07\x00\x00\x02{}",
		"header is not JSON":   "\x00\x00\x00\x06\x00\x00\x00\x02{]",
		"binary header cut":    "\x00\x00\x00\x06\x01\x00\x00\x02\x00\x0e",
		"a different protocol": "GET / HTTP/1.1\r\n\r\n",
	} {
		_, err := rawSocket(t, node.Addr, []byte(frame)).Read(make([]byte, 1))
		require.True(t, err != nil && !errors.Is(err, os.ErrDeadlineExceeded), "%s: %v", name, err)
		require.Equal(t, []string{"a"}, listedMembers(t, bystander, group), name)
	}
}

func TestAStuckClientDelaysNoOther(t *testing.T) {
	node, group := sharedCluster(t).Nodes[0], unique("billing")
	tool := node.Dial()
	topic := newTopic(tool, 1)
	tool.Succeed(harness.Request(remoting.PutKVConfig, "namespace", topic, "key", "k", "value", strings.Repeat("v", 60000)))

	// One member asks for far more than the sockets hold, and never reads. Another stops mid-frame.
	frames, err := remoting.AppendFrame(nil, withVersion(newFakeConsumer("stuck", group, topic).heartbeat()))
	for range 300 {
		require.NoError(t, err)
		frames, err = remoting.AppendFrame(frames, harness.Request(remoting.GetKVConfig, "namespace", topic, "key", "k"))
	}
	rawSocket(t, node.Addr, frames)
	rawSocket(t, node.Addr, frames[:20])
	awaitValue(t, []string{"stuck"}, func() []string { return listedMembers(t, tool, group) })

	member := newFakeConsumer("working", group, topic).holding(0, 40)
	member.join(node).Commit(group, topic, 0, 40)
	awaitValue(t, true, func() bool { return len(member.got(remoting.NotifyConsumersChanged)) > 0 })
	reply := tool.Succeed(statusRequest(group, topic, ""))
	require.Equal(t, map[string]queueOffsets{"working": {wireQueue(topic, 0): 40}}, statusTable(t, reply))
	require.Contains(t, reply.Remark, `"stuck" (it did not answer in time)`, "all this happened while it was still stuck")
}

func withVersion(request *remoting.Command) *remoting.Command {
	request.Version = 513
	return request
}
