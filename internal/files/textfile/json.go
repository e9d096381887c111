package textfile

import (
	"errors"
	"iter"
	"strings"

	"github.com/gantrymq/gantry/remoting/fastjson"
)

// Value is a well-formed JSON value that knows its place in a file. Unlike a
// decoded map it shows repeated keys, and walking it takes no memory.
type Value struct {
	file       *File
	start, end int
}

// LooksLikeJSON reports whether the text opens an object or an array.
func (f *File) LooksLikeJSON() bool {
	next := f.scan().Peek()
	return next == '{' || next == '['
}

// JSON checks that the file is one object or array, as loosely as fastjson does:
// keys may be bare, strings single-quoted, and comments and spare commas are skipped.
func (f *File) JSON() (Value, error) {
	s := f.scan()
	root := f.document(s)
	s.ExpectEnd()
	return root, f.locate(s.Err())
}

// JSONSequence is like JSON for a file that holds any number of values, as jq prints them.
func (f *File) JSONSequence() ([]Value, error) {
	s := f.scan()
	var roots []Value
	for s.Peek() != 0 {
		roots = append(roots, f.document(s))
	}
	return roots, f.locate(s.Err())
}

func (f *File) scan() *fastjson.Scanner { return fastjson.NewScanner(f.Text, fastjson.File) }

func (f *File) document(s *fastjson.Scanner) Value {
	if next := s.Peek(); next != '{' && next != '[' {
		s.Expected("the '{' that opens JSON")
	}
	span := s.Skip()
	return Value{file: f, start: span.Start, end: span.End}
}

// locate gives a scanner's error a line and column in place of its offset.
func (f *File) locate(err error) error {
	if syntax, ok := errors.AsType[*fastjson.SyntaxError](err); ok {
		return f.errorf(syntax.Offset, "%w", syntax.Err)
	}
	return err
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
	return fastjson.Unquote(withoutPoint(v.Source()))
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
			v.walk(yield)
		}
	}
}

// Elements yields an array's values, and nothing for any other value.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.IsArray() {
			v.walk(func(_, value Value) bool { return yield(value) })
		}
	}
}

// walk yields an object's members, or an array's elements with no key.
func (v Value) walk(yield func(key, value Value) bool) {
	fastjson.NewScanner(v.Source(), fastjson.File).Members(func(key, value fastjson.Span) bool {
		return yield(v.part(key), v.part(value))
	})
}

func (v Value) part(span fastjson.Span) Value {
	return Value{file: v.file, start: v.start + span.Start, end: v.start + span.End}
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
	v.walk(func(key, value Value) bool {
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
func (v Value) Place() string { return v.file.place(v.start) }

// Errorf returns an error about v.
func (v Value) Errorf(format string, args ...any) error {
	return v.file.errorf(v.start, format, args...)
}
