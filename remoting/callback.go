package remoting

import (
	"sync"
	"time"
)

// Go is Call without the wait, so requests leave in the order of the calls, and it may be
// used inside Serve. done is called once, possibly before Go returns, and must not block.
func (c *Conn) Go(req *Command, timeout time.Duration, done func(*Command, error)) {
	opaque := c.calls.unusedOpaque()
	if err := c.callbacks.add(opaque, timeout, done); err != nil {
		done(nil, notSent(err))
	} else if err := c.sendRequest(*req, opaque, false); err != nil {
		c.callbacks.finish(opaque, nil, err)
	}
}

// callbackTable holds the calls made with Go.
type callbackTable struct {
	mu      sync.Mutex // Guards the fields below; never held across a callback.
	pending map[int32]callback
	closed  bool
}

type callback struct {
	done  func(*Command, error)
	timer *time.Timer
}

func (t *callbackTable) add(opaque int32, timeout time.Duration, done func(*Command, error)) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.closed:
		return errOutboxClosed
	case len(t.pending) >= maxPendingCalls:
		return errTooManyCalls
	case t.pending == nil:
		t.pending = map[int32]callback{}
	}
	t.pending[opaque] = callback{done, time.AfterFunc(timeout, func() { t.finish(opaque, nil, ErrTimeout) })}
	return nil
}

func (t *callbackTable) finish(opaque int32, reply *Command, err error) {
	t.mu.Lock()
	call, pending := t.pending[opaque]
	delete(t.pending, opaque)
	t.mu.Unlock()
	if pending {
		call.timer.Stop()
		call.done(reply, err)
	}
}

func (t *callbackTable) close(err error) {
	t.mu.Lock()
	pending := t.pending
	t.pending, t.closed = nil, true
	t.mu.Unlock()
	for _, call := range pending {
		call.timer.Stop()
		call.done(nil, err)
	}
}
