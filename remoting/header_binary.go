package remoting

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
)

const languageOther = 7

var errTruncatedHeader = errors.New("a length runs past the end")

// languages lists the enum names by their byte in a binary header.
func languages() [14]string {
	return [...]string{
		"JAVA", "CPP", "DOTNET", "PYTHON", "DELPHI", "ERLANG", "RUBY",
		"OTHER", "HTTP", "GO", "PHP", "OMS", "RUST", "NODE_JS",
	}
}

func languageByte(name string) byte {
	names := languages()
	if i := slices.Index(names[:], name); i >= 0 {
		return byte(i)
	}
	return languageOther
}

func languageName(b uint32) string {
	names := languages()
	if int(b) >= len(names) {
		b = languageOther
	}
	return names[b]
}

// fitsBinaryHeader reports whether c survives the header's 16-bit slots.
func fitsBinaryHeader(c *Command) bool {
	longKey := func(f Field) bool { return len(f.Key) > math.MaxInt16 }
	return c.Code == Code(int16(c.Code)) && c.Version == int32(int16(c.Version)) &&
		!slices.ContainsFunc(c.Fields, longKey)
}

func appendBinaryHeader(dst []byte, c *Command) []byte {
	order := binary.BigEndian
	dst = order.AppendUint16(dst, uint16(c.Code))
	dst = append(dst, languageByte(c.languageOrDefault()))
	dst = order.AppendUint16(dst, uint16(c.Version))
	dst = order.AppendUint32(dst, uint32(c.Opaque))
	dst = order.AppendUint32(dst, uint32(c.flags()))
	dst = append(order.AppendUint32(dst, uint32(len(c.Remark))), c.Remark...)
	dst = order.AppendUint32(dst, 0)
	fieldsStart := len(dst)
	for _, f := range c.Fields {
		dst = append(order.AppendUint16(dst, uint16(len(f.Key))), f.Key...)
		dst = append(order.AppendUint32(dst, uint32(len(f.Value))), f.Value...)
	}
	order.PutUint32(dst[fieldsStart-4:], uint32(len(dst)-fieldsStart))
	return dst
}

func decodeBinaryHeader(header string, c *Command) error {
	r := binaryReader{rest: header}
	c.Code = Code(int16(r.uint(2)))
	c.Language = languageName(r.uint(1))
	c.Version = int32(int16(r.uint(2)))
	c.Opaque = int32(r.uint(4))
	c.setFlags(int32(r.uint(4)))
	c.Remark = r.take(r.uint(4))
	entries := r.take(r.uint(4))
	if r.truncated {
		return errTruncatedHeader
	}

	r = binaryReader{rest: entries}
	fields := make(Fields, 0, usualFieldCount)
	for r.rest != "" {
		if len(fields) == maxFields {
			return errTooManyFields
		}
		key := r.take(r.uint(2))
		fields = append(fields, Field{Key: key, Value: r.take(r.uint(4))})
	}
	if r.truncated {
		return errTruncatedHeader
	}
	c.Fields = append(Fields(nil), fields...)
	return nil
}

// binaryReader yields zero values once it runs out, so callers check only at the end.
type binaryReader struct {
	rest      string
	truncated bool
}

func (r *binaryReader) take(size uint32) string {
	if uint64(size) > uint64(len(r.rest)) {
		r.rest, r.truncated = "", true
		return ""
	}
	taken := r.rest[:size]
	r.rest = r.rest[size:]
	return taken
}

func (r *binaryReader) uint(size uint32) uint32 {
	var n uint32
	for _, b := range []byte(r.take(size)) {
		n = n<<8 | uint32(b)
	}
	return n
}
