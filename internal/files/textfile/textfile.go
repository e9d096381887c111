// Package textfile reads text as editors, shells and spreadsheets save it, and
// keeps track of places in it, so that every complaint names a line.
package textfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// File is a named text in UTF-8 whose lines end in "\n". Bytes of a legacy code
// page are kept, since a title or a comment may hold them harmlessly.
type File struct {
	Name string
	Text string
}

// Decode reads UTF-8, UTF-16 or UTF-32, with or without a byte order mark and
// with any line ending. It refuses a file that is blank or is not text.
func Decode(name string, data []byte) (*File, error) {
	if kind := archiveKind(data); kind != "" {
		return nil, fmt.Errorf("%s: this is %s", name, kind)
	}
	text, whole := encodingOf(data).decode(data)
	text = strings.TrimLeft(text, "\ufeff")
	text = strings.TrimSuffix(text, "\x1a") // The end-of-file mark of Windows' copy.
	// Two carriage returns come from converting a file that was converted already.
	for _, ending := range []string{"\r\r\n", "\r\n", "\r"} {
		text = strings.ReplaceAll(text, ending, "\n")
	}
	f := &File{Name: name, Text: text}
	switch zero := strings.IndexByte(text, 0); {
	case zero >= 0:
		return nil, f.errorf(zero, "found a zero byte: the file is not text, or a crash damaged it")
	case !whole:
		return nil, f.errorf(len(text), "the file is cut off in the middle of a character")
	case strings.TrimSpace(text) == "":
		return nil, fmt.Errorf("%s: the file is empty", name)
	}
	return f, nil
}

// place names a byte of the text by file, line and column.
func (f *File) place(offset int) string {
	before := f.Text[:offset]
	line := 1 + strings.Count(before, "\n")
	column := 1 + utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	return fmt.Sprintf("%s: line %d, column %d", f.Name, line, column)
}

// errorf returns an error about a byte of the text.
func (f *File) errorf(offset int, format string, args ...any) error {
	return fmt.Errorf("%s: %w", f.place(offset), fmt.Errorf(format, args...))
}

func archiveKind(data []byte) string {
	switch {
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		return "a gzip archive; unpack it first"
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return "a zip archive or an Excel workbook; unpack it, or save the sheet as CSV"
	case bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0")):
		return "an Excel workbook; save the sheet as CSV"
	}
	return ""
}

type encoding struct {
	unitBytes int
	order     binary.ByteOrder
}

// encodingOf goes by the byte order mark, or else by where the zero bytes of
// mostly ASCII text fall.
func encodingOf(data []byte) encoding {
	const sampleBytes = 1024
	sample := data[:min(len(data), sampleBytes)]
	for _, e := range []encoding{{4, binary.LittleEndian}, {4, binary.BigEndian}, {2, binary.LittleEndian}, {2, binary.BigEndian}} {
		units, ascii := len(sample)/e.unitBytes, 0
		for i := range units {
			unit := e.unit(sample[i*e.unitBytes:])
			if i == 0 && unit == '\ufeff' {
				return e
			}
			if 0 < unit && unit < utf8.RuneSelf {
				ascii++
			}
		}
		if 2*ascii > units {
			return e
		}
	}
	return encoding{unitBytes: 1}
}

func (e encoding) unit(data []byte) rune {
	if e.unitBytes == 2 {
		return rune(e.order.Uint16(data))
	}
	return rune(e.order.Uint32(data))
}

// decode also reports whether data ends where a unit does.
func (e encoding) decode(data []byte) (text string, whole bool) {
	if e.unitBytes == 1 {
		return string(data), true
	}
	var out strings.Builder
	out.Grow(len(data) / e.unitBytes)
	for len(data) >= e.unitBytes {
		r := e.unit(data)
		data = data[e.unitBytes:]
		if utf16.IsSurrogate(r) && len(data) >= e.unitBytes {
			if pair := utf16.DecodeRune(r, e.unit(data)); pair != utf8.RuneError {
				r, data = pair, data[e.unitBytes:]
			}
		}
		out.WriteRune(r)
	}
	return out.String(), len(data) == 0
}
