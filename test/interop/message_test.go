//go:build interop

package interop

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"testing"
	"time"

	"github.com/gantrymq/gantry/remoting"
)

// deliver answers the client's held pull at offset with one message, in the
// server's place. Gantry has none to give, and only a message makes a client
// move on as it does in production.
func (p *tap) deliver(t *testing.T, topic string, offset int64) {
	t.Helper()
	await(t, "a pull is held", func() bool {
		pulls := p.pulls(topic)
		if len(pulls) == 0 {
			return false
		}
		pull := pulls[len(pulls)-1]
		if number(pull.request, "queueOffset") != offset {
			return false
		}
		reply := request(remoting.Success,
			"nextBeginOffset", offset+1, "minOffset", 0, "maxOffset", offset+1, "suggestWhichBrokerId", 0)
		reply.Response, reply.Opaque = true, pull.request.Opaque
		reply.Body = storedMessage(topic, int32(number(pull.request, "queueId")), offset)
		frame, _ := remoting.AppendFrame(nil, reply) // It is far below every limit.
		// Nothing comes back if the server has answered first.
		n, err := pull.link.client.Write(p.record(pull.link, reply, frame, true))
		return err == nil && n > 0
	})
}

// storedMessage encodes a message as a broker stores it and returns it from a pull.
func storedMessage(topic string, queue int32, offset int64) []byte {
	const magic uint32 = 0xdaa320a7
	body, properties := []byte("hello"), []byte("TAGS\x01a\x02")
	now, host := time.Now().UnixMilli(), [8]byte{127, 0, 0, 1, 0, 0, 0, 1}
	record := make([]byte, 4) // its own size
	for _, field := range []any{
		magic, crc32.ChecksumIEEE(body) & math.MaxInt32, queue, int32(0), // flag
		offset, int64(0), int32(0), // commit log offset, system flag
		now, host, now, host, // born and stored
		int32(0), int64(0), // deliveries so far, transaction offset
		int32(len(body)), body, uint8(len(topic)), []byte(topic), int16(len(properties)), properties,
	} {
		record, _ = binary.Append(record, binary.BigEndian, field) // Every field has a fixed size.
	}
	binary.BigEndian.PutUint32(record, uint32(len(record)))
	return record
}
