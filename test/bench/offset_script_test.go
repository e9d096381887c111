//go:build bench

package bench

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/bench/internal/load"
	"github.com/gantrymq/gantry/test/harness"
)

// 1,024 requests are in flight, each for a queue of its own.
const (
	connections    = 16
	slotsEach      = 64
	queuesPerTopic = 16
)

// consumer is one group on one connection. It remembers what was acknowledged for each slot's queue.
type consumer struct {
	group  string
	stored [slotsEach]int64
	// requests are reused, to leave the cores to the server.
	commits, queries [slotsEach]*remoting.Command
}

func topicOf(slot int) string { return "bench-topic-" + strconv.Itoa(slot/queuesPerTopic) }

func newConsumers() []*consumer {
	consumers := make([]*consumer, connections)
	for i := range consumers {
		c := &consumer{group: "bench-group-" + strconv.Itoa(i)}
		for slot := range slotsEach {
			c.commits[slot] = harness.CommitRequest(c.group, topicOf(slot), slot%queuesPerTopic, 0)
			c.queries[slot] = harness.QueryRequest(c.group, topicOf(slot), slot%queuesPerTopic)
		}
		consumers[i] = c
	}
	return consumers
}

// committing raises a slot's offset with every request.
type committing struct{ *consumer }

func (c committing) Request(slot int) *remoting.Command {
	request := c.commits[slot]
	request.Fields[len(request.Fields)-1].Value = strconv.FormatInt(c.stored[slot]+1, 10)
	return request
}

func (c committing) Check(slot int, reply *remoting.Command) error {
	c.stored[slot]++
	return load.Succeeded(reply)
}

// querying expects the last offset that was acknowledged.
type querying struct{ *consumer }

func (q querying) Request(slot int) *remoting.Command { return q.queries[slot] }

func (q querying) Check(slot int, reply *remoting.Command) error {
	if offset, err := strconv.ParseInt(reply.Fields.Get("offset"), 10, 64); err != nil || offset != q.stored[slot] {
		return fmt.Errorf("%s, slot %d: expected offset %d, got code %d with %v", q.group, slot, q.stored[slot], reply.Code, reply.Fields)
	}
	return load.Succeeded(reply)
}

func commits(c *consumer) load.Script { return committing{c} }
func queries(c *consumer) load.Script { return querying{c} }

// drive gives each consumer a connection to a RocketMQ server for one turn.
func drive(b *testing.B, address string, consumers []*consumer, script func(*consumer) load.Script, slots int, duration time.Duration) load.Result {
	b.Helper()
	var scripts []load.Script
	for _, c := range consumers {
		scripts = append(scripts, script(c))
	}
	return driveScripts(b, address, scripts, slots, duration)
}

// driveScripts gives each script a connection to a RocketMQ server for one turn.
func driveScripts(b *testing.B, address string, scripts []load.Script, slots int, duration time.Duration) load.Result {
	b.Helper()
	var conns []load.Conn
	for _, script := range scripts {
		wire, err := load.Dial(address, script)
		require.NoError(b, err)
		defer wire.Close()
		conns = append(conns, wire)
	}
	result, err := load.Run(conns, slots, duration)
	require.NoError(b, err)
	return result
}

// verifyStored reads every queue once.
func verifyStored(b *testing.B, address string, consumers []*consumer) {
	b.Helper()
	drive(b, address, consumers, queries, slotsEach, 0)
}
