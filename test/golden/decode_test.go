// Package golden checks Gantry against frames that real RocketMQ programs put
// on the wire. testdata/SENDER/CODE-request.frame and CODE-reply.frame are
// written by test/interop/capture_test.go, in which a consumer of group billing
// stands at offset 40 of topic orders.
package golden

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// program is a client library, with the admin tool of the same release if it is Java.
type program struct {
	name, language, clientID string
	version                  int32
	encoding                 remoting.Encoding
}

var programs = []program{
	{"java4", "JAVA", "127.0.0.1@java4-001", 407, remoting.JSON},
	{"java5", "JAVA", "127.0.0.1@java5-002", 513, remoting.JSON},
	{"java4-binary", "JAVA", "127.0.0.1@java4-binary-003", 407, remoting.Binary},
	{"java5-binary", "JAVA", "127.0.0.1@java5-binary-004", 513, remoting.Binary},
	{"go", "GO", "@go-005", 317, remoting.JSON},
}

func (p program) isJava() bool { return p.language == "JAVA" }

var queue0 = body.MessageQueue{BrokerName: "broker-a", Topic: "orders"}

func frame(t *testing.T, sender, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", sender, name+".frame"))
	require.NoError(t, err)
	return data
}

func decode(t *testing.T, sender, name string) *remoting.Command {
	t.Helper()
	r := bytes.NewReader(frame(t, sender, name))
	c, err := remoting.ReadFrame(r)
	require.NoError(t, err)
	require.Zero(t, r.Len())
	return c
}

func bodyOf[T any](t *testing.T, c *remoting.Command) (v T) {
	t.Helper()
	require.NoError(t, fastjson.Unmarshal(c.Body, &v))
	return v
}

func assertFields(t *testing.T, want map[string]string, c *remoting.Command) {
	t.Helper()
	for key, value := range want {
		assert.Equal(t, value, c.Fields.Get(key), key)
	}
}

func TestConsumerRequestsDecode(t *testing.T) {
	for _, p := range programs {
		t.Run(p.name, func(t *testing.T) {
			commit := decode(t, p.name, "15-request")
			assert.Equal(t, remoting.UpdateConsumerOffset, commit.Code)
			assert.Equal(t, p.language, commit.Language)
			assert.Equal(t, p.version, commit.Version)
			assert.Equal(t, p.encoding, commit.Encoding)
			assert.False(t, commit.Response)
			assert.Equal(t, p.isJava(), commit.Oneway, "only Java marks its commits one-way")
			assertFields(t, map[string]string{
				"consumerGroup": "billing", "topic": "orders", "queueId": "0", "commitOffset": "40", "bname": "broker-a",
			}, commit)

			assert.Equal(t, body.LockRequest{ClientID: p.clientID, Group: "billing", Queues: []body.MessageQueue{queue0}},
				bodyOf[body.LockRequest](t, decode(t, p.name, "41-request")))

			heartbeat := bodyOf[body.Heartbeat](t, decode(t, p.name, "34-request"))
			assert.Equal(t, p.clientID, heartbeat.ClientID)
			require.Len(t, heartbeat.Consumers, 1)
			consumer := heartbeat.Consumers[0]
			assert.Equal(t, "billing", consumer.Group)
			assert.Equal(t, body.ConsumeMode{
				ConsumeType: "CONSUME_PASSIVELY", MessageModel: "CLUSTERING", FromWhere: "CONSUME_FROM_LAST_OFFSET",
			}, consumer.ConsumeMode)
			var subscriptions []string
			for _, s := range consumer.Subscriptions {
				subscriptions = append(subscriptions, s.Topic+" "+s.ExpressionType+" "+s.Expression)
			}
			assert.ElementsMatch(t, []string{"orders TAG *", "%RETRY%billing TAG *"}, subscriptions)
		})
	}
}

// Go counts in nanoseconds, which a float64 would round.
func TestSubscriptionVersionsKeepAllTheirDigits(t *testing.T) {
	heartbeat := bodyOf[body.Heartbeat](t, decode(t, "go", "34-request"))
	assert.Equal(t, int64(1798201070207377649), heartbeat.Consumers[0].Subscriptions[0].Version)
}

