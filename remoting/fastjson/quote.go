package fastjson

import "unicode/utf8"

// AppendQuoted appends s as a JSON string. It escapes only what JSON requires,
// because the Go client uses some values without decoding them, and it replaces
// invalid UTF-8 with U+FFFD.
func AppendQuoted(dst []byte, s string) []byte {
	dst = append(dst, '"')
	copied := 0
	for i := 0; i < len(s); {
		b := s[i]
		if b >= ' ' && b < utf8.RuneSelf && b != '"' && b != '\\' {
			i++
			continue
		}
		if _, size := utf8.DecodeRuneInString(s[i:]); size > 1 {
			i += size
			continue
		}
		dst = appendEscape(append(dst, s[copied:i]...), b)
		i++
		copied = i
	}
	return append(append(dst, s[copied:]...), '"')
}

func appendEscape(dst []byte, b byte) []byte {
	const hex = "0123456789abcdef"
	switch {
	case b == '"' || b == '\\':
		return append(dst, '\\', b)
	case b == '\n':
		return append(dst, `\n`...)
	case b == '\t':
		return append(dst, `\t`...)
	case b < ' ':
		return append(dst, '\\', 'u', '0', '0', hex[b>>4], hex[b&0xf])
	default:
		return utf8.AppendRune(dst, utf8.RuneError)
	}
}
