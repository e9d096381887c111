//go:build interop

package interop

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/harness"
)

// version5 is the ordinal that a 5.5.0 client sends.
const version5 = harness.ClientVersion

// object is a JSON object of any shape.
type object = map[string]any

// fromVersion5 makes a request a 5.5.0 client's, on whatever connection it is sent.
func fromVersion5(c *remoting.Command) *remoting.Command {
	c.Version = version5
	return c
}

// request builds a command from alternating field names and values.
func request(code remoting.Code, fields ...any) *remoting.Command {
	return fromVersion5(harness.Request(code, fields...))
}

func withBody(c *remoting.Command, body any) *remoting.Command {
	var err error
	if c.Body, err = fastjson.Marshal(body); err != nil {
		panic(err)
	}
	return c
}

func topicRequest(topic string, queues int) *remoting.Command {
	return request(remoting.UpdateTopic, "topic", topic, "defaultTopic", "TBW102", "readQueueNums", queues,
		"writeQueueNums", queues, "perm", 6, "topicFilterType", "SINGLE_TAG", "topicSysFlag", 0, "order", false)
}

func groupRequest(group string) *remoting.Command {
	return withBody(request(remoting.UpdateGroup), object{"groupName": group})
}

func commitRequest(group, topic string, queue int, offset int64) *remoting.Command {
	return fromVersion5(harness.CommitRequest(group, topic, queue, offset))
}

func queryRequest(group, topic string, queue int) *remoting.Command {
	return fromVersion5(harness.QueryRequest(group, topic, queue))
}

func lockRequest(code remoting.Code, client, group, topic string, queues ...int) *remoting.Command {
	var set []body.MessageQueue
	for _, id := range queues {
		set = append(set, body.MessageQueue{BrokerName: brokerName, QueueID: int32(id), Topic: topic})
	}
	return withBody(request(code), object{"clientId": client, "consumerGroup": group, "mqSet": set})
}

// grantedQueues reads which queues of orders a lock request got.
func grantedQueues(reply *remoting.Command) ([]int, error) {
	var body struct {
		Granted []body.MessageQueue `json:"lockOKMQSet"`
	}
	if reply.Code != remoting.Success {
		return nil, fmt.Errorf("code %d: %s", reply.Code, reply.Remark)
	}
	err := fastjson.Unmarshal(reply.Body, &body)
	var ids []int
	for _, queue := range body.Granted {
		if queue.Topic == orders {
			ids = append(ids, int(queue.QueueID))
		}
	}
	return ids, err
}

// dial opens a connection that lasts until the test ends, unless closed sooner.
func dial(t *testing.T, addr string, session func(*remoting.Conn) remoting.Session) *remoting.Conn {
	t.Helper()
	conn, err := remoting.Dial(t.Context(), addr, remoting.Options{Version: version5, NewSession: session})
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func call(t *testing.T, conn *remoting.Conn, req *remoting.Command) *remoting.Command {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	reply, err := conn.Call(ctx, req)
	require.NoError(t, err, "request %d %v", req.Code, req.Fields)
	return reply
}

// callOnce sends req on a connection of its own.
func callOnce(t *testing.T, addr string, req *remoting.Command) *remoting.Command {
	t.Helper()
	conn := dial(t, addr, nil)
	defer conn.Close()
	return call(t, conn, req)
}

// succeed is callOnce for a request that must be answered with code 0.
func succeed(t *testing.T, addr string, req *remoting.Command) *remoting.Command {
	t.Helper()
	reply := callOnce(t, addr, req)
	require.Equal(t, remoting.Success, reply.Code, "request %d %v: %s", req.Code, req.Fields, reply.Remark)
	return reply
}

// number returns a numeric header field, or -1 if there is none.
func number(c *remoting.Command, field string) int64 {
	n, err := strconv.ParseInt(c.Fields.Get(field), 10, 64)
	if err != nil {
		return -1
	}
	return n
}

func sendRequest(topic string, queue int) *remoting.Command {
	c := request(remoting.SendMessage, "producerGroup", "checkout", "topic", topic, "queueId", queue, "defaultTopic", "TBW102",
		"defaultTopicQueueNums", 4, "sysFlag", 0, "bornTimestamp", 1, "flag", 0, "properties", "")
	c.Body = []byte("hello")
	return c
}
