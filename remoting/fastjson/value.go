package fastjson

import (
	"fmt"
	"strings"
)

// maxDepth bounds the nesting of objects and arrays, with references expanded.
const maxDepth = 64

var errTooDeep = fmt.Errorf("nested deeper than %d levels", maxDepth)

// Span locates a key or a value in a Scanner's text, in bytes.
type Span struct{ Start, End int }

// Skip checks the next value and steps over it.
func (s *Scanner) Skip() Span { return s.skip(1, false) }

// SkipNull steps over a null, if one is next.
func (s *Scanner) SkipNull() (found bool) {
	if s.at(`"`) || s.Peek() != 'n' || !s.at("null") {
		return false
	}
	s.pos += len("null")
	return true
}

// Text reads any value as text: a string's content, or else its source.
func (s *Scanner) Text() string {
	if s.at(`"`) || isQuote(s.Peek()) {
		return s.string()
	}
	value := s.Skip()
	return s.src[value.Start:value.End]
}

// Members yields the members of the object that is next, or the elements of the
// array with no key.
func (s *Scanner) Members(yield func(key, value Span) bool) { s.container(1, yield) }

func (s *Scanner) skip(depth int, isKey bool) Span {
	next := s.Peek()
	start := s.pos
	switch {
	case isKey && s.dialect == Header:
		s.Quoted()
	case isOpener(next):
		s.container(depth, func(Span, Span) bool { return true })
	default:
		s.scalar(next, isKey)
	}
	return Span{Start: start, End: s.pos}
}

func (s *Scanner) container(depth int, yield func(key, value Span) bool) {
	closer := s.open(depth)
	for first := true; s.More(closer, first); first = false {
		var key Span
		if closer == '}' {
			key = s.skip(depth+1, true)
			s.Expect(':')
		}
		if value := s.skip(depth+1, false); s.err != nil || !yield(key, value) {
			return
		}
	}
}

// open steps into the object or array that is next.
func (s *Scanner) open(depth int) (closer byte) {
	next := s.Peek()
	switch {
	case !isOpener(next):
		s.Expected("'{' or '['")
	case depth > maxDepth:
		s.Failf("%w", errTooDeep)
	default:
		s.pos++
	}
	return closerOf(next)
}

// scalar steps over the string or word that starts with next. A key may be any word.
func (s *Scanner) scalar(next byte, isKey bool) {
	if isQuote(next) {
		s.string()
		return
	}
	end := s.pos
	for end < len(s.src) && isWordByte(s.src[end]) {
		end++
	}
	switch word := s.src[s.pos:end]; {
	case word == "" && isKey && s.dialect == File:
		s.Expected("a name")
	case word == "":
		s.Expected("a value")
	case isKey || s.isLiteral(word):
		s.pos = end
	case s.dialect != File:
		s.Expected("a value")
	case strings.TrimSpace(s.src[end:]) == "":
		s.pos = end // The word is cut off, and its container will say so.
	default:
		s.Failf("found %.40s where a value should be; text needs quotes", word)
	}
}

func (s *Scanner) isLiteral(word string) bool {
	if word[0] == '-' || '0' <= word[0] && word[0] <= '9' {
		// A file's reader judges a number itself, since it can name the field.
		return s.dialect == File || isNumber(word)
	}
	return word == "true" || word == "false" || word == "null"
}

func isOpener(b byte) bool { return b == '{' || b == '[' }

func isWordByte(b byte) bool {
	return '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' ||
		b == '-' || b == '+' || b == '.' || b == '_' || b == '$'
}

func closerOf(opener byte) byte {
	if opener == '{' {
		return '}'
	}
	return ']'
}

// isNumber reports whether s is a number in standard JSON.
func isNumber(s string) bool {
	s = strings.TrimPrefix(s, "-")
	rest, ok := cutDigits(s)
	if !ok || s[0] == '0' && len(s)-len(rest) > 1 {
		return false
	}
	if fraction, found := strings.CutPrefix(rest, "."); found {
		rest, ok = cutDigits(fraction)
	}
	if ok && len(rest) > 1 && (rest[0] == 'e' || rest[0] == 'E') {
		if rest = rest[1:]; rest[0] == '+' || rest[0] == '-' {
			rest = rest[1:]
		}
		rest, ok = cutDigits(rest)
	}
	return ok && rest == ""
}

func cutDigits(s string) (rest string, found bool) {
	i := 0
	for i < len(s) && '0' <= s[i] && s[i] <= '9' {
		i++
	}
	return s[i:], i > 0
}
