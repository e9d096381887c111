//go:build interop

package interop

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/simulator"
)

// Positions in a pair.
const (
	onReal = iota
	onSimulator
)

// twins are a real cluster and a simulated one that are sent the same requests.
type twins struct {
	release release
	// glossaries name what is bound to differ between the two.
	glossaries [2]*glossary
	// waived is the path of a fact that is not compared.
	waived string
}

// twinServer is a server's address in each cluster.
type twinServer [2]string

func newTwins(r release) *twins {
	return &twins{release: r, glossaries: [2]*glossary{newGlossary(), newGlossary()}}
}

func (r release) simulated() simulator.Version {
	if r == v4 {
		return simulator.V4
	}
	return simulator.V5
}

// server gives one name to two addresses.
func (w *twins) server(name, actual, simulated string) twinServer {
	s := twinServer{actual, simulated}
	for i, addr := range s {
		w.glossaries[i].define("address", name, addr)
	}
	return s
}

// twinConn is a connection to a server in each cluster.
type twinConn struct {
	*twins
	t      *testing.T
	server twinServer
	conns  [2]*remoting.Conn
	pushes [2]chan *remoting.Command
	// report takes each difference. It fails the test, unless it is replaced.
	report func(difference string)
}

func (w *twins) dial(t *testing.T, s twinServer) *twinConn {
	t.Helper()
	c := &twinConn{twins: w, t: t, server: s}
	c.report = func(difference string) {
		t.Helper()
		t.Error(difference)
	}
	for i, addr := range s {
		c.pushes[i] = make(chan *remoting.Command, 256)
		c.conns[i] = harness.Dial(t, addr, func(push *remoting.Request) {
			select {
			case c.pushes[i] <- &push.Command:
			default:
			}
			push.Reply(withBody(&remoting.Command{}, object{"messageQueueTable": map[body.MessageQueue]int{{BrokerName: brokerName, Topic: "Any"}: 7}}))
		}).Conn
	}
	return c
}

func (c *twinConn) close() {
	for _, conn := range c.conns {
		conn.Close()
	}
}

func (c *twinConn) exchange(req *remoting.Command) (replies [2]*remoting.Command) {
	c.t.Helper()
	for i, conn := range c.conns {
		replies[i] = call(c.t, conn, c.glossaries[i].spellOut(req))
	}
	return replies
}

// differences returns what the simulator says otherwise, or leaves out without leave.
func (c *twinConn) differences(req *remoting.Command, replies [2]*remoting.Command) (lines []string) {
	c.t.Helper()
	want, got := c.glossaries[onReal].facts(c.t, req, replies[onReal]), c.glossaries[onSimulator].facts(c.t, req, replies[onSimulator])
	delete(want, c.waived)
	delete(got, c.waived)
	for path, value := range want {
		if _, found := got[path]; !found && !isUnsimulated(req.Code, path) {
			lines = append(lines, fmt.Sprintf("%s: real %q, simulated none", path, value))
		}
	}
	for path, value := range got {
		if actual, found := want[path]; !found {
			lines = append(lines, fmt.Sprintf("%s: real none, simulated %q", path, value))
		} else if actual != value {
			lines = append(lines, fmt.Sprintf("%s: real %q, simulated %q", path, actual, value))
		}
	}
	slices.Sort(lines)
	return lines
}

func (c *twinConn) compare(req *remoting.Command, replies [2]*remoting.Command) {
	c.t.Helper()
	if lines := c.differences(req, replies); len(lines) > 0 {
		c.report(fmt.Sprintf("request %d %v\nreal remark: %.200s\n%s", req.Code, req.Fields, replies[onReal].Remark, strings.Join(lines, "\n")))
	}
}

// ask compares the replies to each request.
func (c *twinConn) ask(requests ...*remoting.Command) {
	c.t.Helper()
	for _, req := range requests {
		c.compare(req, c.exchange(req))
	}
}

// change compares a write, the table after it, and whether the table's version has moved.
func (c *twinConn) change(table remoting.Code, write *remoting.Command) {
	c.t.Helper()
	versions := func() (versions [2]body.DataVersion) {
		for i, reply := range c.exchange(request(table)) {
			var read struct{ DataVersion body.DataVersion }
			require.NoError(c.t, fastjson.Unmarshal(reply.Body, &read))
			versions[i] = read.DataVersion
		}
		return versions
	}
	before := versions()
	c.ask(write, request(table))
	if after := versions(); (before[onReal] == after[onReal]) != (before[onSimulator] == after[onSimulator]) {
		c.report(fmt.Sprintf("request %d %v took the real and the simulated version from %v to %v", write.Code, write.Fields, before, after))
	}
}

// settle repeats a read until the replies agree, where the real server acts in the background.
func (c *twinConn) settle(req *remoting.Command) {
	c.t.Helper()
	c.settleWithin(harness.Patience, req)
}

