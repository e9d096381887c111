package remoting

import (
	"math/bits"
	"sync"
)

// Bodies from 2^smallestRecycled to 2^largestRecycled bytes are worth using again.
const smallestRecycled, largestRecycled = 12, 20

// spareBodies holds, for each power of two, buffers of that capacity.
var spareBodies [largestRecycled + 1]sync.Pool

// recycledBody returns one with any contents, or nil if the size is not worth it.
func recycledBody(size int) []byte {
	class := bits.Len(uint(size - 1))
	if class < smallestRecycled || class > largestRecycled {
		return nil
	}
	if spare, ok := spareBodies[class].Get().(*[]byte); ok {
		return (*spare)[:size]
	}
	return make([]byte, size, 1<<class)
}

// Recycle gives up the body of a reply from a connection with Options.RecycleBodies. Nothing may refer to it any more.
func (c *Command) Recycle() {
	body := c.Body
	c.Body = nil
	if class := bits.Len(uint(cap(body) - 1)); smallestRecycled <= class && class <= largestRecycled && cap(body) == 1<<class {
		spareBodies[class].Put(&body)
	}
}