func TestToolRequestsDecode(t *testing.T) {
	for _, p := range programs {
		if !p.isJava() {
			continue
		}
		t.Run(p.name, func(t *testing.T) {
			assertFields(t, map[string]string{
				"topic": "orders", "readQueueNums": "3", "writeQueueNums": "2", "perm": "6",
				"topicFilterType": "SINGLE_TAG", "order": "false", "attributes": "",
			}, decode(t, p.name, "17-request"))
			assertFields(t, map[string]string{"srcGroup": "billing", "destGroup": "audit", "topic": "orders", "offline": "true"},
				decode(t, p.name, "314-request"))
			assertCapturedGroup(t, *bodyOf[*fsm.GroupConfig](t, decode(t, p.name, "200-request")))
		})
	}
}

func assertCapturedGroup(t *testing.T, got fsm.GroupConfig) {
	t.Helper()
	assert.Empty(t, got.Attributes)
	got.Attributes = nil
	assert.Equal(t, fsm.GroupConfig{
		Name: "billing", ConsumeEnable: true, RetryQueues: 1, RetryMaxTimes: 5, BrokerIDWhenSlow: 1,
		NotifyMembersChanged: true, ConsumeTimeoutMinutes: 15, RetryPolicy: fsm.RetryPolicy{Type: "CUSTOMIZED"},
	}, got)
}

func TestClientRepliesDecode(t *testing.T) {
	type runningInfo struct {
		Properties map[string]string
		MQTable    map[body.MessageQueue]struct {
			CommitOffset int64
			Locked       bool
		}
	}
	for _, p := range programs {
		t.Run(p.name, func(t *testing.T) {
			status := decode(t, p.name, "221-reply")
			assert.True(t, status.Response)
			assert.Equal(t, remoting.Success, status.Code)
			assert.Equal(t, body.QueueOffsets{queue0: 40}, bodyOf[body.ConsumerStatus](t, status).Queues)

			// These replies are large, and their body does not depend on the header.
			if p.encoding == remoting.JSON {
				info := bodyOf[runningInfo](t, decode(t, p.name, "307-reply"))
				assert.Equal(t, "true", info.Properties["PROP_CONSUMEORDERLY"])
				assert.EqualValues(t, 40, info.MQTable[queue0].CommitOffset)
				assert.True(t, info.MQTable[queue0].Locked)
			}
		})
	}
}

func TestBrokerRepliesDecode(t *testing.T) {
	for broker, want := range map[string]struct {
		clientID    string
		read, write int32
		progress    body.Progress
	}{
		"broker4": {"127.0.0.1@java4-001", 1, 1, body.Progress{End: 40, Consumed: 40, LastMillis: 1798200972148}},
		"broker5": {"127.0.0.1@java5-002", 3, 2, body.Progress{End: 40, Consumed: 40, LastMillis: 1798200995714, Pulled: 40}},
	} {
		t.Run(broker, func(t *testing.T) {
			route := bodyOf[body.Route](t, decode(t, broker, "105-reply"))
			assert.Equal(t, []body.Broker{
				{Name: "broker-a", Cluster: "DefaultCluster", Addresses: map[int64]string{0: "127.0.0.1:10911"}},
			}, route.Brokers)
			assert.Equal(t, []body.Queues{{Broker: "broker-a", Perm: 6, ReadQueues: want.read, WriteQueues: want.write}}, route.Queues)

			offsets := bodyOf[body.OffsetTable](t, decode(t, broker, "43-reply")).Offsets
			assert.Equal(t, map[int32]int64{0: 40}, offsets["orders@billing"])
			assert.Equal(t, map[int32]int64{0: 40}, offsets["orders@audit"])

			stats := bodyOf[body.ConsumeStats](t, decode(t, broker, "208-reply"))
			assert.Len(t, stats.Queues, 3)
			assert.Equal(t, want.progress, stats.Queues[queue0])

			assert.Equal(t, map[string]body.QueueOffsets{want.clientID: {queue0: 40}},
				bodyOf[body.ConsumerStatus](t, decode(t, broker, "223-reply")).Clients)
		})
	}
}
