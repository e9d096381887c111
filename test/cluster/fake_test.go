package cluster_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// fakeConsumer is a member that does only what its test tells it to, and records
// what the server sends it. Set its fields before it joins.
type fakeConsumer struct {
	id, group string
	topics    []string
	version   int32
	// answer replies to 221 and 307. If it is nil, the consumer stays silent.
	answer *remoting.Command

	mu       sync.Mutex
	received []remoting.Command
}

func newFakeConsumer(id, group string, topics ...string) *fakeConsumer {
	return &fakeConsumer{id: id, group: group, topics: topics}
}

// holding makes it report an offset for one queue of its first topic, in the
// bytes that Java sends.
func (f *fakeConsumer) holding(queue int32, offset int64) *fakeConsumer {
	f.answer = bodyRequest(remoting.Success,
		`{"consumerTable":{},"messageQueueTable":{{"brokerName":"broker-a","queueId":%d,"topic":%q}:%d}}`, queue, f.topics[0], offset)
	return f
}

// join opens a connection and sends a heartbeat on it.
func (f *fakeConsumer) join(node *harness.Node) *harness.Client {
	client := node.Dial(f.serve)
	client.Succeed(f.heartbeat())
	return client
}

func (f *fakeConsumer) heartbeat() *remoting.Command {
	var subscriptions []string
	for _, topic := range f.topics {
		subscriptions = append(subscriptions, fmt.Sprintf(`{"topic":%q,"subString":"*","expressionType":"TAG","subVersion":1}`, topic))
	}
	id, _ := json.Marshal(f.id)
	request := bodyRequest(remoting.Heartbeat, `{"clientID":%s,"consumerDataSet":[{"groupName":%q,"consumeType":"CONSUME_PASSIVELY",`+
		`"messageModel":"CLUSTERING","consumeFromWhere":"CONSUME_FROM_LAST_OFFSET","subscriptionDataSet":[%s]}],`+
		`"producerDataSet":[{"groupName":"CLIENT_INNER_PRODUCER"}]}`, id, f.group, strings.Join(subscriptions, ","))
	request.Version = f.version
	return request
}

func (f *fakeConsumer) serve(request *remoting.Request) {
	f.mu.Lock()
	f.received = append(f.received, request.Command)
	f.mu.Unlock()
	if f.answer == nil {
		request.Drop()
	} else {
		request.Reply(f.answer)
	}
}

// got returns the requests of one code that it has received on any connection.
func (f *fakeConsumer) got(code remoting.Code) []remoting.Command {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.received), func(c remoting.Command) bool { return c.Code != code })
}
