// Package textfile reads text as editors, shells and spreadsheets save it, and
// keeps track of places in it, so that every complaint names a line.
package textfile

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// File is a named text in UTF-8 whose lines end in "\n".
type File struct {
	Name string
	Text string
}

// Decode reads UTF-8, or UTF-16 that starts with a byte order mark, with any
// line ending. It refuses a file that is blank or is anything else.
func Decode(name string, data []byte) (*File, error) {
	if kind := archiveKind(data); kind != "" {
		return nil, fmt.Errorf("%s: this is %s", name, kind)
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	text = strings.TrimLeft(text, "\ufeff") // A tool that adds a mark may add a second.
	text = strings.TrimSuffix(text, "\x1a") // The end-of-file mark of Windows' copy.
	// Two carriage returns come from converting a file that was converted already.
	for _, ending := range []string{"\r\r\n", "\r\n", "\r"} {
		text = strings.ReplaceAll(text, ending, "\n")
	}
	f := &File{Name: name, Text: text}
	if err := f.checkText(data); err != nil {
		return nil, err
	}
	return f, nil
}

// checkText refuses what data has not decoded to cleanly, even in a title or a
// comment: a garbled column name can pass for another.
func (f *File) checkText(data []byte) error {
	if zero := strings.IndexByte(f.Text, 0); zero >= 0 {
		return f.errorf(zero, "found a zero byte: the file is not UTF-8 text, or a crash damaged it; save it as UTF-8")
	}
	if strings.TrimSpace(f.Text) == "" {
		return fmt.Errorf("%s: the file is empty", f.Name)
	}
	if utf8.Valid(data) {
		return nil // Any U+FFFD is the file's own, and an export may hold one.
	}
	switch bad := strings.IndexRune(f.Text, utf8.RuneError); {
	case bad < 0:
		return nil
	case f.Text[bad:] == "\ufffd" || !utf8.FullRuneInString(f.Text[bad:]):
		return f.errorf(bad, "the file is cut off in the middle of a character, or is not UTF-8 text; if it is whole, save it as UTF-8")
	default:
		return f.errorf(bad, "the file is not UTF-8 text; save it as UTF-8")
	}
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
