package textfile

import (
	"iter"
	"strings"

	"github.com/gantrymq/gantry/remoting"
)

// Value is a well-formed JSON value that knows its place in a file. Unlike a
// decoded map it shows repeated keys, and walking it takes no memory.
type Value struct {
	file       *File
	start, end int
}

// LooksLikeJSON reports whether the text opens an object or an array.
func (f *File) LooksLikeJSON() bool {
	next := (&scanner{file: f}).peek()
	return next == '{' || next == '['
}

// JSON checks that the file is one object or array, as loosely as fastjson does:
// keys may be bare, strings single-quoted, and comments and spare commas are skipped.
func (f *File) JSON() (Value, error) {
	s := scanner{file: f}
	root := s.document()
	if s.peek() != 0 {
		s.failf("more text follows the end of the JSON")
	}
	return root, s.err
}

// JSONSequence is like JSON for a file that holds any number of values, as jq prints them.
func (f *File) JSONSequence() ([]Value, error) {
	s := scanner{file: f}
	var roots []Value
	for s.peek() != 0 {
		roots = append(roots, s.document())
	}
	return roots, s.err
}

func (s *scanner) document() Value {
	if next := s.peek(); next != '{' && next != '[' {
		s.expected("the '{' that opens JSON")
	}
	return s.value(1, false)
}

// Source returns v as it is written.
func (v Value) Source() string { return v.file.Text[v.start:v.end] }

// IsObject reports whether v is an object.
func (v Value) IsObject() bool { return v.Source()[0] == '{' }

// IsArray reports whether v is an array.
func (v Value) IsArray() bool { return v.Source()[0] == '[' }

// IsNull reports whether v is null.
func (v Value) IsNull() bool { return v.Source() == "null" }

// Text returns a string's content, or the source of any other value, with 42.0
// as 42. It may share memory with the whole file.
func (v Value) Text() string {
	source := v.Source()
	if !isQuote(source[0]) {
		return withoutPoint(source)
	}
	if !strings.Contains(source, `\`) {
		return source[1 : len(source)-1]
	}
	var text string
	_ = remoting.UnmarshalBody([]byte(source), &text) // The scanner has checked the escapes.
	return text
}

// withoutPoint undoes what tools that hold every number as a float make of 42: 42.0.
func withoutPoint(word string) string {
	if whole, ok := strings.CutSuffix(word, ".0"); ok && whole != "" && strings.Trim(whole, "-0123456789") == "" {
		return whole
	}
	return word
}

// Members yields an object's keys and values in the file's order, and nothing
// for any other value.
func (v Value) Members() iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		if v.IsObject() {
			(&scanner{file: v.file, pos: v.start}).container(1, yield)
		}
	}
}

// Elements yields an array's values, and nothing for any other value.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.IsArray() {
			(&scanner{file: v.file, pos: v.start}).container(1, func(_, value Value) bool { return yield(value) })
		}
	}
}

// Compact returns v's source without white space, comments and spare commas, and
// with 42.0 as 42.
func (v Value) Compact() []byte { return v.appendCompact(nil) }

func (v Value) appendCompact(dst []byte) []byte {
	source := v.Source()
	if !v.IsObject() && !v.IsArray() {
		return append(dst, withoutPoint(source)...)
	}
	dst = append(dst, source[0])
	opened := len(dst)
	(&scanner{file: v.file, pos: v.start}).container(1, func(key, value Value) bool {
		if len(dst) > opened {
			dst = append(dst, ',')
		}
		if v.IsObject() {
			dst = append(key.appendCompact(dst), ':')
		}
		dst = value.appendCompact(dst)
		return true
	})
	return append(dst, source[len(source)-1])
}

// Place names where v starts. It counts lines, so it is for messages only.
func (v Value) Place() string { return v.file.Place(v.start) }

// Errorf returns an error about v.
func (v Value) Errorf(format string, args ...any) error {
	return v.file.Errorf(v.start, format, args...)
}
