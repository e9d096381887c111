// Package record reads messages as a broker stores them, and as a pull returns them.
package record

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Head is the part of a record that has a fixed size.
type Head struct {
	Queue, Flag             int32
	Offset, CommitLogOffset int64
	SysFlag                 uint32
	BornMillis, StoreMillis int64
	BornHost, StoreHost     netip.AddrPort
}

// Record is one stored message. Its Body is as stored, and shares the memory that it was read from.
type Record struct {
	Head
	ReconsumeTimes int32
	Topic          string
	Body           []byte
	properties     string
}

const (
	// longTopicMagic marks a record whose topic's length takes two bytes.
	longTopicMagic = 0xDAA320AB
	bornHostIPv6   = 1 << 4
	storeHostIPv6  = 1 << 5
	// smallest is the size of a Head with IPv4 hosts.
	smallest = 72
)

// ErrDamaged is for bytes that are not whole records.
var ErrDamaged = errors.New("a message record is cut short")

// cursor yields zeros once it has run out.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) take(size uint64) (taken []byte) {
	if c.short = c.short || size > uint64(len(c.rest)); !c.short {
		taken, c.rest = c.rest[:size], c.rest[size:]
	}
	return taken
}

func (c *cursor) number(size uint64) (n uint64) {
	for _, b := range c.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (c *cursor) host(ipv6 bool) netip.AddrPort {
	size := uint64(4)
	if ipv6 {
		size = 16
	}
	ip, _ := netip.AddrFromSlice(c.take(size))
	return netip.AddrPortFrom(ip.Unmap(), uint16(c.number(4)))
}

func (c *cursor) head() (h Head, magic uint64) {
	c.take(4) // size
	magic = c.number(4)
	c.take(4) // checksum
	h.Queue, h.Flag = int32(c.number(4)), int32(c.number(4))
	h.Offset, h.CommitLogOffset, h.SysFlag = int64(c.number(8)), int64(c.number(8)), uint32(c.number(4))
	h.BornMillis, h.BornHost = int64(c.number(8)), c.host(h.SysFlag&bornHostIPv6 != 0)
	h.StoreMillis, h.StoreHost = int64(c.number(8)), c.host(h.SysFlag&storeHostIPv6 != 0)
	return h, magic
}

// First returns the head of the first of some records.
func First(records []byte) (_ Head, whole bool) {
	c := cursor{rest: records}
	h, _ := c.head()
	return h, !c.short
}

// Last returns the head of the last.
func Last(records []byte) (_ Head, whole bool) {
	for size := sizeOf(records); size < len(records); size = sizeOf(records) {
		records = records[size:]
	}
	return First(records)
}

// sizeOf takes all that is left for one record if its size makes no sense.
func sizeOf(records []byte) int {
	if len(records) < smallest || binary.BigEndian.Uint32(records) < smallest {
		return len(records)
	}
	return int(min(uint64(binary.BigEndian.Uint32(records)), uint64(len(records))))
}

// ReadAll decodes the body of a pull's reply.
func ReadAll(records []byte) (all []Record, _ error) {
	for len(records) > 0 {
		size := sizeOf(records)
		c := cursor{rest: records[:size]}
		head, magic := c.head()
		r := Record{Head: head, ReconsumeTimes: int32(c.number(4))}
		c.take(8) // the offset of a prepared transaction
		r.Body = c.take(c.number(4))
		topicSizeBytes := uint64(1)
		if magic == longTopicMagic {
			topicSizeBytes = 2
		}
		r.Topic = string(c.take(c.number(topicSizeBytes)))
		if r.properties = string(c.take(c.number(2))); c.short {
			return nil, ErrDamaged
		}
		all, records = append(all, r), records[size:]
	}
	return all, nil
}

// Properties yields the names and values in their stored order.
func (r Record) Properties() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for pair := range strings.SplitSeq(r.properties, "\x02") {
			if name, value, paired := strings.Cut(pair, "\x01"); paired && !yield(name, value) {
				return
			}
		}
	}
}

// Property returns one's value, or "".
func (r Record) Property(wanted string) string {
	for name, value := range r.Properties() {
		if name == wanted {
			return value
		}
	}
	return ""
}

// Tags returns the tag by which consumers filter.
func (r Record) Tags() string { return r.Property("TAGS") }

// Keys returns those by which the producer indexed the message.
func (r Record) Keys() []string {
	return slices.DeleteFunc(strings.Split(r.Property("KEYS"), " "), func(key string) bool { return key == "" })
}

// ID returns the one that the producer logged, which a retry keeps.
func (r Record) ID() string { return cmp.Or(r.Property("UNIQ_KEY"), r.OriginID()) }

// OffsetID names the broker and the place in its commit log.
func (h Head) OffsetID() string {
	return fmt.Sprintf("%X%08X%016X", h.StoreHost.Addr().AsSlice(), h.StoreHost.Port(), h.CommitLogOffset)
}

// OriginID is the OffsetID of the message of which this is a retry or a dead letter, or else its own.
func (r Record) OriginID() string { return cmp.Or(r.Property("ORIGIN_MESSAGE_ID"), r.OffsetID()) }

// OriginPosition returns the place in a commit log that OriginID names, if it is of another message.
func (r Record) OriginPosition() (_ int64, named bool) {
	id := r.Property("ORIGIN_MESSAGE_ID")
	position, err := strconv.ParseInt(id[max(0, len(id)-16):], 16, 64)
	return position, err == nil
}

// OriginTopic is the topic to which the producer sent it.
func (r Record) OriginTopic() string { return cmp.Or(r.Property("RETRY_TOPIC"), r.Topic) }
