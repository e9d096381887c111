package client

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/harness"
)

// None stands for no offset.
const None = -1

// queryTimeout is what Java gives an offset query.
const queryTimeout = 5 * time.Second

// Config describes a consumer of one topic. It takes every queue, as a group's only member does.
type Config struct {
	ID, Group, Topic string
	// Broadcasting keeps the offsets in the consumer, which then neither queries nor commits.
	Broadcasting bool
	// Java4 takes any refusal of a query for "no offset", and commits its old offset once
	// more after it has been told to move.
	Java4 bool
	// Answer, if set, gets first the requests that a server makes, and reports whether it took one.
	Answer func(*remoting.Request) bool
	// Retries makes a Consumer read its group's retry topic too.
	Retries bool
	// Fail, if set, picks the deliveries that are not consumed. A Consumer sends those back,
	// and a Popper leaves them unacknowledged. The first attempt is 0. Calls may be concurrent.
	Fail func(number int64, attempt int32) bool
	// Proxied makes a Consumer send no heartbeat when it connects, as a proxy sends none for its clients.
	Proxied bool
	// Ordered makes a Popper ask for each queue in order. Every attempt then counts as 0.
	Ordered bool
}

func (cfg Config) fails(r record) bool { return cfg.Fail != nil && cfg.Fail(r.Number, r.attempt) }

// Consumer is a push consumer that starts from the first offset and consumes at once. Its
// places outlive connections, and are lost with the Consumer.
type Consumer struct {
	instance
	Config
	history

	places map[Queue]*place
}

// place is where a consumer stands in a queue.
type place struct {
	// next is pulled next, and consumed is committed. Only a move lowers consumed.
	next, consumed int64
	// taken is false until the consumer has looked up where to start, and again after a move.
	taken bool
	// resetting is true from a RESET_CONSUMER_CLIENT_OFFSET until the queue is taken again.
	resetting bool
	// owed are the commits that a move has left to send.
	owed []int64
	// turn rises whenever the queue is dropped, which voids the replies still to come.
	turn int
	// held counts the messages that have been pulled and not yet handled.
	held int64
}

// NewConsumer returns a consumer that has yet to connect.
func NewConsumer(cfg Config, path Path) *Consumer {
	c := &Consumer{Config: cfg, places: map[Queue]*place{}}
	c.id, c.topic, c.path, c.greeting, c.serve = cfg.ID, cfg.Topic, path, c.heartbeat, c.answer
	if cfg.Proxied {
		c.greeting = nil
	}
	if cfg.Retries {
		c.retryTopic = fsm.RetryTopic(cfg.Group)
	}
	return c
}

// at needs c.state.
func (c *Consumer) at(q Queue) *place {
	if c.places[q] == nil {
		c.places[q] = &place{next: None, consumed: None}
	}
	return c.places[q]
}

func (c *Consumer) placeOf(q Queue) place {
	c.state.Lock()
	defer c.state.Unlock()
	return *c.at(q)
}

// Position returns the offset that the next pull asks for, or None before the queue is taken.
func (c *Consumer) Position(q Queue) int64 {
	if p := c.placeOf(q); p.taken {
		return p.next
	}
	return None
}

func (c *Consumer) heartbeat() *remoting.Command {
	mode := body.ConsumeMode{ConsumeType: "CONSUME_PASSIVELY", MessageModel: "CLUSTERING", FromWhere: "CONSUME_FROM_FIRST_OFFSET"}
	if c.Broadcasting {
		mode.MessageModel = body.Broadcasting
	}
	subscriptions := []body.Subscription{{Topic: c.Topic, ExpressionType: "TAG", Expression: "*", Version: subscriptionVersion}}
	if c.Retries {
		subscriptions = append(subscriptions, body.Subscription{Topic: c.retryTopic, ExpressionType: "TAG", Expression: "*", Version: subscriptionVersion})
	}
	data, _ := fastjson.Marshal(body.Heartbeat{ClientID: c.ID, Consumers: []body.Consumer{{ // These types always encode.
		Group: c.Group, ConsumeMode: mode, Subscriptions: subscriptions,
	}}})
	return &remoting.Command{Code: remoting.Heartbeat, Body: data}
}

// Heartbeat registers with every id of every broker name in the route. It fails if an id 0 did not take it.
func (c *Consumer) Heartbeat(ctx context.Context) error { return c.tellAll(ctx, c.heartbeat()) }

// Leave commits, unregisters and disconnects, as a clean shutdown does. The consumer can be
// used again: a broadcasting one then goes on from its own offsets, and another one queries.
func (c *Consumer) Leave(ctx context.Context) (err error) {
	for _, q := range c.Queues() {
		err = errors.Join(err, c.CommitOneway(ctx, q))
	}
	err = errors.Join(err, c.tellAll(ctx, harness.Request(remoting.UnregisterClient, "clientID", c.ID, "consumerGroup", c.Group)))
	c.Crash()
	return err
}

// Crash is Leave without a word to the servers.
func (c *Consumer) Crash() {
	c.Disconnect()
	c.state.Lock()
	defer c.state.Unlock()
	for _, p := range c.places {
		if p.taken, p.owed, p.turn = false, nil, p.turn+1; !c.Broadcasting {
			p.consumed = None
		}
	}
}

