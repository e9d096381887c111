//go:build bench

package bench

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/bench/internal/load"
	"github.com/gantrymq/gantry/test/harness"
)

const (
	messageTopic  = "bench-messages"
	messageQueues = 16
	messageSize   = 1 << 10
	// pullBatch is the Java client's default.
	pullBatch = 32
)

// messageBody is what every message of a queue holds.
func messageBody(queue int) []byte {
	data := make([]byte, messageSize)
	_, _ = rand.NewChaCha8([32]byte{byte(queue)}).Read(data) // It never fails.
	return data
}

// producer sends as Java does, and counts what was acknowledged. Each queue is a slot.
type producer struct {
	id       int
	requests [messageQueues]*remoting.Command
	started  int
	stored   [messageQueues]int64
}

func newProducer(id int) *producer {
	p := &producer{id: id}
	for queue := range p.requests {
		p.requests[queue] = harness.Request(remoting.SendMessageV2, "a", "bench-producers", "b", messageTopic, "c", "TBW102", "d", 4,
			"e", queue, "f", 0, "g", time.Now().UnixMilli(), "h", 0, "j", 0, "k", false, "m", false, "n", brokerName, "i", "")
		p.requests[queue].Body = messageBody(queue)
	}
	return p
}

func (p *producer) Request(queue int) *remoting.Command {
	p.started++
	request := p.requests[queue]
	request.Fields[len(request.Fields)-1].Value = fmt.Sprintf("UNIQ_KEY\x01%016X%016X\x02WAIT\x01true\x02", p.id, p.started)
	return request
}

// Check does not count a send that a broker sheds, as it does when its disk stalls.
func (p *producer) Check(queue int, reply *remoting.Command) error {
	if reply.Code == remoting.SystemBusy {
		return nil
	}
	p.stored[queue]++
	return load.Succeeded(reply)
}

func (*producer) slots() int { return messageQueues }

func (p *producer) messages() (count int64) {
	for _, stored := range p.stored {
		count += stored
	}
	return count
}

// puller is a group that reads the queues in turn, and starts each again at its end. Like
// a push consumer's, each pull also commits.
type puller struct {
	group     string
	heartbeat *remoting.Command
	requests  [messageQueues]*remoting.Command
	bodies    [messageQueues][]byte
	next      [messageQueues]int64
	queue     int // of the pull in flight
	read      int64
}

func newPuller(b *testing.B, id int) *puller {
	b.Helper()
	const commitsSuspendsAndSubscribes = 7
	p := &puller{group: "bench-pullers-" + strconv.Itoa(id)}
	p.heartbeat = heartbeatOf(b, id, p.group, messageTopic)
	for queue := range p.requests {
		p.bodies[queue] = messageBody(queue)
		p.requests[queue] = harness.Request(remoting.PullMessage, "queueOffset", 0, "commitOffset", 0,
			"consumerGroup", p.group, "topic", messageTopic, "queueId", queue, "bname", brokerName, "maxMsgNums", pullBatch,
			"sysFlag", commitsSuspendsAndSubscribes, "suspendTimeoutMillis", 15000, "subscription", "*", "expressionType", "TAG", "subVersion", 1)
	}
	return p
}

// Heartbeat makes it a member. Gantry would otherwise take it for a proxy, and replicate none of its commits.
func (p *puller) Heartbeat() *remoting.Command { return p.heartbeat }

// slots is 1 because RocketMQ's proxy drops replies while a connection has 64 KiB unsent.
func (*puller) slots() int { return 1 }

func (p *puller) Request(int) *remoting.Command {
	p.queue = (p.queue + 1) % messageQueues
	request, offset := p.requests[p.queue], strconv.FormatInt(p.next[p.queue], 10)
	request.Fields[0].Value, request.Fields[1].Value = offset, offset
	return request
}

// Check requires the queue's next messages, in order and whole.
func (p *puller) Check(_ int, reply *remoting.Command) error {
	// Places in a stored record whose hosts are IPv4.
	const offsetAt, bodySizeAt, bodyAt = 20, 84, 88
	if err := load.Succeeded(reply); err != nil {
		return err
	}
	queue := p.queue
	for records := reply.Body; len(records) > 0; {
		if len(records) < bodyAt+messageSize {
			return fmt.Errorf("queue %d: message %d is cut short", queue, p.next[queue])
		}
		size := int(binary.BigEndian.Uint32(records))
		if size < bodyAt+messageSize || size > len(records) || int64(binary.BigEndian.Uint64(records[offsetAt:])) != p.next[queue] ||
			binary.BigEndian.Uint32(records[bodySizeAt:]) != messageSize || !bytes.HasPrefix(records[bodyAt:], p.bodies[queue]) {
			return fmt.Errorf("queue %d: message %d is not the one that was sent", queue, p.next[queue])
		}
		records = records[size:]
		p.next[queue]++
		p.read++
	}
	switch next := strconv.FormatInt(p.next[queue], 10); {
	case next != reply.Fields.Get("nextBeginOffset"):
		return fmt.Errorf("queue %d: the messages end at %s, but the reply says %v", queue, next, reply.Fields)
	case next == reply.Fields.Get("maxOffset"):
		p.next[queue] = 0
	}
	return nil
}

func (p *puller) messages() int64 { return p.read }