func (c *twinConn) settleWithin(patience time.Duration, req *remoting.Command) {
	c.t.Helper()
	replies := c.exchange(req)
	for end := time.Now().Add(patience); len(c.differences(req, replies)) > 0 && time.Now().Before(end); replies = c.exchange(req) {
		time.Sleep(poll)
	}
	c.compare(req, replies)
}

// begin sends a request whose replies come later. The function that it returns compares them.
func (c *twinConn) begin(req *remoting.Command) (finish func()) {
	var answers [2]chan *remoting.Command
	for i, conn := range c.conns {
		answers[i] = make(chan *remoting.Command, 1)
		conn.Go(c.glossaries[i].spellOut(req), clientPatience, func(reply *remoting.Command, _ error) { answers[i] <- reply })
	}
	return func() {
		c.t.Helper()
		replies := [2]*remoting.Command{<-answers[onReal], <-answers[onSimulator]}
		require.NotContains(c.t, replies, (*remoting.Command)(nil), "request %d got no reply", req.Code)
		c.compare(req, replies)
	}
}

// pushed compares the next request with a code that each server makes of this client.
func (c *twinConn) pushed(code remoting.Code) {
	c.t.Helper()
	var pushes [2]*remoting.Command
	for i := range pushes {
		for pushes[i] == nil || pushes[i].Code != code {
			select {
			case pushes[i] = <-c.pushes[i]:
			case <-time.After(harness.Patience):
				require.FailNow(c.t, "no push", "%s sent no request %d", c.server[i], code)
			}
		}
	}
	c.compare(&remoting.Command{Code: code}, pushes)
}

// send stores a message for each name, and waits until it is in its queue. Later requests and
// replies refer to it as <id NAME>, <place NAME> and <time NAME>.
func (c *twinConn) send(topic string, queue int, names ...string) {
	c.t.Helper()
	for _, name := range names {
		c.store(name, namedMessage(topic, queue, name))
	}
	c.settle(queueRequest(remoting.GetMaxOffset, topic, queue))
}

// store makes a send, and learns where and when each broker has put the last of its messages.
func (c *twinConn) store(name string, send *remoting.Command) {
	c.t.Helper()
	const placeDigits, gap = 16, 5 * time.Millisecond
	defer time.Sleep(gap) // So that a store time names one message, and a search has one right answer.
	replies := c.exchange(send)
	for i, reply := range replies {
		ids := reply.Fields.Get("msgId")
		if ids == "" {
			continue
		}
		place, err := strconv.ParseInt(ids[len(ids)-placeDigits:], 16, 64)
		require.NoError(c.t, err)
		var stored *remoting.Command
		await(c.t, name+" can be read", func() bool {
			stored = call(c.t, c.conns[i], request(remoting.ViewMessage, "offset", place, "topic", send.Fields.Get("topic")))
			return stored.Code == remoting.Success
		})
		c.glossaries[i].defineMessage(name, ids, place, readRecords(c.t, stored.Body)[0].head.StoreMillis)
	}
	c.compare(send, replies)
}

func namedMessage(topic string, queue int, name string) *remoting.Command {
	send := withFields(sendRequest(topic, queue), "properties", "UNIQ_KEY\x01"+name+"\x02TAGS\x01"+name+"\x02WAIT\x01true")
	send.Body = []byte(name)
	return send
}

// withFields sets alternating field names and values.
func withFields(req *remoting.Command, fields ...any) *remoting.Command {
	for _, field := range request(0, fields...).Fields {
		req.Fields = append(slices.DeleteFunc(req.Fields, func(f remoting.Field) bool { return f.Key == field.Key }), field)
	}
	return req
}

func queueRequest(code remoting.Code, topic string, queue int, more ...any) *remoting.Command {
	return withFields(request(code, "topic", topic, "queueId", queue), more...)
}

// pullAt asks for every tag, and neither commits nor waits unless more says so.
func pullAt(group, topic string, queue int, offset int64, more ...any) *remoting.Command {
	return withFields(queueRequest(remoting.PullMessage, topic, queue, "consumerGroup", group, "queueOffset", offset, "maxMsgNums", 32, "sysFlag", 4,
		"commitOffset", 0, "suspendTimeoutMillis", 0, "subscription", "*", "subVersion", 0, "expressionType", "TAG"), more...)
}

// survey compares all that can be read about a queue: its range, and a pull at each offset.
func (c *twinConn) survey(topic string, queue int, offsets ...int64) {
	c.t.Helper()
	c.ask(request(remoting.GetTopicStats, "topic", topic), queueRequest(remoting.GetMinOffset, topic, queue), queueRequest(remoting.GetMaxOffset, topic, queue),
		queueRequest(remoting.SearchOffsetByTimestamp, topic, queue, "timestamp", 1),
		queueRequest(remoting.SearchOffsetByTimestamp, topic, queue, "timestamp", time.Now().Add(time.Hour).UnixMilli()),
		queryRequest("never-seen", topic, queue))
	for _, offset := range offsets {
		c.ask(pullAt("TOOLS_CONSUMER", topic, queue, offset, "maxMsgNums", 1))
	}
}
