package cluster_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/harness"
)

// Bodies are spelt out here and in the tests, rather than taken from the server's
// own types, so that renaming a property there fails a test.

type (
	queueOffsets = map[body.MessageQueue]int64
	offsetRow    = map[int32]int64
)

func wireQueue(topic string, id int32) body.MessageQueue {
	return body.MessageQueue{BrokerName: "broker-a", Topic: topic, QueueID: id}
}

func bodyRequest(code remoting.Code, format string, args ...any) *remoting.Command {
	return &remoting.Command{Code: code, Body: fmt.Appendf(nil, format, args...)}
}

func bodyOf[Body any](t *testing.T, reply *remoting.Command) (body Body) {
	t.Helper()
	require.NoError(t, fastjson.Unmarshal(reply.Body, &body), "%.500s", reply.Body)
	return body
}

func requireRefusal(t *testing.T, reply *remoting.Command, code remoting.Code, remark string) {
	t.Helper()
	require.Equal(t, code, reply.Code, reply.Remark)
	require.Contains(t, reply.Remark, remark)
}

// pendingCall is a request whose reply is collected later.
type pendingCall chan *remoting.Command

// startCall does not wait for the reply, nor even for the request to leave.
func startCall(t *testing.T, client *harness.Client, request *remoting.Command) pendingCall {
	t.Helper()
	pending := make(pendingCall, 1)
	go func() {
		ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
		defer cancel()
		reply, _ := client.Conn.Call(ctx, request)
		pending <- reply
	}()
	return pending
}

func (p pendingCall) reply(t *testing.T) *remoting.Command {
	t.Helper()
	reply := <-p
	require.NotNil(t, reply, "the request was never answered")
	return reply
}

func newTopic(client *harness.Client, queues int) string {
	topic := unique("orders")
	client.CreateTopic(topic, queues)
	return topic
}

// commitRow stores a row with one-way commits, and waits for them.
func commitRow(t *testing.T, client *harness.Client, group, topic string, row offsetRow) {
	t.Helper()
	for queue, offset := range row {
		require.NoError(t, client.Conn.Send(harness.CommitRequest(group, topic, int(queue), offset)))
	}
	client.Offset(group, topic, 0)
}

// dumpOffsets returns every row, by topic@group.
func dumpOffsets(t *testing.T, client *harness.Client) map[string]offsetRow {
	t.Helper()
	return bodyOf[struct {
		Rows map[string]offsetRow `json:"offsetTable"`
	}](t, client.Succeed(harness.Request(remoting.GetAllConsumerOffset))).Rows
}

func storedRow(t *testing.T, client *harness.Client, group, topic string) offsetRow {
	t.Helper()
	return dumpOffsets(t, client)[topic+"@"+group]
}

func cloneRequest(source, target, topic string, offline bool) *remoting.Command {
	return harness.Request(remoting.CloneGroupOffset, "srcGroup", source, "destGroup", target, "topic", topic, "offline", offline)
}

func resetRequest(group, topic string, queue int, offset int64) *remoting.Command {
	return harness.Request(remoting.ResetOffset,
		"group", group, "topic", topic, "timestamp", 0, "isForce", true, "queueId", queue, "offset", offset)
}

func statusRequest(group, topic, clientID string) *remoting.Command {
	return harness.Request(remoting.GetConsumerStatus, "group", group, "topic", topic, "clientAddr", clientID)
}

// statusTable returns the offsets in a reply to 223, by client id.
func statusTable(t *testing.T, reply *remoting.Command) map[string]queueOffsets {
	t.Helper()
	return bodyOf[struct {
		Clients map[string]queueOffsets `json:"consumerTable"`
	}](t, reply).Clients
}

// pullRequest is for queue 0. A commit of -1 means none, and a hold of 0 no waiting.
func pullRequest(code remoting.Code, group, topic string, offset, commit int64, hold time.Duration) *remoting.Command {
	sysFlag := 0
	if commit >= 0 {
		sysFlag |= 1
	}
	if hold > 0 {
		sysFlag |= 2
	}
	return harness.Request(code, "consumerGroup", group, "topic", topic, "queueId", 0, "queueOffset", offset,
		"maxMsgNums", 32, "sysFlag", sysFlag, "commitOffset", max(commit, 0), "suspendTimeoutMillis", hold.Milliseconds())
}

func requirePullReply(t *testing.T, reply *remoting.Command, code remoting.Code, next int64) {
	t.Helper()
	require.Equal(t, code, reply.Code, reply.Remark)
	require.Equal(t, strconv.FormatInt(next, 10), reply.Fields.Get("nextBeginOffset"))
	for _, field := range []string{"minOffset", "maxOffset", "suggestWhichBrokerId"} {
		require.NotEmpty(t, reply.Fields.Get(field), "clients need %s", field)
	}
}

// listedMembers returns the sorted reply to 38, which is nil if there are none.
func listedMembers(t *testing.T, client *harness.Client, group string) []string {
	t.Helper()
	reply := client.Call(harness.Request(remoting.GetConsumerList, "consumerGroup", group))
	if reply.Code != remoting.Success {
		requireRefusal(t, reply, remoting.SystemError, "no consumer for this group")
		return nil
	}
	ids := bodyOf[struct {
		IDs []string `json:"consumerIdList"`
	}](t, reply).IDs
	slices.Sort(ids)
	return ids
}

type wireBroker struct {
	Addresses map[int64]string `json:"brokerAddrs"`
	Name      string           `json:"brokerName"`
	Cluster   string           `json:"cluster"`
}

type wireRoute struct {
	Brokers []wireBroker `json:"brokerDatas"`
	Queues  []struct {
		Broker string `json:"brokerName"`
		Perm   int    `json:"perm"`
		Read   int    `json:"readQueueNums"`
		Write  int    `json:"writeQueueNums"`
	} `json:"queueDatas"`
}

func routeRequest(topic string) *remoting.Command {
	return harness.Request(remoting.GetRoute, "topic", topic)
}

func routeOf(t *testing.T, client *harness.Client, topic string) wireRoute {
	t.Helper()
	route := bodyOf[wireRoute](t, client.Succeed(routeRequest(topic)))
	require.Len(t, route.Brokers, 1)
	require.Len(t, route.Queues, 1)
	return route
}

// routedAddresses returns a topic's addresses in the order of their ids.
func routedAddresses(t *testing.T, client *harness.Client, topic string) (addresses []string) {
	t.Helper()
	byID := routeOf(t, client, topic).Brokers[0].Addresses
	for id := range int64(len(byID)) {
		require.Contains(t, byID, id, "ids have a gap")
		addresses = append(addresses, byID[id])
	}
	return addresses
}

func listedTopics(t *testing.T, client *harness.Client) []string {
	t.Helper()
	return bodyOf[struct {
		Names []string `json:"topicList"`
	}](t, client.Succeed(harness.Request(remoting.GetTopicList))).Names
}
