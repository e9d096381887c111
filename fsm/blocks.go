package fsm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
)

// A block is a 4-byte length, that many bytes, and the CRC-32C of those and of
// all earlier blocks' lengths and bytes. So a reader trusts nothing unchecked,
// and notices a block that is missing or out of place.

func extendChecksum(sum uint32, data []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), data)
}

// blockWriter keeps its first error, so callers check it once.
type blockWriter struct {
	out io.Writer
	sum uint32
	err error
}

func (w *blockWriter) write(data []byte) { w.writeJoined(data, nil) }

// writeJoined writes one block of data and then more, which it walks twice.
func (w *blockWriter) writeJoined(data []byte, more iter.Seq[[]byte]) {
	w.put(binary.BigEndian.AppendUint32(nil, uint32(len(data)+sizeOf(more))))
	w.put(data)
	if more != nil {
		more(w.put)
	}
	sum := w.sum // A checksum covers no checksum.
	w.put(binary.BigEndian.AppendUint32(nil, sum))
	w.sum = sum
}

func (w *blockWriter) put(data []byte) (ok bool) {
	if w.err == nil && len(data) > 0 {
		w.sum = extendChecksum(w.sum, data)
		_, w.err = w.out.Write(data)
	}
	return w.err == nil
}

func sizeOf(parts iter.Seq[[]byte]) (size int) {
	if parts != nil {
		for part := range parts {
			size += len(part)
		}
	}
	return size
}

type blockReader struct {
	in     io.Reader
	sum    uint32
	buffer bytes.Buffer
}

// read returns the next block, which is valid until the next call.
func (r *blockReader) read() ([]byte, error) {
	r.buffer.Reset()
	if err := r.fill(4); err != nil {
		return nil, err
	}
	// The buffer grows as bytes arrive, so a garbled length allocates nothing.
	length := int64(binary.BigEndian.Uint32(r.buffer.Bytes()))
	if err := r.fill(length + 4); err != nil {
		return nil, err
	}
	block := r.buffer.Bytes()
	r.sum = extendChecksum(r.sum, block[:4+length])
	if r.sum != binary.BigEndian.Uint32(block[4+length:]) {
		return nil, fmt.Errorf("%w: a checksum does not match", ErrCorrupt)
	}
	return block[4 : 4+length], nil
}

func (r *blockReader) fill(size int64) error {
	_, err := io.CopyN(&r.buffer, r.in, size)
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: it is cut short", ErrCorrupt)
	}
	return err
}
