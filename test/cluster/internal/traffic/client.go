package traffic

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/cluster/internal/model"
	"github.com/gantrymq/gantry/test/harness"
)

const (
	maxThinkTime = 20 * time.Millisecond
	redialPause  = 50 * time.Millisecond
	// clientVersion is the ordinal of RocketMQ 5.5.0.
	clientVersion = 513
)

// habit is what a client asks, drawn evenly from kinds, and how long it waits.
type habit struct {
	kinds   []model.Kind
	timeout time.Duration
}

// habits lists the clients of one node.
func habits() []habit {
	reads := []model.Kind{model.Query, model.Progress, model.Progress}
	mixed := append([]model.Kind{
		model.Commit, model.Commit, model.Commit, model.Commit, model.Commit, model.Commit,
		model.Clone, model.Clone, model.Reset, model.Delete, model.Lock, model.Lock, model.Unlock,
	}, reads...)
	return []habit{
		{mixed, 3 * time.Second},                      // as long as Java waits
		{mixed, cluster.WriteTimeout + 5*time.Second}, // hears the node give up
		{mixed, time.Second},                          // leaves writes behind that apply later
		// A read that began before its node was cut off may return old offsets. This
		// client keeps beginning new ones, which may not.
		{reads, 100 * time.Millisecond},
	}
}

// client has one request at a time in flight, to one node.
type client struct {
	habit
	traffic *Traffic
	node    *node
	id      int
	random  *rand.Rand
	sent    int64
}

func (c *client) run(ctx context.Context) {
	stayConnected(ctx, c.node.address, nil, func(conn *remoting.Conn) {
		for conn.Context().Err() == nil && wait.Pause(ctx, time.Duration(c.random.Int64N(int64(maxThinkTime)))) {
			c.perform(ctx, conn)
		}
	})
}

// stayConnected calls use with one connection after another, until ctx ends.
func stayConnected(ctx context.Context, address string, newSession func(*remoting.Conn) remoting.Session, use func(*remoting.Conn)) {
	for ok := true; ok; ok = wait.Pause(ctx, redialPause) {
		if conn, err := remoting.Dial(ctx, address, remoting.Options{Version: clientVersion, NewSession: newSession}); err == nil {
			use(conn)
			conn.Close()
		}
	}
}

func (c *client) perform(ctx context.Context, conn *remoting.Conn) {
	t := c.traffic
	op := model.Operation{Shard: t.shards.use(c.random.IntN(t.liveShards())), Client: c.id, Node: c.node.id, Request: c.nextRequest()}
	request := encode(op.Shard, op.Request)
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	op.Start = t.Now()
	reply, err := conn.Call(ctx, request)
	op.End = t.Now()
	var surprise error
	switch {
	case errors.Is(err, remoting.ErrNotSent):
		t.shards.settle(op.Shard)
		return
	case err != nil:
		op.Reply.Outcome = model.Unknown
	default:
		if op.Reply, err = decode(op.Request, reply); err != nil {
			surprise = fmt.Errorf("at %s, shard %d: %s: %w", op.End, op.Shard, op, err)
		}
	}
	if op.Reply.Outcome != model.Unknown || op.Request.Kind.Reads() {
		t.shards.settle(op.Shard)
	}
	t.note(c.node, op, surprise)
}

func (c *client) nextRequest() model.Request {
	c.sent++
	r := model.Request{
		Kind: c.kinds[c.random.IntN(len(c.kinds))], Group: c.random.IntN(model.Groups), Queue: c.random.IntN(model.Queues),
		// An offset names its writer, so a read shows which write it saw.
		Offset: int64(c.id)*1e7 + c.sent,
		Owner:  []string{"a", "b"}[c.random.IntN(2)],
	}
	r.Source = (r.Group + 1) % model.Groups
	switch variant := c.random.IntN(4) == 0; {
	case variant && r.Kind == model.Reset:
		r.Queue, r.Offset = model.AllQueues, 0
	case variant && r.Kind == model.Commit:
		// Idle consumers resend their offset, and a node keeps such commits out of the log.
		r.Offset = 1
	}
	return r
}

// ReadBack adds to the history what a node holds for every shard, so that the last
// write to each is checked too.
func (t *Traffic) ReadBack(id string, through *harness.Client) error {
	op := model.Operation{Node: id, Request: model.Request{Kind: model.Dump}, Start: t.Now()}
	reply := through.Succeed(harness.Request(remoting.GetAllConsumerOffset))
	op.End = t.Now()
	var table body.OffsetTable
	if err := fastjson.Unmarshal(reply.Body, &table); err != nil {
		return err
	}
	for op.Shard = 1; op.Shard <= t.shards.count(); op.Shard++ {
		op.Reply = model.Reply{Outcome: model.Done, Seen: model.Initial().Offsets}
		for group := range model.Groups {
			for queue, offset := range table.Offsets[Topic+"@"+groupName(op.Shard, group)] {
				op.Reply.Seen[group][queue] = offset
			}
		}
		t.note(nil, op, nil)
	}
	return nil
}