func (c *Consumer) tellAll(ctx context.Context, request *remoting.Command) error {
	var calls sync.WaitGroup
	var failures []error
	var mu sync.Mutex
	for _, q := range c.Queues() {
		if q.QueueID != 0 || q.Topic != c.Topic {
			continue
		}
		for id, address := range c.addresses(q.BrokerName) {
			calls.Go(func() {
				if err := c.succeed(ctx, address, request); id == 0 {
					mu.Lock()
					defer mu.Unlock()
					failures = append(failures, err)
				}
			})
		}
	}
	calls.Wait()
	return errors.Join(failures...)
}

func (c *Consumer) succeed(ctx context.Context, address string, request *remoting.Command) error {
	reply, err := c.call(ctx, address, callTimeout, request)
	if err == nil && reply.Code != remoting.Success {
		return refusal(request.Code, reply)
	}
	return err
}

func (c *Consumer) about(q Queue, code remoting.Code, fields ...any) *remoting.Command {
	return harness.Request(code, append([]any{"consumerGroup", c.Group, "topic", q.Topic, "queueId", q.QueueID, "bname", q.BrokerName}, fields...)...)
}

// Members asks for the ids by which the consumer would divide the queues.
func (c *Consumer) Members(ctx context.Context, broker string) ([]string, error) {
	address, _, err := c.locate(ctx, broker)
	if err != nil {
		return nil, err
	}
	reply, err := c.call(ctx, address, callTimeout, harness.Request(remoting.GetConsumerList, "consumerGroup", c.Group))
	if err != nil {
		return nil, err
	}
	var list body.ConsumerList
	err = fastjson.Unmarshal(reply.Body, &list)
	return list.ClientIDs, err
}

// Query asks for the group's stored offset, and changes nothing. It returns None for "not found".
func (c *Consumer) Query(ctx context.Context, q Queue) (int64, error) {
	address, _, err := c.locate(ctx, q.BrokerName)
	if err != nil {
		return None, err
	}
	return c.query(ctx, address, q)
}

func (c *Consumer) query(ctx context.Context, address string, q Queue) (int64, error) {
	switch reply, err := c.call(ctx, address, queryTimeout, c.about(q, remoting.QueryConsumerOffset)); {
	case err != nil:
		return None, err
	case reply.Code == remoting.Success:
		return strconv.ParseInt(reply.Fields.Get("offset"), 10, 64)
	case reply.Code == remoting.QueryNotFound || c.Java4:
		return None, nil
	default:
		return None, refusal(remoting.QueryConsumerOffset, reply)
	}
}

// Take looks up where to start, unless the consumer has the queue already.
func (c *Consumer) Take(ctx context.Context, q Queue) (err error) {
	before, x := c.placeOf(q), exchange{asked: time.Now()}
	if before.taken {
		return nil
	}
	offset := before.consumed
	if !c.Broadcasting {
		c.payDebts(ctx, q)
		if x.address, _, err = c.locate(ctx, q.BrokerName); err != nil {
			return err
		}
		if offset, err = c.query(ctx, x.address, q); err != nil {
			return err
		}
	}
	c.state.Lock()
	defer c.state.Unlock()
	p := c.at(q)
	if p.turn != before.turn {
		return errors.New("the queue was dropped during the query")
	}
	p.taken, p.resetting, p.consumed, p.next = true, false, offset, max(offset, 0)
	c.note(Resumed, x, Message{Queue: q, Offset: p.next})
	return nil
}

// payDebts sends the commits of a move. Like Java, it never learns whether they arrived.
func (c *Consumer) payDebts(ctx context.Context, q Queue) {
	c.state.Lock()
	owed := c.at(q).owed
	c.at(q).owed = nil
	c.state.Unlock()
	for _, offset := range owed {
		_ = c.sendCommit(ctx, q, offset)
	}
}

// committable returns the offset to commit, or None.
func (c *Consumer) committable(q Queue) int64 {
	if p := c.placeOf(q); p.taken && !c.Broadcasting {
		return p.consumed
	}
	return None
}

// Commit stores how far the consumer has got, if anywhere, and waits for the acknowledgement.
func (c *Consumer) Commit(ctx context.Context, q Queue) (err error) {
	x, offset := exchange{asked: time.Now()}, c.committable(q)
	if offset == None {
		return nil
	}
	if x.address, _, err = c.locate(ctx, q.BrokerName); err != nil {
		return err
	}
	if err := c.succeed(ctx, x.address, c.about(q, remoting.UpdateConsumerOffset, "commitOffset", offset)); err != nil {
		return err
	}
	c.state.Lock()
	defer c.state.Unlock()
	c.note(Committed, x, Message{Queue: q, Offset: offset})
	return nil
}

// CommitOneway is Commit as Java's timer does it, with no reply. It returns before the
// request is written; Disconnect waits for that.
func (c *Consumer) CommitOneway(ctx context.Context, q Queue) error {
	return c.sendCommit(ctx, q, c.committable(q))
}

func (c *Consumer) sendCommit(ctx context.Context, q Queue, offset int64) error {
	if offset == None {
		return nil
	}
	address, _, err := c.locate(ctx, q.BrokerName)
	if err != nil {
		return err
	}
	conn, err := c.connect(ctx, address)
	if err != nil {
		return err
	}
	return conn.Send(c.marked(c.about(q, remoting.UpdateConsumerOffset, "commitOffset", offset)))
}
