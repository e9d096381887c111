package client

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

const (
	invisibleTime = time.Second
	// popInterval stands in for a long poll.
	popInterval = 25 * time.Millisecond
	// fromLatest is the only initMode that a proxy sends.
	fromLatest = 1
)

// Popper consumes as a gRPC proxy does for its clients: it pops and acknowledges, and sends
// no heartbeat. All its events are of kind Got.
type Popper struct {
	instance
	Config
	history
}

// NewPopper returns a popper that has yet to connect.
func NewPopper(cfg Config, path Path) *Popper {
	return &Popper{instance: instance{id: cfg.ID, topic: cfg.Topic, path: path}, Config: cfg}
}

// Run pops every broker name of the route until ctx ends.
func (p *Popper) Run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	popping := map[string]bool{}
	every(ctx, routeInterval, func() {
		_ = p.Refresh(ctx)
		for _, q := range p.Queues() {
			if !popping[q.BrokerName] {
				popping[q.BrokerName] = true
				loops.Go(func() { p.keepPopping(ctx, q.BrokerName) })
			}
		}
	})
}

func (p *Popper) keepPopping(ctx context.Context, broker string) {
	for ctx.Err() == nil {
		if popped, err := p.Pop(ctx, broker); err != nil {
			wait.Pause(ctx, pauseAfterFailure)
		} else if popped == 0 {
			wait.Pause(ctx, popInterval)
		}
	}
}

// Pop asks a broker name once, and returns how many messages came, failed ones included.
func (p *Popper) Pop(ctx context.Context, broker string) (int, error) {
	address, master, err := p.locate(ctx, broker)
	if err != nil {
		return 0, err
	} else if !master {
		return 0, fmt.Errorf("the route has no master for %s", broker)
	}
	x := exchange{asked: time.Now(), address: address}
	reply, err := p.call(ctx, address, callTimeout, harness.Request(remoting.PopMessage, "consumerGroup", p.Group, "topic", p.Topic, "queueId", -1,
		"maxMsgNums", pullBatch, "invisibleTime", invisibleTime.Milliseconds(), "pollTime", 0, "bornTime", x.asked.UnixMilli(),
		"initMode", fromLatest, "expType", "TAG", "exp", "*", "order", p.Ordered, "bname", broker))
	if err != nil || reply.Code == remoting.PollingTimeout {
		return 0, err
	} else if reply.Code != remoting.Success {
		return 0, refusal(remoting.PopMessage, reply)
	}
	records, err := decodeRecords(Queue{BrokerName: broker, Topic: p.Topic}, reply.Body)
	if err != nil {
		return 0, err
	}
	blocked := map[int32]bool{}
	for _, r := range records {
		if blocked[r.queueID] || p.fails(r) {
			blocked[r.queueID] = p.Ordered
		} else if err := p.consume(ctx, x, reply.Fields, r); err != nil {
			return len(records), err // The rest come back by themselves.
		}
	}
	return len(records), nil
}

// consume records a message before its ack, which may take effect and still fail.
func (p *Popper) consume(ctx context.Context, x exchange, popped remoting.Fields, r record) error {
	if r.Queue.QueueID = r.queueID; r.receipt != "" {
		r.Queue.Topic = fsm.RetryTopic(p.Group + "_" + p.Topic)
	} else {
		r.receipt = receipt(popped, r.Message)
	}
	p.state.Lock()
	p.note(Got, x, r.Message)
	p.state.Unlock()
	reply, err := p.call(ctx, x.address, callTimeout, harness.Request(remoting.AckMessage, "consumerGroup", p.Group, "topic", r.Queue.Topic,
		"queueId", r.queueID, "offset", r.Offset, "extraInfo", r.receipt, "bname", r.Queue.BrokerName))
	if err == nil && reply.Code != remoting.Success {
		return refusal(remoting.AckMessage, reply)
	}
	return err
}

// receipt builds that of a first delivery from the fields of the pop's reply.
func receipt(popped remoting.Fields, m Message) string {
	_, start, _ := strings.Cut(";"+popped.Get("startOffsetInfo"), fmt.Sprintf(";0 %d ", m.Queue.QueueID))
	start, _, _ = strings.Cut(start, ";")
	return fmt.Sprintf("%s %s %s %s 0 %s %d %d", start, popped.Get("popTime"), popped.Get("invisibleTime"), popped.Get("reviveQid"),
		m.Queue.BrokerName, m.Queue.QueueID, m.Offset)
}
