package remoting

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	// maxQueuedBytes bounds the frames that a peer has yet to take.
	maxQueuedBytes = 4 * MaxFrameSize
	// A peer has writeTimeout to take each writeChunkSize bytes.
	writeTimeout   = 30 * time.Second
	writeChunkSize = 1 << 20
	// Write buffers larger than idleBufferSize are released after a quiet spell.
	idleBufferSize = 2 << 10
	quietSpell     = time.Second
	// drainTimeout bounds the serving of received requests once writing has failed.
	drainTimeout = 30 * time.Second
	// hangUpGrace is how long a peer has to answer our FIN with its own.
	hangUpGrace = 100 * time.Millisecond
)

var (
	errOutboxFull   = fmt.Errorf("%w: more than %d bytes queued", errSlowReader, maxQueuedBytes)
	errWriteStalled = fmt.Errorf("%w: a write took more than %s", errSlowReader, writeTimeout)
	errOutboxClosed = errors.New("connection is no longer writable")
)

// outbox holds encoded frames for the write goroutine.
type outbox struct {
	filled  chan struct{} // Signalled when queued stops being empty.
	account *account

	mu      sync.Mutex // Guards the fields below; never held across I/O.
	queued  []byte
	writing int // Size of the batch that the writer holds.
	spare   int // Capacity of the buffer that the writer holds.
	charged int // What the Budget was charged for both buffers.
	closed  bool
}

func (o *outbox) put(c *Command) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return errOutboxClosed
	}
	queued, err := AppendFrame(o.queued, c)
	if err != nil {
		return err
	}
	if o.writing+len(queued) > maxQueuedBytes {
		return errOutboxFull
	}
	if len(o.queued) == 0 {
		signal(o.filled)
	}
	o.queued = queued
	if !o.settle() {
		o.queued, o.closed = nil, true
		return errOverBudget
	}
	return nil
}

// settle charges for the buffers, unless they are as small as any connection's.
func (o *outbox) settle() bool {
	held := max(0, cap(o.queued)+o.spare-2*idleBufferSize)
	change := held - o.charged
	o.charged = held
	if change < 0 {
		o.account.refund(forReplies, -change)
	}
	return change <= 0 || o.account.charge(forReplies, change)
}

// swap trades the writer's finished batch for the queued one.
func (o *outbox) swap(finished []byte) []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	batch := o.queued
	if o.charged > 0 && o.account.scarce() {
		finished = nil // Keeping a buffer for reuse must not cost anyone a connection.
		if len(batch) == 0 {
			batch = nil
		}
	}
	o.queued, o.writing, o.spare = finished[:0], len(batch), cap(batch)
	o.settle()
	if o.charged > 0 {
		o.account.restart(forReplies)
	}
	return batch
}

func (o *outbox) backedUp() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return !o.closed && o.writing+len(o.queued) > idleBufferSize
}

func (o *outbox) releaseBuffer() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.queued) == 0 {
		o.queued = nil
	}
	o.spare = 0
	o.settle()
}

// close refuses further frames and returns those still queued.
func (o *outbox) close() []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	batch := o.queued
	o.queued, o.closed = nil, true
	return batch
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// enqueue stamps and queues a command that the caller has copied.
func (c *Conn) enqueue(command *Command) error {
	if c.ctx.Err() != nil {
		// Not wrapped: a reason given to Abort may itself be ErrTimeout or ErrClosed.
		return errors.New("connection ended: " + context.Cause(c.ctx).Error())
	}
	if command.Version == 0 {
		command.Version = c.options.Version
	}
	err := c.outbox.put(command)
	if errors.Is(err, errOutboxFull) {
		c.cancel(err)
	}
	return err
}

// writeLoop is the write goroutine. It closes the socket before it returns.
func (c *Conn) writeLoop() {
	defer c.closeSocket()
	finished := make(chan struct{})
	defer close(finished)
	// A write in progress cannot watch the context, so cut it short from outside.
	context.AfterFunc(c.ctx, func() {
		if !waitFor(finished, flushTimeout) {
			c.closeSocket()
		}
	})

	err := c.writeBatches()
	remaining := c.outbox.close()
	switch {
	case err == nil:
		c.finishWriting(remaining)
	case errors.Is(err, os.ErrDeadlineExceeded):
		c.cancel(errWriteStalled)
	default:
		// The peer is gone, but its last requests may still be waiting to be read.
		waitFor(c.ctx.Done(), drainTimeout)
		c.cancel(err)
	}
}

// writeBatches runs until a write fails or the connection ends. Frames queued
// during one write go out together in the next.
func (c *Conn) writeBatches() error {
	var batch []byte
	quiet := time.NewTimer(quietSpell)
	defer quiet.Stop()
	for {
		select {
		case <-c.ctx.Done():
			return nil
		case <-quiet.C:
			batch = nil
			c.outbox.releaseBuffer()
			continue
		case <-c.outbox.filled:
		}
		for batch = c.outbox.swap(batch); len(batch) > 0; batch = c.outbox.swap(batch) {
			if err := c.write(batch); err != nil {
				return err
			}
			if cap(batch) > idleBufferSize {
				quiet.Reset(quietSpell)
			}
		}
		signal(c.inFlight.freed)
	}
}

func (c *Conn) write(batch []byte) error {
	for chunk := range slices.Chunk(batch, writeChunkSize) {
		if err := c.socket.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
			return err
		}
		if _, err := c.socket.Write(chunk); err != nil {
			return err
		}
	}
	return nil
}

// finishWriting sends the last frames and FIN, then lets the peer hang up first.
func (c *Conn) finishWriting(remaining []byte) {
	if c.write(remaining) != nil {
		return
	}
	if tcp, ok := c.socket.(interface{ CloseWrite() error }); ok && tcp.CloseWrite() == nil {
		waitFor(c.readerDone, hangUpGrace)
	}
}

// waitFor reports whether done was closed in time.
func waitFor(done <-chan struct{}, timeout time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(timeout):
		return false
	}
}
