package fastjson

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Dialect says who wrote a text. All allow single quotes and spare commas.
type Dialect uint8

const (
	// Header is a frame's header. Its keys are strings.
	Header Dialect = iota
	// body also allows any word, object or array as a key.
	body
	// File is a body that a person may have edited. It may hold comments, no-break
	// spaces and numbers such as 007, but no line break in a string. Its errors
	// are worded for that person.
	File
)

// SyntaxError is a complaint about one byte of a text.
type SyntaxError struct {
	Offset int
	Err    error
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("at byte %d: %v", e.Offset, e.Err) }
func (e *SyntaxError) Unwrap() error { return e.Err }

// Scanner reads JSON without building it. Its first error sticks and moves it to
// the end of the text, so callers check once, last.
type Scanner struct {
	src     string
	pos     int
	err     error
	dialect Dialect
}

// NewScanner returns a Scanner at the start of src.
func NewScanner(src string, dialect Dialect) *Scanner { return &Scanner{src: src, dialect: dialect} }

// Err returns the first error, which is a *SyntaxError unless it came from Stop.
func (s *Scanner) Err() error { return s.err }

// Stop ends the scan with err.
func (s *Scanner) Stop(err error) {
	if s.err == nil {
		s.err = err
	}
	s.pos = len(s.src)
}

// Failf ends the scan with a complaint about the next byte.
func (s *Scanner) Failf(format string, args ...any) {
	if s.err == nil {
		s.err = &SyntaxError{Offset: s.pos, Err: fmt.Errorf(format, args...)}
	}
	s.pos = len(s.src)
}

// Expected ends the scan because the next byte does not start what it should.
func (s *Scanner) Expected(what string) {
	switch found, size := utf8.DecodeRuneInString(s.src[s.pos:]); {
	case s.dialect != File:
		s.Failf("expected %s", what)
	case size == 0:
		s.Failf("the file is cut off: it ends where %s should be", what)
	default:
		s.Failf("found %q where %s should be", found, what)
	}
}

// Peek skips what may stand between tokens and returns the next byte, or 0 at the end.
func (s *Scanner) Peek() byte {
	for s.pos < len(s.src) {
		switch b := s.src[s.pos]; {
		case b > ' ' && b != '/' && b < utf8.RuneSelf:
			return b
		case b == ' ' || b == '\n' || b == '\t' || b == '\r':
			s.pos++
		case s.dialect != File || !s.skipFiller():
			return b
		}
	}
	return 0
}

// at reports whether the text goes on with prefix. Unlike Peek it is inlined, so
// trying it first keeps a header as clients write it cheap.
func (s *Scanner) at(prefix string) bool { return strings.HasPrefix(s.src[s.pos:], prefix) }

// skipFiller steps over a comment or a no-break space, if one is next.
func (s *Scanner) skipFiller() (found bool) {
	switch rest := s.src[s.pos:]; {
	case strings.HasPrefix(rest, "\u00a0"): // Indentation pasted from a web page.
		s.pos += len("\u00a0")
	case strings.HasPrefix(rest, "//"):
		comment, _, _ := strings.Cut(rest, "\n")
		s.pos += len(comment)
	case strings.HasPrefix(rest, "/*"):
		if comment, _, closed := strings.Cut(rest[2:], "*/"); closed {
			s.pos += len("/*") + len(comment) + len("*/")
		} else {
			s.Failf("this comment never ends")
		}
	default:
		return false
	}
	return true
}

// Expect steps over b, which must be next.
func (s *Scanner) Expect(b byte) {
	if s.pos < len(s.src) && s.src[s.pos] == b || s.Peek() == b {
		s.pos++
		return
	}
	s.Expected(fmt.Sprintf("%q", b))
}

// ExpectEnd fails unless the text is used up.
func (s *Scanner) ExpectEnd() {
	switch s.Peek(); {
	case s.pos == len(s.src):
	case s.dialect == File:
		s.Failf("more text follows the end of the JSON")
	default:
		s.Failf("unexpected text after the value")
	}
}

// More reports whether a container has another member, and otherwise steps over
// its closer. Spare commas are allowed; a missing one is not.
func (s *Scanner) More(closer byte, first bool) bool {
	if s.at(`,"`) {
		s.pos++
		return true
	}
	separated := first
	next := s.Peek()
	for ; next == ','; next = s.Peek() {
		s.pos++
		separated = true
	}
	if next == closer {
		s.pos++
		return false
	}
	if !separated || next == 0 {
		s.Expected(fmt.Sprintf("',' or %q", closer))
	}
	return s.err == nil
}
