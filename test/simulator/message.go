package simulator

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"net/netip"
	"strings"
)

// Message is a stored message.
type Message struct {
	Topic string
	Queue int32
	// Offset is the one in the record. On a slave that has kept a deleted topic's queue,
	// the message may be found at another.
	Offset int64
	// PhysicalOffset is its place in the commit log.
	PhysicalOffset int64
	StoreMillis    int64
	StoreHost      string
	Body           string
	// Properties are in RocketMQ's encoding.
	Properties     string
	BornMillis     int64
	BornHost       string
	Flag, SysFlag  int32
	ReconsumeTimes int32

	// opens and closes name the deferral that the record begins or ends, if any.
	opens, closes *deferral
}

const (
	recordMagic = 0xDAA320A7
	// recordOverhead is the size of a record with IPv4 hosts, less its body, topic and properties.
	recordOverhead = 91

	afterName  = "\x01"
	afterValue = "\x02"
)

// ID returns the message id that names the store host and the place in its commit log.
func (m *Message) ID() string {
	return fmt.Sprintf("%X%016X", appendHost(nil, m.StoreHost), m.PhysicalOffset)
}

// Property returns a property's value, or "".
func (m *Message) Property(name string) string {
	for pair := range strings.SplitSeq(m.Properties, afterValue) {
		if value, found := strings.CutPrefix(pair, name+afterName); found {
			return value
		}
	}
	return ""
}

// setProperty removes the property if value is "".
func (m *Message) setProperty(name, value string) {
	var pairs []string
	for pair := range strings.SplitSeq(m.Properties, afterValue) {
		if pair != "" && !strings.HasPrefix(pair, name+afterName) {
			pairs = append(pairs, pair)
		}
	}
	if value != "" {
		pairs = append(pairs, name+afterName+value)
	}
	m.Properties = strings.Join(pairs, afterValue)
}

func (m *Message) size() int64 {
	return int64(recordOverhead + len(m.Body) + len(m.Topic) + len(m.Properties))
}

// appendRecord writes the message as the commit log holds it, and as a pull returns it.
func (m *Message) appendRecord(data []byte) []byte {
	order := binary.BigEndian
	data = order.AppendUint32(data, uint32(m.size()))
	data = order.AppendUint32(data, recordMagic)
	data = order.AppendUint32(data, crc32.ChecksumIEEE([]byte(m.Body))&math.MaxInt32)
	data = order.AppendUint32(data, uint32(m.Queue))
	data = order.AppendUint32(data, uint32(m.Flag))
	data = order.AppendUint64(data, uint64(m.Offset))
	data = order.AppendUint64(data, uint64(m.PhysicalOffset))
	data = order.AppendUint32(data, uint32(m.SysFlag))
	data = appendHost(order.AppendUint64(data, uint64(m.BornMillis)), m.BornHost)
	data = appendHost(order.AppendUint64(data, uint64(m.StoreMillis)), m.StoreHost)
	data = order.AppendUint32(data, uint32(m.ReconsumeTimes))
	data = order.AppendUint64(data, 0) // The offset of a prepared transaction.
	data = append(order.AppendUint32(data, uint32(len(m.Body))), m.Body...)
	data = append(append(data, byte(len(m.Topic))), m.Topic...)
	return append(order.AppendUint16(data, uint16(len(m.Properties))), m.Properties...)
}

func encodeRecords(messages []*Message) (data []byte) {
	for _, m := range messages {
		data = m.appendRecord(data)
	}
	return data
}

func appendHost(data []byte, address string) []byte {
	host := netip.MustParseAddrPort(address) // Every address is that of a loopback socket.
	return binary.BigEndian.AppendUint32(append(data, host.Addr().AsSlice()...), uint32(host.Port()))
}

// splitBatch reads the body of a batch into copies of the message that carried it. It returns
// nil if the body is malformed.
func splitBatch(batch Message) (messages []Message) {
	const flagAt, bodySizeAt, bodyAt = 12, 16, 20
	order := binary.BigEndian
	for data := []byte(batch.Body); len(data) > 0; {
		if len(data) < bodyAt {
			return nil
		}
		size, bodyEnd := int(order.Uint32(data)), bodyAt+int(order.Uint32(data[bodySizeAt:]))
		if size > len(data) || bodyEnd+2 > size {
			return nil
		}
		m := batch
		m.Flag, m.Body, m.Properties = int32(order.Uint32(data[flagAt:])), string(data[bodyAt:bodyEnd]), string(data[bodyEnd+2:size])
		messages, data = append(messages, m), data[size:]
	}
	return messages
}
