// Package client speaks RocketMQ's protocol as its Java client does, as far as messages and
// offsets go. A test steps a Producer or a Consumer one request at a time, or lets it run.
// Nothing here knows whether it is talking to Gantry or to a broker.
package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/harness"
)

// Mark is a header field on every request of these clients. A request that reaches a broker
// without it is Gantry's own.
const Mark = "testClient"

// callTimeout is what Java gives most requests.
const callTimeout = 3 * time.Second

// Queue names a queue.
type Queue = body.MessageQueue

// Path is how a client finds its brokers.
type Path struct {
	// NameServers are asked in turn for routes.
	NameServers []string
	// Pinned gives, by broker name, an address to use whatever the routes say.
	Pinned map[string]string
}

// RefusalError is a reply with a code that the request does not take for an answer.
type RefusalError struct {
	Request, Code remoting.Code
	Remark        string
}

func (e *RefusalError) Error() string {
	return fmt.Sprintf("request %d got code %d: %s", e.Request, e.Code, e.Remark)
}

func refusal(request remoting.Code, reply *remoting.Command) error {
	return &RefusalError{Request: request, Code: reply.Code, Remark: reply.Remark}
}

var errClosed = errors.New("the client is closed")

// instance is one topic's cached route, and a connection for each address.
type instance struct {
	id, topic string
	// retryTopic, if set, is read too.
	retryTopic string
	// greeting returns the request that opens each connection to a broker, if there is one.
	greeting func() *remoting.Command
	serve    func(*remoting.Request)

	mu                sync.Mutex
	path              Path
	route, retryRoute body.Route
	conns             map[string]*remoting.Conn
	closed            bool
}

// SetPath sends later requests another way. The old connections close, and positions stay.
func (in *instance) SetPath(path Path) {
	in.Reroute(path)
	in.Disconnect()
}

// Reroute keeps the connections of the old path open, as a client does when a route changes.
func (in *instance) Reroute(path Path) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.path = path
}

// Disconnect closes every connection, once what was sent on it is written. The next request dials again.
func (in *instance) Disconnect() {
	in.mu.Lock()
	conns := in.conns
	in.conns = nil
	in.mu.Unlock()
	for _, conn := range conns {
		conn.Close()
	}
}

// Close ends the client without a goodbye, as when its process dies.
func (in *instance) Close() {
	in.mu.Lock()
	in.closed = true
	in.mu.Unlock()
	in.Disconnect()
}

// Refresh fetches the route. After any failure the old one stays in use.
func (in *instance) Refresh(ctx context.Context) error {
	err := in.fetchRoute(ctx, in.topic, &in.route)
	if in.retryTopic != "" {
		_ = in.fetchRoute(ctx, in.retryTopic, &in.retryRoute) // There is none before the first heartbeat.
	}
	return err
}

func (in *instance) fetchRoute(ctx context.Context, topic string, cached *body.Route) error {
	in.mu.Lock()
	servers := in.path.NameServers
	in.mu.Unlock()
	err := errors.New("no name server")
	for i, address := range servers {
		var reply *remoting.Command
		if reply, err = in.call(ctx, address, callTimeout, harness.Request(remoting.GetRoute, "topic", topic)); err != nil {
			continue // Only a transport error moves a client on.
		}
		var route body.Route
		if reply.Code != remoting.Success {
			return refusal(remoting.GetRoute, reply)
		} else if err := fastjson.Unmarshal(reply.Body, &route); err != nil {
			return err
		}
		in.mu.Lock()
		defer in.mu.Unlock()
		if *cached = route; slices.Equal(in.path.NameServers, servers) {
			in.path.NameServers = slices.Concat(servers[i:], servers[:i])
		}
		return nil
	}
	return err
}

// Queues returns the readable queues of the cached routes.
func (in *instance) Queues() []Queue {
	in.mu.Lock()
	defer in.mu.Unlock()
	return append(queuesOf(in.topic, in.route), queuesOf(in.retryTopic, in.retryRoute)...)
}

func queuesOf(topic string, route body.Route) (queues []Queue) {
	for _, on := range route.Queues {
		for id := range on.ReadQueues {
			queues = append(queues, Queue{BrokerName: on.Broker, Topic: topic, QueueID: id})
		}
	}
	return queues
}

// addresses returns where a broker name is, by broker id.
func (in *instance) addresses(broker string) map[int64]string {
	in.mu.Lock()
	defer in.mu.Unlock()
	if address, pinned := in.path.Pinned[broker]; pinned {
		return map[int64]string{0: address}
	}
	brokers := slices.Concat(in.route.Brokers, in.retryRoute.Brokers)
	if i := slices.IndexFunc(brokers, func(b body.Broker) bool { return b.Name == broker }); i >= 0 {
		return brokers[i].Addresses
	}
	return nil
}

// locate returns the address of id 0, or else that of another id.
func (in *instance) locate(ctx context.Context, broker string) (address string, master bool, _ error) {
	if len(in.addresses(broker)) == 0 {
		if err := in.Refresh(ctx); err != nil {
			return "", false, err
		}
	}
	addresses := in.addresses(broker)
	if len(addresses) == 0 {
		return "", false, fmt.Errorf("the route of %s lacks %s", in.topic, broker)
	}
	id := slices.Min(slices.Collect(maps.Keys(addresses)))
	return addresses[id], id == 0, nil
}

// call closes the connection after a timeout, as Java does.
func (in *instance) call(ctx context.Context, address string, timeout time.Duration, request *remoting.Command) (*remoting.Command, error) {
	conn, err := in.connect(ctx, address)
	if err != nil {
		return nil, err
	}
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := conn.Call(bounded, in.marked(request))
	if errors.Is(err, remoting.ErrTimeout) && ctx.Err() == nil {
		conn.Abort(err)
	}
	return reply, err
}

func (in *instance) marked(request *remoting.Command) *remoting.Command {
	marked := *request
	marked.Fields = append(slices.Clip(request.Fields), remoting.Field{Key: Mark, Value: in.id})
	return &marked
}

func (in *instance) connect(ctx context.Context, address string) (*remoting.Conn, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		return nil, errClosed
	}
	if conn := in.conns[address]; conn != nil && conn.Context().Err() == nil {
		return conn, nil
	}
	conn, err := remoting.Dial(ctx, address, remoting.Options{
		Version: harness.ClientVersion, NewSession: func(*remoting.Conn) remoting.Session { return session{in} },
	})
	if err != nil {
		return nil, err
	}
	if in.conns == nil {
		in.conns = map[string]*remoting.Conn{}
	}
	in.conns[address] = conn
	if in.greeting != nil && !slices.Contains(in.path.NameServers, address) {
		conn.Go(in.marked(in.greeting()), callTimeout, func(*remoting.Command, error) {})
	}
	return conn, nil
}

type session struct{ *instance }

func (s session) Serve(request *remoting.Request) {
	if s.serve == nil {
		request.Reply(&remoting.Command{Code: remoting.NotSupported})
		return
	}
	s.serve(request)
}

func (session) Closed() {}
