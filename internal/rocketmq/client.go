// Package rocketmq calls real RocketMQ name servers and brokers, of 4.9 and 5.x. It knows
// their requests and their quirks, and decides nothing.
package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

const (
	// callTimeout allows for the largest tables.
	callTimeout = 10 * time.Second
	// maxReplySize does too. A broker sends a table whole, whatever its size, and cannot page its offsets.
	maxReplySize = 128 << 20
	// ownVersion is the ordinal of RocketMQ 4.9.7. Newer callers are told to go away by
	// a broker that is stopping, in place of an answer.
	ownVersion = 407
)

// Client is one connection, so all its answers come from one run of one process.
type Client struct {
	Address string
	conn    *remoting.Conn
	log     hclog.Logger
	sign    func(*remoting.Command) *remoting.Command

	identifying chan struct{} // Holds one token, and guards identity.
	identity    Runtime

	silence *silence
	topics  keptTable[topicTable]
	groups  keptTable[groupTable]
}

// RefusalError is a reply with a failure code.
type RefusalError struct {
	Request, Code remoting.Code
	Remark        string
}

func (e *RefusalError) Error() string {
	return fmt.Sprintf("request %d was refused with code %d: %.300q", e.Request, e.Code, e.Remark)
}

// Refused reports whether err is a refusal, with one of the codes if any are given.
func Refused(err error, codes ...remoting.Code) bool {
	refusal, ok := errors.AsType[*RefusalError](err)
	return ok && (len(codes) == 0 || slices.Contains(codes, refusal.Code))
}

// Untouched reports whether a failed request certainly changed nothing. Most refusals do not
// show that: 5.5 without its timer wheel deletes a topic, and then answers with an error.
func Untouched(err error) bool {
	return errors.Is(err, remoting.ErrNotSent) ||
		Refused(err, remoting.SystemBusy, remoting.NotSupported, remoting.NoPermission, remoting.GroupNotExist, remoting.TopicNotExist, remoting.ConsumerNotOnline)
}

// Context ends with the connection.
func (c *Client) Context() context.Context { return c.conn.Context() }

// Close ends the connection once what was queued has been written.
func (c *Client) Close() { c.conn.Close() }

// Abort ends the connection without waiting.
func (c *Client) Abort(reason error) { c.conn.Abort(reason) }

// Pass sends on another's request as remoting's Go does. A one-way request is done at once.
func (c *Client) Pass(request *remoting.Command, timeout time.Duration, done func(*remoting.Command, error)) {
	if request = c.sign(request); request.Oneway {
		done(&remoting.Command{}, c.conn.Send(request))
	} else {
		c.conn.Go(request, timeout, done)
	}
}

// Exchange returns the reply to a request, whatever its code.
func (c *Client) Exchange(ctx context.Context, request *remoting.Command) (*remoting.Command, error) {
	bounded, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	c.silence.asked()
	reply, err := c.conn.Call(bounded, c.sign(request))
	if err == nil {
		c.silence.end()
	}
	if errors.Is(err, remoting.ErrTimeout) && ctx.Err() == nil {
		c.conn.Abort(err) // The machine may be gone, and TCP would take minutes to say so.
	}
	if err == nil && reply.Code == remoting.NoPermission { // Some callers do without the answer, and would hide a missing policy.
		c.log.Debug("a server denied a request", "server", c.Address, "request", request.Code, "remark", reply.Remark)
	}
	return reply, err
}

func (c *Client) call(ctx context.Context, request *remoting.Command) (*remoting.Command, error) {
	reply, err := c.Exchange(ctx, request)
	if err == nil && reply.Code != remoting.Success {
		err = &RefusalError{Request: request.Code, Code: reply.Code, Remark: reply.Remark}
	}
	return reply, err
}

func fetch[Body any](ctx context.Context, c *Client, request *remoting.Command) (body Body, _ error) {
	reply, err := c.call(ctx, request)
	if err != nil {
		return body, err
	}
	if err := fastjson.Unmarshal(reply.Body, &body); err != nil {
		return body, fmt.Errorf("the reply to request %d cannot be read: %w", request.Code, err)
	}
	return body, nil
}

func request(code remoting.Code, fields ...remoting.Field) *remoting.Command {
	return &remoting.Command{Code: code, Fields: fields}
}

func field[T string | int32 | int64 | bool](key string, value T) remoting.Field {
	return remoting.Field{Key: key, Value: fmt.Sprint(value)}
}

// Pool makes connections, and keeps one to each address for the node's own calls.
type Pool struct {
	log    hclog.Logger
	access Access
	sign   func(*remoting.Command) *remoting.Command

	mu     sync.Mutex
	shared map[string]*Client // nil once closed
	warned map[string]time.Time
	silent map[string]*silence
}

// NewPool returns an empty Pool.
func NewPool(log hclog.Logger, access Access) *Pool {
	p := &Pool{
		log: log, access: access, shared: map[string]*Client{}, warned: map[string]time.Time{}, silent: map[string]*silence{},
		sign: func(request *remoting.Command) *remoting.Command { return request },
	}
	if access.Signer != nil {
		p.sign = access.Signer.Sign
	}
	return p
}

// Dial returns a connection that the caller must close. The broker's own requests go to
// session, unless that is nil.
func (p *Pool) Dial(ctx context.Context, address string, session remoting.Session) (*Client, error) {
	silence := p.silenceOf(address)
	silence.asked()
	socket, err := p.access.connect(ctx, address, func(err error) { p.warnOfTLS(address, err) })
	if errors.Is(err, syscall.ECONNREFUSED) {
		silence.end()
	}
	if err != nil {
		return nil, err
	}
	conn := remoting.NewConn(socket, remoting.Options{
		Version: ownVersion, MaxReadSize: maxReplySize, RecycleBodies: session != nil, Logger: p.log,
		NewSession: func(*remoting.Conn) remoting.Session { return session },
	})
	return &Client{Address: address, conn: conn, log: p.log, sign: p.sign, identifying: make(chan struct{}, 1), silence: silence}, nil
}

// Get returns the shared connection to an address.
func (p *Pool) Get(ctx context.Context, address string) (*Client, error) {
	if c, _ := p.share(address, nil); c != nil {
		return c, nil
	}
	fresh, err := p.Dial(ctx, address, nil)
	if err != nil {
		return nil, err
	}
	c, err := p.share(address, fresh)
	if c != fresh {
		fresh.Close()
	}
	return c, err
}

// share returns the live connection to an address, which is fresh if there was none.
func (p *Pool) share(address string, fresh *Client) (*Client, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.shared[address]; c != nil && c.Context().Err() == nil {
		return c, nil
	}
	if p.shared == nil {
		return nil, errors.New("the node is stopping")
	}
	for other, c := range p.shared {
		if c.Context().Err() != nil {
			delete(p.shared, other)
		}
	}
	if fresh != nil {
		p.shared[address] = fresh
	}
	return fresh, nil
}

// Close ends the shared connections.
func (p *Pool) Close() {
	p.mu.Lock()
	shared := p.shared
	p.shared = nil
	p.mu.Unlock()
	var closing sync.WaitGroup
	for _, c := range shared {
		closing.Go(c.Close)
	}
	closing.Wait()
}
