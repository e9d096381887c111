package remoting

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	maxPendingCalls = 8192
	// defaultCallTimeout applies when the caller's context has no deadline.
	defaultCallTimeout = 30 * time.Second
)

// A failed Call matches exactly one of these errors.
var (
	// ErrNotSent means that the request never left, so it is safe to retry.
	ErrNotSent = errors.New("request not sent")
	// ErrTimeout means that the caller's context expired or was cancelled before
	// the reply came. The peer may have acted on the request.
	ErrTimeout = errors.New("no reply in time")
	// ErrClosed means that the connection ended before the reply came.
	// The peer may have acted on the request.
	ErrClosed = errors.New("connection closed before the reply")
)

var errTooManyCalls = fmt.Errorf("%d calls are already pending", maxPendingCalls)

// Call sends req and waits for its reply, for 30 s if ctx has no deadline. A reply
// with a failure code is still a reply, not an error. Call chooses the Opaque and
// does not modify req. It must not be used inside Serve, whose goroutine is the
// one that would read the reply.
func (c *Conn) Call(ctx context.Context, req *Command) (*Command, error) {
	if err := ctx.Err(); err != nil {
		return nil, notSent(err)
	}
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultCallTimeout)
		defer cancel()
	}
	replies := make(chan *Command, 1)
	opaque, err := c.calls.add(replies)
	if err != nil {
		return nil, notSent(err)
	}
	defer c.calls.remove(opaque)
	if err := c.sendRequest(*req, opaque, false); err != nil {
		return nil, err
	}

	select {
	case reply := <-replies:
		return reply, nil
	case <-ctx.Done():
	case <-c.ctx.Done():
	}
	switch {
	case len(replies) > 0: // A peer may reply and hang up at once.
		return <-replies, nil
	case c.ctx.Err() != nil:
		return nil, c.closedError()
	default:
		return nil, fmt.Errorf("%w: %w", ErrTimeout, ctx.Err())
	}
}

// closedError does not wrap the reason: one given to Abort may be another call's error.
func (c *Conn) closedError() error {
	return fmt.Errorf("%w: %s", ErrClosed, context.Cause(c.ctx).Error())
}

// Send queues req as a one-way request. It never blocks and does not modify req.
// Its errors match ErrNotSent; nil does not prove delivery.
func (c *Conn) Send(req *Command) error {
	return c.sendRequest(*req, c.calls.unusedOpaque(), true)
}

func (c *Conn) sendRequest(req Command, opaque int32, oneway bool) error {
	req.Opaque, req.Response, req.Oneway = opaque, false, oneway
	if err := c.enqueue(&req); err != nil {
		return notSent(err)
	}
	return nil
}

func notSent(reason error) error { return fmt.Errorf("%w: %w", ErrNotSent, reason) }

// callTable pairs replies with the calls that wait for them.
type callTable struct {
	mu         sync.Mutex // Guards the fields below.
	lastOpaque int32
	pending    map[int32]chan<- *Command
}

func (t *callTable) add(replies chan<- *Command) (int32, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.pending) >= maxPendingCalls {
		return 0, errTooManyCalls
	}
	if t.pending == nil {
		t.pending = make(map[int32]chan<- *Command)
	}
	opaque := t.advanceLocked()
	t.pending[opaque] = replies
	return opaque, nil
}

// unusedOpaque numbers a one-way request. Some peers answer those too, and the
// answer must not be taken for a call's.
func (t *callTable) unusedOpaque() int32 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.advanceLocked()
}

// advanceLocked skips pending calls, which the counter can meet after wrapping.
func (t *callTable) advanceLocked() int32 {
	t.lastOpaque++
	for t.pending[t.lastOpaque] != nil {
		t.lastOpaque++
	}
	return t.lastOpaque
}

func (t *callTable) remove(opaque int32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.pending, opaque)
}

// deliver drops a reply that is late, repeated or unasked for.
func (t *callTable) deliver(reply *Command) {
	t.mu.Lock()
	defer t.mu.Unlock()
	select {
	case t.pending[reply.Opaque] <- reply:
	default:
	}
}
