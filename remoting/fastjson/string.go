package fastjson

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Quoted reads a string in either kind of quotes. The result is a slice of the
// text unless the string holds an escape.
func (s *Scanner) Quoted() string {
	if !s.at(`"`) && !isQuote(s.Peek()) {
		s.Expected("a string")
		return ""
	}
	return s.string()
}

// Unquote takes a value that a Scanner has checked. It returns a string's
// content, and any other value as it is.
func Unquote(source string) string {
	switch {
	case !isQuote(source[0]):
		return source
	case !strings.Contains(source, `\`):
		return source[1 : len(source)-1]
	}
	return NewScanner(source, body).unescape()
}

// string starts at the opening quote. Raw control characters are allowed.
func (s *Scanner) string() string {
	quote, rest, escaped := s.src[s.pos], s.src[s.pos+1:], false
	for i := 0; i < len(rest); i++ {
		switch b := rest[i]; {
		case b > '\\': // Most bytes, so tested first.
		case b == quote && escaped:
			return s.unescape()
		case b == quote:
			s.pos += i + 2
			return rest[:i]
		case b == '\\':
			escaped = true
			i++
		case b == '\n' && s.dialect == File:
			// No broker writes a raw line break, and reading on would blame a later line.
			return s.unclosed(rest[i:])
		}
	}
	return s.unclosed("")
}

// unclosed fails on a string that has not ended when only rest is left.
func (s *Scanner) unclosed(rest string) string {
	switch {
	case s.dialect != File:
		s.unescape() // An invalid escape comes before the end.
	case strings.TrimSpace(rest) == "":
		s.Failf("the file is cut off inside this string")
	default:
		s.Failf("this string has no closing quote on its line")
	}
	return ""
}

// unescape is string's slow path.
func (s *Scanner) unescape() string {
	var text strings.Builder
	start := s.pos
	for s.pos++; s.pos < len(s.src); {
		switch b := s.src[s.pos]; b {
		case s.src[start]:
			s.pos++
			return text.String()
		case '\\':
			r, size := readEscape(s.src[s.pos:])
			if size == 0 {
				s.invalidEscape(start)
				return ""
			}
			text.WriteRune(r)
			s.pos += size
		default:
			text.WriteByte(b)
			s.pos++
		}
	}
	s.Failf("unterminated string")
	return ""
}

func (s *Scanner) invalidEscape(stringStart int) {
	if s.dialect != File {
		s.Failf("invalid escape")
		return
	}
	s.pos = stringStart
	s.Failf("this string has an invalid escape")
}

// readEscape decodes the sequence that starts text. The size is 0 if it is invalid.
func readEscape(text string) (r rune, size int) {
	const letters, meanings = `"'\/bfnrt`, "\"'\\/\b\f\n\r\t"
	if len(text) >= 2 {
		if i := strings.IndexByte(letters, text[1]); i >= 0 {
			return rune(meanings[i]), 2
		}
	}
	unit, ok := unicodeEscape(text)
	if !ok {
		return 0, 0
	}
	if low, ok := unicodeEscape(text[unicodeEscapeSize:]); ok {
		if pair := utf16.DecodeRune(unit, low); pair != utf8.RuneError {
			return pair, 2 * unicodeEscapeSize
		}
	}
	return unit, unicodeEscapeSize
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
