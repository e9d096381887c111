package fsm

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

var (
	// ErrNewerFormat means that a later version of Gantry wrote the data.
	ErrNewerFormat = errors.New("written in a newer format than this version of Gantry reads")
	// ErrCorrupt means that the data is cut short or garbled.
	ErrCorrupt = errors.New("corrupt")
)

// decodeStrictly refuses unknown fields: ignoring one would make this replica
// apply something other than the version that wrote it.
func decodeStrictly[T any](data []byte) (T, error) {
	var value T
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&value); {
	case err == nil:
		return value, nil
	case strings.HasPrefix(err.Error(), "json: unknown field"): // encoding/json has no type for this
		return value, fmt.Errorf("%w: %w", err, ErrNewerFormat)
	default:
		return value, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
}

func appendJSON[T any](dst []byte, value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // Stored types hold only what JSON can represent.
	}
	return appendBytes(dst, data)
}

func appendBytes[T string | []byte](dst []byte, data T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(data))), data...)
}

// cursor reads varints and length-prefixed bytes. After the first overrun it
// returns zeros, so callers check err once.
type cursor struct {
	rest []byte
	err  error
}

func (c *cursor) more() bool { return c.err == nil && len(c.rest) > 0 }

func (c *cursor) fail() {
	c.rest, c.err = nil, fmt.Errorf("%w: a value runs past the end", ErrCorrupt)
}

func (c *cursor) uint() uint64 {
	value, size := binary.Uvarint(c.rest)
	if size <= 0 {
		c.fail()
		return 0
	}
	c.rest = c.rest[size:]
	return value
}

// count reads a number of items that take at least a byte each.
func (c *cursor) count() int {
	n := c.uint()
	if n > uint64(len(c.rest)) {
		c.fail()
		return 0
	}
	return int(n)
}

func (c *cursor) bytes() []byte {
	n := c.count()
	data := c.rest[:n:n]
	c.rest = c.rest[n:]
	return data
}

func (c *cursor) string() string { return string(c.bytes()) }

// stringLike reads a string, sharing memory with like if they are equal.
func (c *cursor) stringLike(like string) string {
	if data := c.bytes(); string(data) != like {
		return string(data)
	}
	return like
}

// appendOffset stores NoOffset as 0 and any other offset one higher.
func appendOffset(dst []byte, offset int64) []byte {
	return binary.AppendUvarint(dst, uint64(offset)+1)
}

func (c *cursor) offset() int64 { return int64(c.uint() - 1) }
