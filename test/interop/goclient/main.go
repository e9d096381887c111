//go:build interop

// Goclient runs the official Go client for the interop tests. It takes the
// commands start, queues, stop and app as ../java/Driver.java does.
package main

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/rlog"
)

// client is a running consumer.
type client struct {
	queues   func() string
	shutdown func() error
}

type driver struct {
	running      sync.Map // instance name to client
	applications applications
}

func main() {
	rlog.SetLogLevel("warn")
	var d driver
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		words := strings.Split(in.Text(), "\t")
		go func() {
			outcome := "ok"
			text, err := d.run(words[1], words[2], words[3:])
			if err != nil {
				outcome, text = "error", err.Error()
			}
			fmt.Printf("%s\t%s\t%s\n", words[0], outcome, base64.StdEncoding.EncodeToString([]byte(text)))
		}()
	}
}

func (d *driver) run(verb, name string, args []string) (string, error) {
	switch verb {
	case "start":
		c, err := start(name, args[0], args[1], args[2], args[3])
		if err == nil {
			d.running.Store(name, c)
		}
		return "", err
	case "queues":
		if c, ok := d.running.Load(name); ok {
			return c.(client).queues(), nil
		}
		return "", fmt.Errorf("%s is not running", name)
	case "stop":
		if c, ok := d.running.LoadAndDelete(name); ok {
			return "", c.(client).shutdown()
		}
		return "", nil
	case "app":
		return d.applications.run(name, args[0], args[1:])
	default:
		return "", fmt.Errorf("unknown verb %s", verb)
	}
}

func start(name, kind, nameServers, group, topic string) (client, error) {
	options := []consumer.Option{
		consumer.WithInstance(name), consumer.WithGroupName(group),
		consumer.WithNameServer(strings.Split(nameServers, ";")),
	}
	switch kind {
	case "push":
		return push(topic, options...)
	case "orderly":
		return push(topic, append(options,
			consumer.WithConsumerOrder(true), consumer.WithRebalanceLockInterval(2*time.Second))...)
	case "broadcasting":
		return push(topic, append(options, consumer.WithConsumerModel(consumer.BroadCasting))...)
	case "lite-pull":
		return poll(topic, options...)
	default:
		return client{}, fmt.Errorf("unknown kind %s", kind)
	}
}

func push(topic string, options ...consumer.Option) (client, error) {
	c, err := consumer.NewPushConsumer(options...)
	if err != nil {
		return client{}, err
	}
	err = c.Subscribe(topic, consumer.MessageSelector{},
		func(context.Context, ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			return consumer.ConsumeSuccess, nil
		})
	if err != nil {
		return client{}, err
	}
	queues := func() string { return queueIDs(topic, c.GetConsumerRunningInfo(false).MQTable) }
	return client{queues, c.Shutdown}, c.Start()
}

// poll starts the Go client's counterpart of a lite-pull consumer.
func poll(topic string, options ...consumer.Option) (client, error) {
	c, err := consumer.NewPullConsumer(options...)
	if err != nil {
		return client{}, err
	}
	if err := c.Subscribe(topic, consumer.MessageSelector{}); err != nil {
		return client{}, err
	}
	if err := c.Start(); err != nil {
		return client{}, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		for ctx.Err() == nil {
			if batch, err := c.Poll(ctx, time.Second); err == nil {
				c.ACK(ctx, batch, consumer.ConsumeSuccess)
			}
		}
	}()
	return client{
		queues:   func() string { return queueIDs(topic, c.GetConsumerRunningInfo(false).MQTable) },
		shutdown: func() error { cancel(); return c.Shutdown() },
	}, nil
}

// queueIDs is generic because the table's value type is internal to the client.
func queueIDs[Info any](topic string, table map[primitive.MessageQueue]Info) string {
	var ids []string
	for queue := range table {
		if queue.Topic == topic {
			ids = append(ids, strconv.Itoa(queue.QueueId))
		}
	}
	return strings.Join(ids, " ")
}
