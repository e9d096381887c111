// Gorelease is a push consumer on the newest tag of the official Go client, which differs from the
// commit that Gantry's own module pins. It prints each message's body, and reads its verdict.
//
// Usage: gorelease NAME_SERVER TOPIC GROUP
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/rlog"
)

func main() {
	rlog.SetLogLevel("error")
	verdicts := make(chan consumer.ConsumeResult)
	if err := start(os.Args[1], os.Args[2], os.Args[3], verdicts); err != nil {
		log.Fatal(err)
	}
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		if in.Text() == "later" {
			verdicts <- consumer.ConsumeRetryLater
		} else {
			verdicts <- consumer.ConsumeSuccess
		}
	}
}

func start(nameServer, topic, group string, verdicts <-chan consumer.ConsumeResult) error {
	c, err := consumer.NewPushConsumer(consumer.WithGroupName(group), consumer.WithNameServer([]string{nameServer}),
		consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset))
	if err != nil {
		return err
	}
	err = c.Subscribe(topic, consumer.MessageSelector{}, func(_ context.Context, m ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		fmt.Printf("received %s\n", m[0].Body)
		return <-verdicts, nil
	})
	if err != nil {
		return err
	}
	return c.Start()
}
