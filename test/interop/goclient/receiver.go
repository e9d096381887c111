//go:build interop

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"sync"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
)

// receiver is a push consumer that lists what it receives, as ../java/Receiver.java does.
type receiver struct {
	settings settings
	replier  *sender
	// The consumer's type is not exported.
	queues           func() []string
	commit, shutdown func() error

	mended chan struct{}

	mu       sync.Mutex
	receipts []string
}

func startReceiver(s settings) (*receiver, error) {
	model := consumer.Clustering
	if s["broadcasting"] != "" {
		model = consumer.BroadCasting
	}
	retries := int32(1)
	if s["stuck"] != "" {
		retries = -1
	}
	c, err := consumer.NewPushConsumer(consumer.WithConsumerModel(model),
		consumer.WithInstance(s["name"]), consumer.WithGroupName(s["group"]), consumer.WithNameServer(s.nameServers()),
		consumer.WithCredentials(s.credentials()), consumer.WithTls(s["tls"] != ""),
		consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset), consumer.WithMaxReconsumeTimes(retries),
		consumer.WithConsumerOrder(s["orderly"] != ""), consumer.WithRebalanceLockInterval(2*time.Second),
		consumer.WithPullThresholdForTopic(4096)) // A queue's buffer is then full at about 1,000 messages, as in Java.
	if err != nil {
		return nil, err
	}
	r := &receiver{settings: s, replier: &sender{settings: s}, commit: c.PersistConsumerOffset, shutdown: c.Shutdown, mended: make(chan struct{})}
	r.queues = func() (names []string) {
		for queue, info := range c.GetConsumerRunningInfo(false).MQTable {
			if queue.Topic == s["topic"] && !info.Dropped {
				names = append(names, fmt.Sprintf("%s/%d", queue.BrokerName, queue.QueueId))
			}
		}
		return names
	}
	selector := consumer.MessageSelector{Type: consumer.TAG, Expression: s["tag"]}
	if s["sql"] != "" {
		selector = consumer.MessageSelector{Type: consumer.SQL92, Expression: s["sql"]}
	}
	if err := c.Subscribe(s["topic"], selector, r.receive); err != nil {
		return nil, err
	}
	return r, c.Start()
}

func (r *receiver) run(verb string, _ []string) (string, error) {
	switch verb {
	case "received":
		r.mu.Lock()
		defer r.mu.Unlock()
		return strings.Join(r.receipts, "\n"), nil
	case "queues":
		return strings.Join(r.queues(), " "), nil
	case "commit":
		return "", r.commit()
	case "mend":
		close(r.mended)
		return "", nil
	case "stop":
		_, err := r.replier.run("stop", nil)
		return "", errors.Join(err, r.shutdown())
	default:
		return "", fmt.Errorf("unknown verb %s", verb)
	}
}

func (r *receiver) receive(ctx context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
	m := messages[0]
	if string(m.Body) == r.settings["stuck"] {
		select {
		case <-r.mended:
		default:
			if orderly, is := primitive.GetOrderlyCtx(ctx); is {
				orderly.SuspendCurrentQueueTimeMillis = 1000 // By default it does not pause.
			} else {
				<-r.mended
			}
			return consumer.SuspendCurrentQueueAMoment, nil
		}
	}
	r.mu.Lock()
	r.receipts = append(r.receipts, fmt.Sprintf("%s %s/%d %d %d",
		m.Body, m.Queue.BrokerName, m.Queue.QueueId, m.ReconsumeTimes, time.Now().UnixMilli()-m.StoreTimestamp))
	r.mu.Unlock()
	if r.settings["reply"] != "" && consumer.GetReplyToClient(m) != "" {
		if err := r.reply(m); err != nil {
			log.Print(err) // The requester asks again.
		}
	}
	if string(m.Body) == r.settings["fail"] {
		return consumer.ConsumeRetryLater, nil
	}
	return consumer.ConsumeSuccess, nil
}

func (r *receiver) reply(request *primitive.MessageExt) error {
	reply, err := consumer.CreateReplyMessage(request, nil)
	if err != nil {
		return err
	}
	reply.Body = request.Body // CreateReplyMessage drops the body that it is given.
	r.replier.mu.Lock()
	defer r.replier.mu.Unlock()
	_, err = r.replier.sendOne("normal", []*primitive.Message{reply})
	return err
}
