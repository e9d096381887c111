// Command consumer is a push consumer on the official Go client, for tests and for
// trying Gantry out. It prints its queues whenever they change.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/rlog"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "consumer:", err)
		os.Exit(1)
	}
}

func run() error {
	nameServers := flag.String("nameserver", "127.0.0.1:9876;127.0.0.1:9886;127.0.0.1:9896", "name server addresses, separated by ;")
	group := flag.String("group", "billing", "consumer group")
	topic := flag.String("topic", "orders", "topic, which must exist")
	instance := flag.String("instance", strconv.Itoa(os.Getpid()), "the part of the client id after the @")
	orderly := flag.Bool("orderly", false, "lock queues and consume in order")
	broadcast := flag.Bool("broadcast", false, "consume every queue, with offsets kept locally")
	useTLS := flag.Bool("tls", false, "connect with TLS; the library verifies no certificate")
	logLevel := flag.String("log-level", "fatal", "the client library's log level")
	flag.Parse()
	rlog.SetLogLevel(*logLevel)

	model := consumer.Clustering
	if *broadcast {
		model = consumer.BroadCasting
	}
	c, err := rocketmq.NewPushConsumer(
		consumer.WithNameServer(strings.Split(*nameServers, ";")), consumer.WithGroupName(*group),
		consumer.WithInstance(*instance), consumer.WithConsumerModel(model), consumer.WithConsumerOrder(*orderly),
		consumer.WithStrategy(announcing(*topic)), consumer.WithTls(*useTLS),
	)
	if err != nil {
		return err
	}
	err = c.Subscribe(*topic, consumer.MessageSelector{}, func(context.Context, ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		return consumer.ConsumeSuccess, nil
	})
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := c.Start(); err != nil {
		return err
	}
	fmt.Printf("consuming %s in group %s\n", *topic, *group)
	<-ctx.Done()
	return c.Shutdown()
}

// announcing is the default allocation, which also prints its result for a topic.
func announcing(topic string) consumer.AllocateStrategy {
	var mu sync.Mutex
	var last string
	return func(group, self string, queues []*primitive.MessageQueue, members []string) []*primitive.MessageQueue {
		mine := consumer.AllocateByAveragely(group, self, queues, members)
		if !slices.ContainsFunc(queues, func(q *primitive.MessageQueue) bool { return q.Topic == topic }) {
			return mine
		}
		var ids []string
		for _, queue := range mine {
			ids = append(ids, strconv.Itoa(queue.QueueId))
		}
		mu.Lock()
		defer mu.Unlock()
		if line := "queues: " + strings.Join(ids, ","); line != last {
			last = line
			fmt.Println(line)
		}
		return mine
	}
}
