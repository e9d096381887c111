//go:build interop && capture

package interop

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
)

// TestCaptureGoldenFrames rewrites ../golden/testdata from traffic between real
// programs, with no Gantry involved:
//
//	test/interop/run -tags=interop,capture -run Capture
func TestCaptureGoldenFrames(t *testing.T) {
	for _, library := range allEncodings {
		t.Run(library.name, func(t *testing.T) {
			server := v5
			if library == java4 {
				server = v4
			}
			g := startRocketMQ(t, server)
			g.createTopic(t, "orders", 1)
			g.createGroup(t, "billing", "orders", 40)
			g.send(t, "orders", 40)
			c := capture{t, library, g, startTap(t, []string{g.nameServer}, []string{g.broker})}
			c.consumer()
			if library != golang {
				c.tools()
			}
			if library == java4 || library == java5 {
				c.brokerReplies("broker" + string(server[0]))
			}
		})
	}
}

type capture struct {
	t       *testing.T
	library *driver
	target  *target
	tap     *tap
}

func (c capture) consumer() {
	member := startClient(c.t, c.library, orderly, c.tap.nameServer, "billing")
	await(c.t, "the consumer commits", func() bool { return len(c.tap.seen("orders", remoting.UpdateConsumerOffset)) > 0 })
	id := member.idAmong(c.target.members(c.t, "billing"))
	succeed(c.t, c.tap.broker, request(remoting.GetConsumerStatus, "group", "billing", "topic", "orders"))
	succeed(c.t, c.tap.broker, request(remoting.GetConsumerRunningInfo, "consumerGroup", "billing", "clientId", id, "jstackEnable", false))

	c.saveRequests("", remoting.Heartbeat)
	c.saveRequests("orders", remoting.UpdateConsumerOffset)
	for _, x := range c.tap.seen("", remoting.LockQueues) {
		if granted, _ := grantedQueues(x.reply); len(granted) > 0 {
			c.save(c.library.name, x.request.Code, "request", x.requestFrame)
			break
		}
	}
	c.saveReplies(c.library.name, "", remoting.GetClientConsumerStatus)
	if c.library != java4Binary && c.library != java5Binary {
		c.saveReplies(c.library.name, "", remoting.GetConsumerRunningInfo)
	}
}

func (c capture) tools() {
	ns := c.tap.nameServer
	for _, words := range [][]string{
		{"mqadmin", "updateTopic", "-n", ns, "-b", c.tap.broker, "-t", "orders", "-r", "3", "-w", "2"},
		{"mqadmin", "updateSubGroup", "-n", ns, "-b", c.tap.broker, "-g", "billing", "-r", "5"},
		{"api", ns, "cloneGroupOffset", "billing", "audit", "orders", "true"},
	} {
		_, err := c.library.do(words...)
		require.NoError(c.t, err)
	}
	c.saveRequests("", remoting.UpdateTopic, remoting.UpdateGroup, remoting.CloneGroupOffset)
}

func (c capture) brokerReplies(name string) {
	succeed(c.t, c.tap.broker, request(remoting.GetAllConsumerOffset))
	succeed(c.t, c.tap.broker, request(remoting.GetConsumeStats, "consumerGroup", "billing", "topic", "orders"))
	c.saveReplies(name, "orders", remoting.GetRoute)
	c.saveReplies(name, "", remoting.GetAllConsumerOffset, remoting.GetConsumeStats, remoting.GetConsumerStatus)
}

func (c capture) saveRequests(topic string, codes ...remoting.Code) {
	for _, code := range codes {
		c.save(c.library.name, code, "request", c.tap.seen(topic, code)[0].requestFrame)
	}
}

// saveReplies takes the latest, which for 307 is the client's own and not the broker's copy.
func (c capture) saveReplies(sender, topic string, codes ...remoting.Code) {
	for _, code := range codes {
		var frame []byte
		for _, x := range c.tap.seen(topic, code) {
			if x.reply != nil {
				frame = x.replyFrame
			}
		}
		c.save(sender, code, "reply", frame)
	}
}

func (c capture) save(sender string, code remoting.Code, direction string, frame []byte) {
	require.NotEmpty(c.t, frame)
	dir := filepath.Join("..", "golden", "testdata", sender)
	require.NoError(c.t, os.MkdirAll(dir, 0o755))
	require.NoError(c.t, os.WriteFile(filepath.Join(dir, strconv.Itoa(int(code))+"-"+direction+".frame"), frame, 0o644))
}
