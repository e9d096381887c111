package cluster_test

import (
	"maps"
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/test/harness"
)

// pinningSession is a name server whose routes list one node. Given the true route,
// a stock client would connect to all three, and no status would need forwarding.
type pinningSession struct {
	node     *harness.Node
	upstream *remoting.Conn
}

func (s pinningSession) Serve(request *remoting.Request) {
	reply, err := s.upstream.Call(s.upstream.Context(), &request.Command)
	if err != nil {
		request.Drop()
		return
	}
	reply.Body = regexp.MustCompile(`"brokerAddrs":\{[^}]*\}`).ReplaceAll(reply.Body, []byte(`"brokerAddrs":{"0":"`+s.node.Addr+`"}`))
	request.Reply(reply)
}

func (pinningSession) Closed() {}

func startPinnedConsumer(t *testing.T, node *harness.Node, group, topic string) *harness.Process {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	session := pinningSession{node: node, upstream: node.Dial().Conn}
	nameServer := remoting.NewServer(listener, remoting.ServerOptions{Options: remoting.Options{
		NewSession: func(*remoting.Conn) remoting.Session { return session },
	}})
	t.Cleanup(func() { nameServer.Close() })

	dir := t.TempDir()
	cmd := exec.Command(harness.Program("consumer"),
		"-nameserver", listener.Addr().String(), "-group", group, "-topic", topic, "-instance", "on-"+node.ID, "-log-level", "warn")
	cmd.Env = append(cmd.Environ(), "HOME="+dir) // The library keeps its logs there.
	logPath := filepath.Join(dir, "consumer.log")
	harness.LogOnFailure(t, logPath)
	return harness.StartProcess(t, cmd, logPath)
}

func TestTwoGoConsumersOnDifferentNodesSplitTheQueuesAndStatusShowsBoth(t *testing.T) {
	c, group := sharedCluster(t), unique("billing")
	tool := c.Nodes[2].Dial()
	topic := newTopic(tool, 4)
	commitRow(t, tool, group, topic, offsetRow{0: 10, 1: 11, 2: 12, 3: 1<<53 + 1})
	all := queueOffsets{}
	for queue, offset := range storedRow(t, tool, group, topic) {
		all[wireQueue(topic, queue)] = offset
	}
	share := func(queues ...int32) queueOffsets {
		mine := maps.Clone(all)
		maps.DeleteFunc(mine, func(q body.MessageQueue, _ int64) bool { return !slices.Contains(queues, q.QueueID) })
		return mine
	}
	awaitStatus := func(topic string, want map[string]queueOffsets) {
		t.Helper()
		awaitValue(t, want, func() map[string]queueOffsets {
			// The library answers from a map that it does not lock, so let a rebalance finish.
			time.Sleep(250 * time.Millisecond)
			byInstance := map[string]queueOffsets{}
			for id, offsets := range statusTable(t, tool.Succeed(statusRequest(group, topic, ""))) {
				maps.DeleteFunc(offsets, func(q body.MessageQueue, _ int64) bool { return strings.HasPrefix(q.Topic, "%RETRY%") })
				_, instance, _ := strings.Cut(id, "@")
				byInstance[instance] = offsets
			}
			return byInstance
		})
	}

	// On losing a queue the library forgets its other offsets too, until its pulls
	// end. A member that sorts last keeps the first from taking all four.
	placeholder := newFakeConsumer("~", group, topic).join(c.Nodes[0])
	first := startPinnedConsumer(t, c.Nodes[0], group, topic)
	first.AwaitLog("queues: 0,1\n")
	second := startPinnedConsumer(t, c.Nodes[1], group, topic)
	second.AwaitLog("queues: 2\n")
	placeholder.Conn.Close()
	second.AwaitLog("queues: 2,3\n")
	awaitStatus(topic, map[string]queueOffsets{"on-n1": share(0, 1), "on-n2": share(2, 3)})
	awaitStatus("", map[string]queueOffsets{"on-n1": share(0, 1), "on-n2": share(2, 3)})

	var described struct{ Members []struct{ Nodes []string } }
	c.Nodes[2].Ctl("group", "describe", group, "--output", "json").Decode(&described)
	require.Equal(t, []struct{ Nodes []string }{{[]string{"n1"}}, {[]string{"n2"}}}, described.Members, "n3 holds no channel")

	first.Kill()
	second.AwaitLog("queues: 0,1,2,3\n")
	awaitStatus(topic, map[string]queueOffsets{"on-n2": all})
}
