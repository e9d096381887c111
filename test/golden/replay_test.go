package golden

import (
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func TestANodeServesTheCapturedRequests(t *testing.T) {
	for _, p := range programs {
		t.Run(p.name, func(t *testing.T) {
			addr := harness.StartCluster(t, 1).Nodes[0].Addr
			tool, consumer, toolName := connect(t, addr), connect(t, addr), p.name
			if !p.isJava() {
				toolName = "java5"
			}

			tool.replay(toolName, "17-request")
			assert.Equal(t, []body.Queues{{Broker: "broker-a", Perm: 6, ReadQueues: 3, WriteQueues: 2}},
				bodyOf[body.Route](t, tool.ask(remoting.GetRoute, "topic", "orders")).Queues)
			tool.replay(toolName, "200-request")
			assertCapturedGroup(t, bodyOf[body.GroupTable[fsm.GroupConfig]](t, tool.ask(remoting.GetAllGroupConfig)).Groups["billing"])

			consumer.replay(p.name, "34-request")
			assert.Equal(t, []string{p.clientID},
				bodyOf[body.ConsumerList](t, consumer.ask(remoting.GetConsumerList, "consumerGroup", "billing")).ClientIDs)
			assert.Equal(t, []body.MessageQueue{queue0}, bodyOf[body.LockReply](t, consumer.replay(p.name, "41-request")).Granted)
			consumer.replay(p.name, "15-request")
			assert.Equal(t, "40", consumer.offsetOf("billing"))

			tool.replay(toolName, "314-request")
			assert.Equal(t, "40", tool.offsetOf("audit"))

			tool.send(remoting.GetConsumerStatus, "group", "billing", "topic", "orders")
			consumer.answer(remoting.GetClientConsumerStatus, p.name, "221-reply")
			assert.Equal(t, map[string]body.QueueOffsets{p.clientID: {queue0: 40}},
				bodyOf[body.ConsumerStatus](t, tool.reply()).Clients)

			if p.encoding == remoting.JSON {
				tool.send(remoting.GetConsumerRunningInfo, "consumerGroup", "billing", "clientId", p.clientID, "jstackEnable", "false")
				sent := consumer.answer(remoting.GetConsumerRunningInfo, p.name, "307-reply")
				assert.Equal(t, string(sent.Body), string(tool.reply().Body))
			}
		})
	}
}

// wire is a bare connection, so that captured bytes go out as they came.
type wire struct {
	t    *testing.T
	conn net.Conn
}

func connect(t *testing.T, addr string) wire {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	return wire{t, conn}
}

// replay returns the reply to a captured request, or nil if it is one-way.
func (w wire) replay(sender, name string) *remoting.Command {
	_, err := w.conn.Write(frame(w.t, sender, name))
	require.NoError(w.t, err)
	req := decode(w.t, sender, name)
	if req.Oneway {
		return nil
	}
	reply := w.reply()
	assert.Equal(w.t, req.Opaque, reply.Opaque)
	assert.Equal(w.t, req.Encoding, reply.Encoding)
	return reply
}

// answer waits for the node to ask, and gives a captured reply under the opaque that it chose.
func (w wire) answer(code remoting.Code, sender, name string) *remoting.Command {
	reply := decode(w.t, sender, name)
	reply.Opaque = w.next(func(c *remoting.Command) bool { return !c.Response && c.Code == code }).Opaque
	w.write(reply)
	return reply
}

func (w wire) offsetOf(group string) string {
	return w.ask(remoting.QueryConsumerOffset, "consumerGroup", group, "topic", "orders", "queueId", "0").Fields.Get("offset")
}

func (w wire) ask(code remoting.Code, fields ...string) *remoting.Command {
	w.send(code, fields...)
	return w.reply()
}

func (w wire) send(code remoting.Code, fields ...string) {
	req := &remoting.Command{Code: code}
	for i := 0; i < len(fields); i += 2 {
		req.Fields = append(req.Fields, remoting.Field{Key: fields[i], Value: fields[i+1]})
	}
	w.write(req)
}

func (w wire) write(c *remoting.Command) {
	data, err := remoting.AppendFrame(nil, c)
	require.NoError(w.t, err)
	_, err = w.conn.Write(data)
	require.NoError(w.t, err)
}

func (w wire) reply() *remoting.Command {
	reply := w.next(func(c *remoting.Command) bool { return c.Response })
	require.Equal(w.t, remoting.Success, reply.Code, reply.Remark)
	return reply
}

// next passes over other frames, such as notices that the group has changed.
func (w wire) next(wanted func(*remoting.Command) bool) *remoting.Command {
	for {
		c, err := remoting.ReadFrame(w.conn)
		require.NoError(w.t, err)
		if wanted(c) {
			return c
		}
	}
}
