package client

import (
	"context"
	"strconv"
	"time"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/harness"
)

// Bits of a pull's sysFlag.
const (
	pullCommits    = 1
	pullMaySuspend = 2
	pullSubscribes = 4
)

const subscriptionVersion = 1700000000000

// Pulled is what one pull brought.
type Pulled struct {
	// Code is Success, PullNotFound, PullRetryImmediately or PullOffsetMoved.
	Code remoting.Code
	// Messages leaves out those that were sent back.
	Messages []Message
	// Next is the reply's nextBeginOffset.
	Next int64
}

// Pull takes the queue if need be, asks once for at most so many messages, and acts on the
// reply. The server may suspend the pull for up to wait. It carries a commit of what was
// consumed before it.
func (c *Consumer) Pull(ctx context.Context, q Queue, most int, wait time.Duration) (Pulled, error) {
	if err := c.Take(ctx, q); err != nil {
		return Pulled{}, err
	}
	x := exchange{asked: time.Now()}
	address, master, err := c.locate(ctx, q.BrokerName)
	if err != nil {
		return Pulled{}, err
	}
	before, flags, commit := c.placeOf(q), pullSubscribes, int64(0)
	if !c.Broadcasting && master && before.consumed > 0 {
		flags, commit = flags|pullCommits, before.consumed
	}
	if wait > 0 {
		flags |= pullMaySuspend
	}
	x.address = address
	reply, err := c.call(ctx, address, wait+callTimeout, c.about(q, remoting.PullMessage, "queueOffset", before.next, "maxMsgNums", most,
		"sysFlag", flags, "commitOffset", commit, "suspendTimeoutMillis", wait.Milliseconds(),
		"subscription", "*", "subVersion", subscriptionVersion, "expressionType", "TAG"))
	if err != nil {
		return Pulled{}, err
	}
	pulled, records, err := readPulled(q, reply)
	if err != nil {
		return Pulled{}, err
	}
	c.hold(q, len(records))
	defer c.hold(q, -len(records))
	for i, r := range records {
		if !c.fails(r) {
			pulled.Messages = append(pulled.Messages, r.Message)
		} else if err = c.sendBack(ctx, r); err != nil {
			records, pulled.Next = records[:i], r.Offset // The next pull brings it again.
			break
		}
	}
	if !c.absorb(q, before, x, pulled, records) {
		return Pulled{Code: remoting.PullRetryImmediately, Next: before.next}, nil
	}
	c.payDebts(ctx, q)
	return pulled, err
}

func (c *Consumer) hold(q Queue, more int) {
	c.state.Lock()
	defer c.state.Unlock()
	c.at(q).held += int64(more)
}

// sendBack names no limit, so the group's retryMaxTimes applies.
func (c *Consumer) sendBack(ctx context.Context, r record) error {
	address, _, err := c.locate(ctx, r.Queue.BrokerName)
	if err != nil {
		return err
	}
	return c.succeed(ctx, address, harness.Request(remoting.SendMessageBack, "group", c.Group, "offset", r.physicalOffset,
		"delayLevel", 0, "originTopic", c.Topic, "unitMode", false, "bname", r.Queue.BrokerName))
}

func readPulled(q Queue, reply *remoting.Command) (pulled Pulled, records []record, err error) {
	switch pulled.Code = reply.Code; reply.Code {
	case remoting.Success:
		if records, err = decodeRecords(q, reply.Body); err != nil {
			return Pulled{}, nil, err
		}
	case remoting.PullNotFound, remoting.PullRetryImmediately, remoting.PullOffsetMoved:
	default:
		return Pulled{}, nil, refusal(remoting.PullMessage, reply)
	}
	pulled.Next, err = strconv.ParseInt(reply.Fields.Get("nextBeginOffset"), 10, 64)
	return pulled, records, err
}

// absorb acts on a pull's reply, unless the queue has been dropped since the pull left.
func (c *Consumer) absorb(q Queue, before place, x exchange, pulled Pulled, handled []record) bool {
	c.state.Lock()
	defer c.state.Unlock()
	p := c.at(q)
	switch {
	case p.turn != before.turn || !p.taken:
		return false
	case pulled.Code == remoting.PullOffsetMoved:
		c.move(q, x, pulled.Next)
		return true
	case len(handled) > 0:
		for _, m := range pulled.Messages {
			c.note(Got, x, m)
		}
		p.consumed = max(p.consumed, handled[len(handled)-1].Offset+1)
	case pulled.Code != remoting.Success:
		if p.consumed = max(p.consumed, pulled.Next); pulled.Next != p.next {
			c.note(Steered, x, Message{Queue: q, Offset: pulled.Next})
		}
	}
	p.next = pulled.Next
	return true
}

// move drops a queue, to be committed at an offset and taken again. It needs c.state.
func (c *Consumer) move(q Queue, x exchange, to int64) {
	p := c.at(q)
	if !c.Broadcasting {
		if p.owed = []int64{to}; c.Java4 {
			p.owed = []int64{p.consumed, to}
		}
	}
	p.taken, p.consumed, p.turn = false, to, p.turn+1
	c.note(Moved, x, Message{Queue: q, Offset: to})
}

// answer serves the requests of a broker, or of Gantry.
func (c *Consumer) answer(request *remoting.Request) {
	switch {
	case c.Answer != nil && c.Answer(request):
	case request.Code == remoting.ResetClientOffset:
		c.obeyReset(request)
		request.Drop()
	case request.Code == remoting.NotifyConsumersChanged:
		request.Drop()
	case request.Code == remoting.GetClientConsumerStatus:
		request.Reply(replyWith(body.ConsumerStatus{Queues: c.offsets()}))
	case request.Code == remoting.GetConsumerRunningInfo:
		request.Reply(replyWith(c.runningInfo()))
	default:
		request.Reply(&remoting.Command{Code: remoting.NotSupported})
	}
}

// obeyReset moves the listed queues that the consumer has taken. Java carries resets out one at a time,
// and takes its queues again after each, so it also obeys one that comes while it is moving.
func (c *Consumer) obeyReset(request *remoting.Request) {
	var reset body.ResetOffsets
	if request.Fields.Get("group") != c.Group || fastjson.Unmarshal(request.Body, &reset) != nil {
		return
	}
	c.state.Lock()
	defer c.state.Unlock()
	for q, offset := range reset.Offsets {
		if p := c.at(q); p.taken || p.resetting && p.consumed != offset {
			c.move(q, exchange{asked: time.Now()}, offset)
			p.resetting = true
		}
	}
}

func (c *Consumer) runningInfo() body.RunningInfo {
	c.state.Lock()
	defer c.state.Unlock()
	info, now := body.RunningInfo{Queues: map[Queue]body.QueueInfo{}}, time.Now().UnixMilli()
	for q, p := range c.places {
		if p.taken {
			info.Queues[q] = body.QueueInfo{Offset: p.consumed, Buffered: p.held, BufferedMin: p.next, LastPullMillis: now, LastConsumeMillis: now}
		}
	}
	return info
}

func (c *Consumer) offsets() body.QueueOffsets {
	c.state.Lock()
	defer c.state.Unlock()
	offsets := body.QueueOffsets{}
	for q, p := range c.places {
		if p.taken {
			offsets[q] = p.consumed
		}
	}
	return offsets
}

func replyWith[Body any](value Body) *remoting.Command {
	data, _ := fastjson.Marshal(value) // The types of package body always encode.
	return &remoting.Command{Body: data}
}
