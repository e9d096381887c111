package remoting

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"time"
)

const (
	// readBufferSize takes an ordinary request in one system call, yet leaves an
	// idle connection cheap. Large bodies bypass it.
	readBufferSize = 1536
	// frameTimeout bounds the arrival of a frame that has begun.
	frameTimeout = 30 * time.Second
)

// readLoop is the read goroutine, and the only caller of the session.
func (c *Conn) readLoop(session Session) {
	defer close(c.readerDone)
	c.guard(func() { c.cancel(c.dispatchFrames(session)) })
	c.guard(func() { c.callbacks.close(c.closedError()) })
	c.guard(session.Closed)
	// Closing a socket with unread input sends RST, which can destroy the replies
	// being flushed. The writer ends this copy by closing the socket.
	_ = c.socket.SetReadDeadline(time.Time{})
	_, _ = io.Copy(io.Discard, c.socket)
}

// dispatchFrames returns why it stopped, or nil if the connection had already ended.
func (c *Conn) dispatchFrames(session Session) error {
	source := &deadlineReader{socket: c.socket, idleTimeout: c.options.IdleTimeout}
	bursts := &burstReader{src: source, account: c.account}
	defer bursts.release()
	buffered := bufio.NewReaderSize(bursts, readBufferSize)
	frames := frameReader{src: buffered, account: c.account, maxSize: c.options.MaxReadSize, recycles: c.options.RecycleBodies}
	for c.ctx.Err() == nil {
		source.inFrame = false
		if _, err := buffered.Peek(1); err != nil {
			return readFailure(err, errIdle)
		}
		source.inFrame, source.frameDeadlineSet = true, false

		request := &Request{conn: c}
		var err error
		if request.size, err = frames.read(&request.Command); err != nil {
			return readFailure(err, errStalledFrame)
		}
		if !c.spoke.Load() {
			c.spoke.Store(true)
		}
		request.received = source.lastRead
		if request.Response {
			c.account.endFrame()
			c.calls.deliver(&request.Command)
			c.callbacks.finish(request.Opaque, &request.Command, nil)
		} else if c.inFlight.acquire(c.ctx, request.size) {
			c.account.pace()
			c.account.endFrame()
			request.cost = request.size + requestOverhead + fieldOverhead*cap(request.Fields)
			if !c.account.charge(forRequests, request.cost) {
				return errOverBudget
			}
			session.Serve(request)
		}
	}
	return nil
}

func readFailure(err, onTimeout error) error {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return onTimeout
	case errors.Is(err, io.EOF):
		return errPeerHungUp
	default:
		return err
	}
}

// deadlineReader sits below the buffer, so frames that have already arrived pay
// for no timer, and time spent under back-pressure is not held against the peer.
type deadlineReader struct {
	socket           net.Conn
	idleTimeout      time.Duration
	inFrame          bool
	frameDeadlineSet bool // Once a frame, so that a trickle cannot extend it.
	// lastRead spares each frame of a burst a look at the clock.
	lastRead time.Time
}

func (r *deadlineReader) Read(p []byte) (int, error) {
	// Setting a deadline fails only on a closed socket, which Read describes better.
	switch {
	case !r.inFrame && r.idleTimeout < 0:
		_ = r.socket.SetReadDeadline(time.Time{})
	case !r.inFrame:
		_ = r.socket.SetReadDeadline(time.Now().Add(r.idleTimeout))
	case !r.frameDeadlineSet:
		r.frameDeadlineSet = true
		_ = r.socket.SetReadDeadline(time.Now().Add(frameTimeout))
	}
	size, err := r.socket.Read(p)
	r.lastRead = time.Now()
	return size, err
}
