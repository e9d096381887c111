package remoting

import (
	"io"
	"sync"
)

const (
	burstSize = 32 << 10
	// maxBursts bounds the buffers that the connections of one Budget have borrowed.
	maxBursts = 256
)

var burstBuffers = sync.Pool{New: func() any { return new([burstSize]byte) }}

// burstReader borrows a large buffer for as long as reads come back full. A busy
// connection then needs few system calls, and an idle one little memory.
type burstReader struct {
	src     io.Reader
	account *account
	full    bool // whether the last read left no room
	buffer  *[burstSize]byte
	unread  []byte
	err     error // came with unread
}

func (r *burstReader) Read(p []byte) (size int, err error) {
	if len(p) == 0 {
		return 0, nil
	}
	if r.buffer == nil {
		if !r.full || len(p) >= burstSize || !r.account.borrowBurst() {
			size, err = r.src.Read(p)
			r.full = size == len(p)
			return size, err
		}
		r.buffer = burstBuffers.Get().(*[burstSize]byte)
		size, r.err = r.src.Read(r.buffer[:])
		r.unread, r.full = r.buffer[:size], size == burstSize
	}
	size = copy(p, r.unread)
	if r.unread = r.unread[size:]; len(r.unread) == 0 {
		r.release()
		return size, r.err
	}
	return size, nil
}

func (r *burstReader) release() {
	if r.buffer != nil {
		burstBuffers.Put(r.buffer)
		r.account.returnBurst()
		r.buffer, r.unread = nil, nil
	}
}

func (a *account) borrowBurst() bool {
	if a == nil || a.budget.bursts.Add(1) <= maxBursts {
		return true
	}
	a.returnBurst()
	return false
}

func (a *account) returnBurst() {
	if a != nil {
		a.budget.bursts.Add(-1)
	}
}
