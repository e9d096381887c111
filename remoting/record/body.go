package record

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Compression is how a producer packed a body.
type Compression string

// The methods.
const (
	Plain     Compression = ""
	Zlib      Compression = "zlib"
	LZ4       Compression = "lz4"
	Zstandard Compression = "zstd"
)

// Compression reads the system flags.
func (h Head) Compression() Compression {
	const compressed = 1
	switch method := h.SysFlag >> 8 & 7; {
	case h.SysFlag&compressed == 0:
		return Plain
	case method == 0, method == 3:
		return Zlib
	case method == 1:
		return LZ4
	case method == 2:
		return Zstandard
	default:
		return Compression(fmt.Sprint("method ", method))
	}
}

// Unpacked returns the body as a consumer gets it, unless it expands to over so many bytes.
func (r Record) Unpacked(most int) ([]byte, error) {
	var in io.Reader = bytes.NewReader(r.Body)
	var err error
	switch r.Compression() {
	case Plain:
		return r.Body, nil
	case Zlib:
		in, err = zlib.NewReader(in)
	case LZ4:
		in = lz4.NewReader(in)
	case Zstandard:
		in, err = zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(uint64(max(most, zstd.MinWindowSize))))
	default:
		return nil, fmt.Errorf("it is compressed by %s, which is unknown", r.Compression())
	}
	var body []byte
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(in, int64(most)+1))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("it is not valid %s: %w", r.Compression(), err)
	case len(body) > most:
		return nil, fmt.Errorf("it expands to over %d bytes", most)
	default:
		return body, nil
	}
}
