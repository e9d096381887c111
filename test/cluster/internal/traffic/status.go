package traffic

import (
	"context"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/harness"
)

// Status calls (223) read live state, not the log, so they stay out of the history.
// Each node has one consumer, named after it, in a group that nothing else touches.
const (
	statusGroup       = "watched"
	statusInterval    = 100 * time.Millisecond
	statusTimeout     = 5 * time.Second
	heartbeatInterval = 10 * time.Second
	// agreementTime is how soon all nodes must know of a new consumer.
	agreementTime = time.Second
)

// consumer answers for the offsets in its memory, which tell it from the others.
type consumer string

func (c consumer) offset() int64 { return int64(crc32.ChecksumIEEE([]byte(c))) }

func (c consumer) Serve(request *remoting.Request) {
	if request.Code == remoting.GetClientConsumerStatus {
		request.Reply(withBody(remoting.Success, body.ConsumerStatus{Queues: body.QueueOffsets{messageQueue(0): c.offset()}}))
	} else {
		request.Drop()
	}
}

func (consumer) Closed() {}

func (t *Traffic) consume(ctx context.Context, n *node) {
	heartbeat := withBody(remoting.Heartbeat, body.Heartbeat{ClientID: n.id, Consumers: []body.Consumer{{
		Group: statusGroup, Subscriptions: []body.Subscription{{Topic: Topic, Expression: "*"}},
	}}})
	setMemberSince := func(moment time.Time) {
		t.mu.Lock()
		defer t.mu.Unlock()
		n.memberSince = moment
	}
	stayConnected(ctx, n.address, func(*remoting.Conn) remoting.Session { return consumer(n.id) }, func(conn *remoting.Conn) {
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		if reply, err := conn.Call(ctx, heartbeat); err != nil || reply.Code != remoting.Success {
			return
		}
		setMemberSince(time.Now())
		defer setMemberSince(time.Time{})
		for wait.Pause(conn.Context(), heartbeatInterval) {
			_, _ = conn.Call(ctx, heartbeat) // A failure that matters ends the connection.
		}
	})
}

func (t *Traffic) askForStatus(ctx context.Context, n *node) {
	stayConnected(ctx, n.address, nil, func(conn *remoting.Conn) {
		for conn.Context().Err() == nil && wait.Pause(ctx, statusInterval) {
			asked := time.Now()
			bounded, cancel := context.WithTimeout(ctx, statusTimeout)
			reply, err := conn.Call(bounded, harness.Request(remoting.GetConsumerStatus, "group", statusGroup, "topic", Topic))
			cancel()
			if err == nil {
				t.noteStatus(n, asked, reply)
			}
		}
	})
}

func (t *Traffic) noteStatus(n *node, asked time.Time, reply *remoting.Command) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.checkStatus(n, asked, reply); err != nil {
		t.record.Surprises = append(t.record.Surprises, fmt.Errorf("at %s, a status call to %s: %w (remark %q)", t.Now(), n.id, err, reply.Remark))
	} else if reply.Code == remoting.Success && reply.Remark == "" {
		t.record.WholeStatuses++
	}
}

// checkStatus requires that each consumer is either reported rightly or named as missed.
func (t *Traffic) checkStatus(through *node, asked time.Time, reply *remoting.Command) error {
	var status body.ConsumerStatus
	if reply.Code == remoting.Success {
		if err := fastjson.Unmarshal(reply.Body, &status); err != nil {
			return err
		}
	} else if !strings.Contains(reply.Remark, "No Any Consumer online") {
		return fmt.Errorf("code %d", reply.Code)
	}
	for id, offsets := range status.Clients {
		if len(offsets) != 1 || offsets[messageQueue(0)] != consumer(id).offset() {
			return fmt.Errorf("the consumer on %s did not say %v", id, offsets)
		}
	}
	for id, n := range t.nodes {
		expected := !through.leaving && !n.leaving && !n.memberSince.IsZero() && asked.Sub(n.memberSince) > agreementTime
		missed := strings.Contains(reply.Remark, id) || n != through && strings.Contains(reply.Remark, channels.AllOtherNodes)
		if _, listed := status.Clients[id]; expected && !listed && !missed {
			return fmt.Errorf("the consumer on %s is neither listed nor named as missed", id)
		}
	}
	return nil
}
