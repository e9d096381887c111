package textfile

import (
	"strings"
	"unicode/utf8"

	"github.com/gantrymq/gantry/remoting"
)

// scanner steps over JSON values without building them. Its first error sticks
// and moves it to the end of the text, so callers check once, last.
type scanner struct {
	file *File
	pos  int
	err  error
}

func (s *scanner) failf(format string, args ...any) {
	if s.err == nil {
		s.err = s.file.Errorf(s.pos, format, args...)
	}
	s.pos = len(s.file.Text)
}

func (s *scanner) expected(what string) {
	if s.pos == len(s.file.Text) {
		s.failf("the file is cut off: it ends where %s should be", what)
		return
	}
	found, _ := utf8.DecodeRuneInString(s.file.Text[s.pos:])
	s.failf("found %q where %s should be", found, what)
}

// peek skips white space and comments, and returns the next byte or 0 at the end.
func (s *scanner) peek() byte {
	for text := s.file.Text; s.pos < len(text); {
		switch rest := text[s.pos:]; {
		case rest[0] == ' ' || rest[0] == '\n' || rest[0] == '\t':
			s.pos++
		case strings.HasPrefix(rest, "\u00a0"): // Indentation pasted from a web page.
			s.pos += len("\u00a0")
		case strings.HasPrefix(rest, "//"):
			comment, _, _ := strings.Cut(rest, "\n")
			s.pos += len(comment)
		case strings.HasPrefix(rest, "/*"):
			comment, _, closed := strings.Cut(rest[2:], "*/")
			if !closed {
				s.failf("this comment never ends")
				return 0
			}
			s.pos += len("/*") + len(comment) + len("*/")
		default:
			return rest[0]
		}
	}
	return 0
}

// value steps over a value, or over a key, which may be any word.
func (s *scanner) value(depth int, isKey bool) Value {
	next := s.peek()
	start := s.pos
	switch {
	case next == '{' || next == '[':
		s.container(depth, func(Value, Value) bool { return true })
	case isQuote(next):
		s.string()
	default:
		s.word(isKey)
	}
	return Value{file: s.file, start: start, end: s.pos}
}

// container yields the members of an object, or an array's elements with no key.
func (s *scanner) container(depth int, yield func(key, value Value) bool) {
	if depth > remoting.MaxBodyDepth {
		s.failf("nested deeper than %d levels", remoting.MaxBodyDepth)
		return
	}
	closer := byte(']')
	if s.peek() == '{' {
		closer = '}'
	}
	s.pos++
	for first := true; s.more(closer, first); first = false {
		var key Value
		if closer == '}' {
			if key = s.value(depth+1, true); s.peek() != ':' {
				s.expected("':'")
				return
			}
			s.pos++
		}
		if value := s.value(depth+1, false); s.err != nil || !yield(key, value) {
			return
		}
	}
}

// more reports whether a container has another member, and otherwise steps over
// its closer. Spare commas are allowed; a missing one is not.
func (s *scanner) more(closer byte, separated bool) bool {
	for s.peek() == ',' {
		s.pos++
		separated = true
	}
	switch next := s.peek(); {
	case next == closer:
		s.pos++
		return false
	case next == 0 || !separated:
		s.expected("',' or '" + string(closer) + "'")
	}
	return s.err == nil
}

func (s *scanner) string() {
	text, escaped := s.file.Text, false
	for i := s.pos + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			escaped = true
			i++
		case '\n':
			// No broker writes a raw line break, and reading on would blame a later line.
			if strings.TrimSpace(text[i:]) != "" {
				s.failf("this string has no closing quote on its line")
				return
			}
		case text[s.pos]:
			if escaped && remoting.UnmarshalBody([]byte(text[s.pos:i+1]), new(string)) != nil {
				s.failf("this string has an invalid escape")
				return
			}
			s.pos = i + 1
			return
		}
	}
	s.failf("the file is cut off inside this string")
}

func (s *scanner) word(isKey bool) {
	text, end := s.file.Text, s.pos
	for end < len(text) && isWordByte(text[end]) {
		end++
	}
	switch word := text[s.pos:end]; {
	case word == "" && isKey:
		s.expected("a name")
	case word == "":
		s.expected("a value")
	case isKey || isLiteral(word) || strings.TrimSpace(text[end:]) == "": // A cut-off word is reported as that.
		s.pos = end
	default:
		s.failf("found %.40s where a value should be; text needs quotes", word)
	}
}

func isLiteral(word string) bool {
	return word[0] == '-' || '0' <= word[0] && word[0] <= '9' || word == "true" || word == "false" || word == "null"
}

func isQuote(b byte) bool { return b == '"' || b == '\'' }

func isWordByte(b byte) bool {
	return '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' ||
		b == '-' || b == '+' || b == '.' || b == '_' || b == '$'
}
