package remoting

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// Limits on a frame, in both directions.
const (
	// MaxFrameSize bounds a frame in bytes, length prefix included. It is the Java client's limit.
	MaxFrameSize = 16 << 20
	// MaxHeaderSize bounds a frame's encoded header in bytes.
	MaxHeaderSize = 1 << 20
	// maxFields bounds the entries of a header's extFields.
	maxFields = 256
)

const (
	lengthSize = 4              // The frame's length, which does not count itself.
	prefixSize = lengthSize + 4 // Then the encoding and the header's length.

	scratchSize     = 512     // Holds the header of an ordinary request.
	firstChunkSize  = 4 << 10 // The most that an announced length alone can allocate.
	chunkGrowthRate = 4
	maxEarnedChunk  = 1 << 20
)

// ErrFrameTooLarge reports a frame past MaxFrameSize or MaxHeaderSize, or with too many fields.
var ErrFrameTooLarge = errors.New("frame too large")

var (
	errMalformedFrame = errors.New("malformed frame")
	errTooManyFields  = fmt.Errorf("%w: more than %d fields", ErrFrameTooLarge, maxFields)
)

// AppendFrame appends the frame for c to dst; on error it appends nothing.
// A command whose numbers do not fit a binary header is written with a JSON
// one, which is safe because every peer decodes by the frame's own mark.
func AppendFrame(dst []byte, c *Command) ([]byte, error) {
	if len(c.Fields) > maxFields {
		return dst, errTooManyFields
	}
	if c.Encoding > Binary {
		return dst, fmt.Errorf("unknown header encoding %d", c.Encoding)
	}
	start := len(dst)
	out := append(dst, make([]byte, prefixSize)...) //nolint:gocritic // dst is the result on error.
	encoding := JSON
	if c.Encoding == Binary && fitsBinaryHeader(c) {
		encoding = Binary
		out = appendBinaryHeader(out, c)
	} else {
		out = appendJSONHeader(out, c)
	}
	headerSize := len(out) - start - prefixSize
	frameSize := prefixSize + headerSize + len(c.Body)
	if err := errors.Join(checkFrameSize(int64(frameSize), MaxFrameSize), checkHeaderSize(headerSize)); err != nil {
		return dst, err
	}
	binary.BigEndian.PutUint32(out[start:], uint32(frameSize-lengthSize))
	binary.BigEndian.PutUint32(out[start+lengthSize:], uint32(encoding)<<24|uint32(headerSize))
	return append(out, c.Body...), nil
}

func checkFrameSize(size int64, limit int) error {
	if size > int64(limit) {
		return fmt.Errorf("%w: %d bytes, the limit is %d", ErrFrameTooLarge, size, limit)
	}
	return nil
}

func checkHeaderSize(size int) error {
	if size > MaxHeaderSize {
		return fmt.Errorf("%w: header of %d bytes, the limit is %d", ErrFrameTooLarge, size, MaxHeaderSize)
	}
	return nil
}

// ReadFrame reads one frame and nothing beyond it. It returns io.EOF if r ends
// between frames and io.ErrUnexpectedEOF if it ends inside one.
func ReadFrame(r io.Reader) (*Command, error) {
	frames := frameReader{src: r}
	c := new(Command)
	if _, err := frames.read(c); err != nil {
		return nil, err
	}
	return c, nil
}

// frameReader reuses one small buffer for the headers of a stream.
type frameReader struct {
	src     io.Reader
	scratch [scratchSize]byte
	account *account
	maxSize int // Counts if it is over MaxFrameSize.
	size    int // Of the frame being read.
	// earned is the first chunk for a peer that has sent large frames whole, which saves regrowing.
	earned   int
	recycles bool
}

// read decodes the next frame into the zero Command c and returns the frame's size.
func (f *frameReader) read(c *Command) (int, error) {
	word := f.scratch[:4]
	if _, err := io.ReadFull(f.src, word); err != nil {
		return 0, err
	}
	size := lengthSize + int64(binary.BigEndian.Uint32(word))
	if err := checkFrameSize(size, max(MaxFrameSize, f.maxSize)); err != nil {
		return 0, err
	}
	if size < prefixSize {
		return 0, fmt.Errorf("%w: %d bytes cannot hold a header", errMalformedFrame, size)
	}
	if err := f.fill(word); err != nil {
		return 0, err
	}
	f.size = int(size)
	c.Encoding = Encoding(word[0])
	headerSize := int(binary.BigEndian.Uint32(word) & 0xffffff)
	bodySize := int(size) - prefixSize - headerSize
	if bodySize < 0 {
		return 0, fmt.Errorf("%w: header of %d bytes in a frame of %d", errMalformedFrame, headerSize, size)
	}
	if err := f.readHeader(c, headerSize); err != nil {
		return 0, err
	}
	if f.recycles && c.Response {
		if c.Body = recycledBody(bodySize); c.Body != nil {
			return int(size), f.fill(c.Body)
		}
	}
	var err error
	c.Body, err = f.readGrowing(bodySize)
	return int(size), err
}

func (f *frameReader) readHeader(c *Command, size int) error {
	if c.Encoding > Binary {
		return fmt.Errorf("%w: unknown header encoding %d", errMalformedFrame, c.Encoding)
	}
	err := checkHeaderSize(size)
	if err != nil {
		return err
	}
	var header []byte
	if size <= len(f.scratch) {
		header = f.scratch[:size]
		err = f.fill(header)
	} else {
		header, err = f.readGrowing(size)
	}
	if err != nil {
		return err
	}
	if c.Encoding == Binary {
		err = decodeBinaryHeader(string(header), c)
	} else {
		err = decodeJSONHeader(string(header), c)
	}
	if err != nil {
		return fmt.Errorf("%w: header: %w", errMalformedFrame, err)
	}
	return nil
}

// readGrowing reads size bytes into a buffer that grows only as they arrive,
// so a peer cannot reserve memory by announcing a length.
func (f *frameReader) readGrowing(size int) ([]byte, error) {
	var buf []byte
	for len(buf) < size {
		next := min(size, max(firstChunkSize, f.earned, chunkGrowthRate*len(buf)))
		if next > firstChunkSize && !f.account.growFrame(next-len(buf), f.size) {
			return nil, errOverBudget
		}
		grown := make([]byte, next)
		if err := f.fill(grown[copy(grown, buf):]); err != nil {
			return nil, err
		}
		buf = grown
	}
	f.earned = max(f.earned, min(chunkGrowthRate*size, maxEarnedChunk))
	return buf, nil
}

// fill reads part of a frame that has begun, where no end of input is clean.
func (f *frameReader) fill(buf []byte) error {
	_, err := io.ReadFull(f.src, buf)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
