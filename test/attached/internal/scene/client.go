package scene

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/simulator"
)

// Queue names a queue.
type Queue = client.Queue

// Queue returns a queue on the first broker name.
func (s *Scene) Queue(topic string, id int32) Queue {
	return Queue{BrokerName: s.Broker().Name(), Topic: topic, QueueID: id}
}

// Direct is the path of a client that knows nothing of Gantry.
func (s *Scene) Direct() (path client.Path) {
	for _, server := range s.Simulator.NameServers() {
		path.NameServers = append(path.NameServers, server.Addr())
	}
	return path
}

// Relayed is the path of a client that follows Gantry's routes.
func (s *Scene) Relayed() (path client.Path) {
	for _, n := range s.Nodes {
		path.NameServers = append(path.NameServers, n.Addr)
	}
	return path
}

// Through is the path of a client that talks to one node alone, whatever the routes say.
func (s *Scene) Through(n *Node) client.Path {
	s.tb.Helper()
	path := client.Path{NameServers: []string{n.Addr}, Pinned: map[string]string{}}
	for _, b := range s.Simulator.Brokers() {
		path.Pinned[b.Name()] = n.Relay(b.Name())
	}
	return path
}

// NextNumber returns a message number that the scene has not used, from 1. Any goroutine may call it.
func (s *Scene) NextNumber() int64 { return s.numbers.Add(1) }

// Append stores numbered messages on a queue's master, whatever the state of the nodes and the network.
func (s *Scene) Append(q Queue, count int) []client.Message {
	s.tb.Helper()
	master := s.Simulator.Broker(q.BrokerName).Master()
	var stored []simulator.Message
	for range count {
		stored = append(stored, master.Send(q.Topic, q.QueueID, string(client.Body(s.NextNumber())))...)
	}
	require.Len(s.tb, stored, count, "the master of %v takes no messages", q)
	return numbered(q, stored)
}

// Held returns the messages that a queue's master holds now. Any goroutine may call it.
func (s *Scene) Held(q Queue) []client.Message {
	return numbered(q, s.Simulator.Broker(q.BrokerName).Master().Messages(q.Topic, q.QueueID))
}

func numbered(q Queue, stored []simulator.Message) (messages []client.Message) {
	for _, m := range stored {
		messages = append(messages, client.Message{Queue: q, Offset: m.Offset, Number: client.Number([]byte(m.Body))})
	}
	return messages
}

func (s *Scene) clientID() string { return fmt.Sprint("127.0.0.1@client-", s.clients.Add(1)) }

// Producer returns a producer that is closed when the test ends.
func (s *Scene) Producer(topic string, path client.Path) *client.Producer {
	p := client.NewProducer(s.clientID(), topic, path)
	s.tb.Cleanup(p.Close)
	return p
}

// Consumer adds to a client's single requests the steps that are repeated until they succeed.
type Consumer struct {
	*client.Consumer
	scene *Scene
}

// Consumer returns a clustering consumer that has yet to connect.
func (s *Scene) Consumer(group, topic string, path client.Path) Consumer {
	return s.ConsumerWith(client.Config{Group: group, Topic: topic}, path)
}

// ConsumerWith returns any kind of consumer. It is closed when the test ends.
func (s *Scene) ConsumerWith(cfg client.Config, path client.Path) Consumer {
	if cfg.ID == "" {
		cfg.ID = s.clientID()
	}
	c := Consumer{Consumer: client.NewConsumer(cfg, path), scene: s}
	s.tb.Cleanup(c.Close)
	return c
}

// Popper returns a POP consumer that has yet to connect. It is closed when the test ends.
func (s *Scene) Popper(cfg client.Config, path client.Path) *client.Popper {
	cfg.ID = s.clientID()
	p := client.NewPopper(cfg, path)
	s.tb.Cleanup(p.Close)
	return p
}

// retry refreshes the route before each attempt, so that no test waits for a timer.
func (c Consumer) retry(what string, attempt func(context.Context) error) {
	c.scene.tb.Helper()
	ctx := c.scene.tb.Context()
	c.scene.Retry(c.Group+" to "+what, func() error {
		_ = c.Refresh(ctx) // The cached route may do.
		return attempt(ctx)
	})
}

// Join waits for a route, and for a heartbeat to be acknowledged.
func (c Consumer) Join() {
	c.scene.tb.Helper()
	c.retry("join", func(ctx context.Context) error {
		if len(c.Queues()) == 0 {
			return errors.New("no route")
		}
		return c.Heartbeat(ctx)
	})
}

// Resume takes a queue, and returns the offset that the consumer will pull first.
func (c Consumer) Resume(q Queue) int64 {
	c.scene.tb.Helper()
	c.retry("take a queue", func(ctx context.Context) error { return c.Take(ctx, q) })
	return c.Position(q)
}

// Read consumes exactly so many messages, and follows every move. It sends no commit after the last.
func (c Consumer) Read(q Queue, count int) (got []client.Message) {
	c.scene.tb.Helper()
	c.retry(fmt.Sprintf("get %d messages", count), func(ctx context.Context) error {
		for len(got) < count {
			pulled, err := c.Pull(ctx, q, count-len(got), 0)
			if got = append(got, pulled.Messages...); err != nil {
				return err
			} else if len(pulled.Messages) == 0 {
				return fmt.Errorf("code %d after %d messages, with next offset %d", pulled.Code, len(got), pulled.Next)
			}
		}
		return nil
	})
	return got
}

// Drain consumes until a pull finds nothing new, and follows every move.
func (c Consumer) Drain(q Queue) (got []client.Message) {
	c.scene.tb.Helper()
	c.retry("reach the end", func(ctx context.Context) error {
		for {
			pulled, err := c.Pull(ctx, q, 32, 0)
			switch got = append(got, pulled.Messages...); {
			case err != nil || pulled.Code == remoting.PullNotFound:
				return err
			case len(pulled.Messages) == 0:
				return fmt.Errorf("code %d, with next offset %d", pulled.Code, pulled.Next)
			}
		}
	})
	return got
}

// Save repeats a commit until it is acknowledged.
func (c Consumer) Save(q Queue) {
	c.scene.tb.Helper()
	c.retry("commit", func(ctx context.Context) error { return c.Commit(ctx, q) })
}

// Missed returns the messages that a queue's master holds, and that none of the consumers has got.
func (s *Scene) Missed(q Queue, consumers ...Consumer) []client.Message {
	got := map[client.Message]bool{}
	for _, c := range consumers {
		for _, m := range c.Got() {
			got[m] = true
		}
	}
	return slices.DeleteFunc(s.Held(q), func(m client.Message) bool { return got[m] })
}

// Go lets the consumer run freely until the test ends, or stop is called. Stopping leaves it connected.
func (c Consumer) Go() (stop func()) { return c.scene.Go(c.Run) }

// Go runs a task until the test ends, or stop is called, which waits for it.
func (s *Scene) Go(task func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(s.tb.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		task(ctx)
	}()
	stop = func() {
		cancel()
		<-ended
	}
	s.tb.Cleanup(stop)
	return stop
}
