package harness

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
)

// ClientVersion is the ordinal of RocketMQ 5.5.0.
const ClientVersion = 513

// Client is a connection that speaks RocketMQ's protocol. Its methods fail the
// test; use Conn where a failure is expected.
type Client struct {
	Conn *remoting.Conn
	tb   testing.TB
}

// Dial connects until the test ends. Requests from the server go to serve, if given.
func Dial(tb testing.TB, address string, serve ...func(*remoting.Request)) *Client {
	tb.Helper()
	return DialTLS(tb, address, nil, serve...)
}

// DialTLS is Dial over TLS, unless config is nil.
func DialTLS(tb testing.TB, address string, config *tls.Config, serve ...func(*remoting.Request)) *Client {
	tb.Helper()
	options := remoting.Options{Version: ClientVersion}
	if len(serve) > 0 {
		options.NewSession = func(*remoting.Conn) remoting.Session { return sessionFunc(serve[0]) }
	}
	socket, err := (&net.Dialer{Timeout: Patience}).DialContext(tb.Context(), "tcp", address)
	require.NoError(tb, err)
	if config != nil {
		socket = tls.Client(socket, config)
	}
	conn := remoting.NewConn(socket, options)
	tb.Cleanup(func() { conn.Close() })
	return &Client{Conn: conn, tb: tb}
}

// Dial connects to this node's client port.
func (n *Node) Dial(serve ...func(*remoting.Request)) *Client {
	n.tb.Helper()
	return Dial(n.tb, n.Addr, serve...)
}

type sessionFunc func(*remoting.Request)

func (f sessionFunc) Serve(request *remoting.Request) { f(request) }
func (sessionFunc) Closed()                           {}

// Request builds a request from a code and alternating field names and values.
func Request(code remoting.Code, fields ...any) *remoting.Command {
	request := &remoting.Command{Code: code}
	for i := 0; i+1 < len(fields); i += 2 {
		request.Fields = append(request.Fields, remoting.Field{Key: fmt.Sprint(fields[i]), Value: fmt.Sprint(fields[i+1])})
	}
	return request
}

// CommitRequest builds a request of code 15.
func CommitRequest(group, topic string, queue int, offset int64) *remoting.Command {
	return Request(remoting.UpdateConsumerOffset, "consumerGroup", group, "topic", topic, "queueId", queue, "commitOffset", offset)
}

// QueryRequest builds a request of code 14.
func QueryRequest(group, topic string, queue int) *remoting.Command {
	return Request(remoting.QueryConsumerOffset, "consumerGroup", group, "topic", topic, "queueId", queue)
}

// Call returns the reply, whatever its code.
func (c *Client) Call(request *remoting.Command) *remoting.Command {
	c.tb.Helper()
	ctx, cancel := context.WithTimeout(c.tb.Context(), Patience)
	defer cancel()
	reply, err := c.Conn.Call(ctx, request)
	require.NoError(c.tb, err, "request %d", request.Code)
	return reply
}

// Succeed returns the reply, which must be a success.
func (c *Client) Succeed(request *remoting.Command) *remoting.Command {
	c.tb.Helper()
	reply := c.Call(request)
	require.Equal(c.tb, remoting.Success, reply.Code, "request %d: %s", request.Code, reply.Remark)
	return reply
}

// CreateTopic creates or replaces a topic.
func (c *Client) CreateTopic(topic string, queues int) {
	c.tb.Helper()
	c.Succeed(Request(remoting.UpdateTopic, "topic", topic, "readQueueNums", queues, "writeQueueNums", queues, "perm", 6))
}

// Commit stores an offset and waits for the acknowledgement.
func (c *Client) Commit(group, topic string, queue int, offset int64) {
	c.tb.Helper()
	c.Succeed(CommitRequest(group, topic, queue, offset))
}

// Offset returns a stored offset, or -1 if there is none.
func (c *Client) Offset(group, topic string, queue int) int64 {
	c.tb.Helper()
	reply := c.Call(QueryRequest(group, topic, queue))
	if reply.Code == remoting.QueryNotFound {
		return -1
	}
	offset, err := strconv.ParseInt(reply.Fields.Get("offset"), 10, 64)
	require.NoError(c.tb, err, "code %d: %s", reply.Code, reply.Remark)
	return offset
}
