package remoting

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// scanner reads the tokens of JSON as loosely as fastjson does. Its first error
// sticks and moves it to the end of the input, so callers check once, last.
type scanner struct {
	src string
	pos int
	err error
}

func (s *scanner) stop(err error) {
	if s.err == nil {
		s.err = err
	}
	s.pos = len(s.src)
}

func (s *scanner) failf(format string, args ...any) {
	if s.err == nil {
		s.stop(fmt.Errorf("at byte %d: %w", s.pos, fmt.Errorf(format, args...)))
	}
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.pos < len(s.src); s.pos++ {
		if b := s.src[s.pos]; b > ' ' || b != ' ' && b != '\n' && b != '\t' && b != '\r' {
			return b
		}
	}
	return 0
}

func (s *scanner) expect(b byte) {
	if s.peek() != b {
		s.failf("expected %q", b)
		return
	}
	s.pos++
}

func (s *scanner) expectEnd() {
	if s.peek(); s.pos < len(s.src) {
		s.failf("unexpected text after the value")
	}
}

// more reports whether a container has another member, and otherwise consumes
// its closer. Trailing and doubled commas are allowed; a missing one is not.
func (s *scanner) more(closer byte, first bool) bool {
	separated := first
	next := s.peek()
	for ; next == ','; next = s.peek() {
		s.pos++
		separated = true
	}
	if next == closer {
		s.pos++
		return false
	}
	if !separated || next == 0 {
		s.failf("expected ',' or %q", closer)
	}
	return s.err == nil
}

func (s *scanner) skipNull() bool {
	if s.peek() != 'n' || !strings.HasPrefix(s.src[s.pos:], "null") {
		return false
	}
	s.pos += len("null")
	return true
}

// word reads an unquoted token: a literal, or a property name.
func (s *scanner) word() string {
	start := s.pos
	for s.pos < len(s.src) && isWordByte(s.src[s.pos]) {
		s.pos++
	}
	if s.pos == start {
		s.failf("expected a value")
	}
	return s.src[start:s.pos]
}

// literal skips a number, true, false or null.
func (s *scanner) literal() {
	start := s.pos
	if word := s.word(); word != "true" && word != "false" && word != "null" && !isNumber(word) && s.err == nil {
		s.pos = start
		s.failf("expected a value")
	}
}

// string reads a string in either kind of quotes. Raw control characters are allowed.
func (s *scanner) string() string {
	quote := s.peek()
	if !isQuote(quote) {
		s.failf("expected a string")
		return ""
	}
	rest := s.src[s.pos+1:]
	for i := range len(rest) {
		if rest[i] == quote {
			s.pos += i + 2
			return rest[:i]
		}
		if rest[i] == '\\' {
			break
		}
	}
	return s.escapedString(quote)
}

func (s *scanner) escapedString(quote byte) string {
	var text strings.Builder
	for s.pos++; s.pos < len(s.src); {
		switch b := s.src[s.pos]; b {
		case quote:
			s.pos++
			return text.String()
		case '\\':
			text.WriteRune(s.escape())
		default:
			text.WriteByte(b)
			s.pos++
		}
	}
	s.failf("unterminated string")
	return ""
}

// escape reads the sequence that starts at a backslash.
func (s *scanner) escape() rune {
	const letters, meanings = `"'\/bfnrt`, "\"'\\/\b\f\n\r\t"
	rest := s.src[s.pos:]
	if len(rest) >= 2 {
		if i := strings.IndexByte(letters, rest[1]); i >= 0 {
			s.pos += 2
			return rune(meanings[i])
		}
	}
	unit, ok := unicodeEscape(rest)
	if !ok {
		s.failf("invalid escape")
		return utf8.RuneError
	}
	s.pos += unicodeEscapeSize
	if low, ok := unicodeEscape(s.src[s.pos:]); ok {
		if pair := utf16.DecodeRune(unit, low); pair != utf8.RuneError {
			s.pos += unicodeEscapeSize
			return pair
		}
	}
	return unit
}

const unicodeEscapeSize = len(`\u0000`)

func unicodeEscape(s string) (unit rune, ok bool) {
	if len(s) < unicodeEscapeSize || !strings.HasPrefix(s, `\u`) {
		return 0, false
	}
	n, err := strconv.ParseUint(s[2:unicodeEscapeSize], 16, 16)
	return rune(n), err == nil
}

func isQuote(b byte) bool { return b == '"' || b == '\'' }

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
