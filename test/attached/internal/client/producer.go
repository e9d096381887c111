package client

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// Producer sends numbered messages to one topic.
type Producer struct{ instance }

// NewProducer returns a producer that has yet to connect.
func NewProducer(id, topic string, path Path) *Producer {
	return &Producer{instance{id: id, topic: topic, path: path}}
}

// Send makes one attempt to store a message whose body is number. After an error other
// than a RefusalError, the message may have been stored all the same.
func (p *Producer) Send(ctx context.Context, q Queue, number int64) (Message, error) {
	address, master, err := p.locate(ctx, q.BrokerName)
	if err != nil {
		return Message{}, err
	} else if !master {
		return Message{}, fmt.Errorf("the route has no master for %s", q.BrokerName)
	}
	request := harness.Request(remoting.SendMessageV2, "a", "producers", "b", q.Topic, "c", "TBW102", "d", 4, "e", q.QueueID,
		"f", 0, "g", time.Now().UnixMilli(), "h", 0, "i", "WAIT\x01true\x02", "j", 0, "k", false, "m", false, "n", q.BrokerName)
	request.Body = Body(number)
	reply, err := p.call(ctx, address, callTimeout, request)
	if err != nil {
		return Message{}, err
	} else if reply.Code != remoting.Success {
		return Message{}, refusal(request.Code, reply)
	}
	offset, err := strconv.ParseInt(reply.Fields.Get("queueOffset"), 10, 64)
	return Message{Queue: q, Offset: offset, Number: number}, err
}
