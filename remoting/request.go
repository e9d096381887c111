package remoting

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

const (
	// maxInFlightBytes bounds the frames of a connection's unanswered requests.
	maxInFlightBytes = 2 * MaxFrameSize
	// turnTimeout bounds Work's wait for an earlier request. writeTimeout bounds that for its reply.
	turnTimeout = time.Second
)

// Session is the state of one connection.
type Session interface {
	// Serve is called on the connection's read goroutine, once per request in
	// arrival order, and must not block for long. It may keep the request and
	// finish it later. Requests received before the peer hung up are still served.
	Serve(*Request)
	// Closed is called once, after the last Serve and the end of the Conn's context.
	Closed()
}

// Request is a command from the peer. It holds one of the connection's in-flight
// slots until Reply or Drop is called, even if it is one-way.
type Request struct {
	Command

	conn     *Conn
	size     int
	cost     int // What the Budget was charged.
	received time.Time
	finished atomic.Bool
	worked   bool
}

// Work comes inside Serve, before a goroutine is started for the request. That counts against the
// Budget. While memory is short, it first waits for the connection's earlier ones and their replies.
func (r *Request) Work() {
	if r.conn.account == nil {
		return
	}
	r.worked, r.cost = true, r.cost+workOverhead
	r.conn.account.charge(forRequests, workOverhead)
	r.conn.awaitTurn()
	r.conn.inFlight.working.Add(1)
}

// awaitTurn keeps a peer that does not read from ordering more replies while memory is short.
func (c *Conn) awaitTurn() {
	for patient := true; c.account.short() && (patient && c.inFlight.working.Load() > 0 || c.outbox.backedUp()); {
		select {
		case <-c.inFlight.freed:
		case <-time.After(turnTimeout):
			patient = false
		case <-c.ctx.Done():
			return
		}
	}
}

// Reply answers the request. It may be called from any goroutine and never
// blocks; only the first Reply or Drop counts. Response, Opaque and Encoding are
// set from the request, and c is neither modified nor kept, so it can be shared.
//
// Nothing is sent for a one-way request or on an ended connection. A reply too
// large for a frame becomes a SystemError that states its size and the limit.
func (r *Request) Reply(c *Command) {
	if r.finished.Swap(true) {
		return
	}
	defer r.finish(c)
	if r.Oneway {
		return
	}
	// Any other failure means that nobody is left to tell.
	if err := r.send(*c); errors.Is(err, ErrFrameTooLarge) {
		_ = r.send(Command{Code: SystemError, Remark: "cannot send the reply: " + err.Error()})
	}
}

func (r *Request) send(reply Command) error {
	reply.Response, reply.Oneway = true, false
	reply.Opaque, reply.Encoding = r.Opaque, r.Encoding
	return r.conn.enqueue(&reply)
}

// Drop finishes the request with no reply.
func (r *Request) Drop() {
	if !r.finished.Swap(true) {
		r.finish(nil)
	}
}

func (r *Request) finish(reply *Command) {
	if r.worked {
		r.conn.inFlight.working.Add(-1)
	}
	r.conn.inFlight.release(r.size)
	r.conn.account.refund(forRequests, r.cost)
	if finished := r.conn.options.Finished; finished != nil {
		finished(r.Code, reply, time.Since(r.received))
	}
}

type unsupportedSession struct{}

func (unsupportedSession) Serve(r *Request) {
	r.Reply(&Command{Code: NotSupported, Remark: fmt.Sprintf("request code %d is not supported", r.Code)})
}

func (unsupportedSession) Closed() {}

// inFlight counts unanswered requests. Only the read goroutine acquires, so
// room that it has seen cannot be taken by another.
type inFlight struct {
	maxCount     int64
	count, bytes atomic.Int64
	// working counts those that have a goroutine.
	working atomic.Int64
	freed   chan struct{}
}

// acquire waits for room, and reports false if ctx ends first.
func (f *inFlight) acquire(ctx context.Context, size int) bool {
	for ctx.Err() == nil {
		if f.count.Load() < f.maxCount && f.bytes.Load()+int64(size) <= maxInFlightBytes {
			f.count.Add(1)
			f.bytes.Add(int64(size))
			return true
		}
		select {
		case <-f.freed:
		case <-ctx.Done():
		}
	}
	return false
}

func (f *inFlight) release(size int) {
	f.count.Add(-1)
	f.bytes.Add(-int64(size))
	signal(f.freed)
}
