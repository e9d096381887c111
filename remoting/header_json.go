package remoting

import "strconv"

// usualFieldCount covers a signed pull. Decoders gather that many fields on the
// stack, then allocate a slice of the exact size.
const usualFieldCount = 24

func appendJSONHeader(dst []byte, c *Command) []byte {
	dst = strconv.AppendInt(append(dst, `{"code":`...), int64(c.Code), 10)
	if len(c.Fields) > 0 {
		dst = append(dst, `,"extFields":{`...)
		for i, f := range c.Fields {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = append(appendQuoted(dst, f.Key), ':')
			dst = appendQuoted(dst, f.Value)
		}
		dst = append(dst, '}')
	}
	dst = strconv.AppendInt(append(dst, `,"flag":`...), int64(c.flags()), 10)
	dst = appendQuoted(append(dst, `,"language":`...), c.languageOrDefault())
	dst = strconv.AppendInt(append(dst, `,"opaque":`...), int64(c.Opaque), 10)
	if c.Remark != "" {
		dst = appendQuoted(append(dst, `,"remark":`...), c.Remark)
	}
	dst = append(dst, `,"serializeTypeCurrentRPC":"JSON","version":`...)
	return append(strconv.AppendInt(dst, int64(c.Version), 10), '}')
}

// decodeJSONHeader is written by hand because it runs for every request: the
// strings it stores are slices of header unless they hold an escape.
func decodeJSONHeader(header string, c *Command) error {
	s := scanner{src: header}
	s.expect('{')
	for first := true; s.more('}', first); first = false {
		name := s.string()
		s.expect(':')
		if s.skipNull() {
			continue
		}
		switch name {
		case "code":
			c.Code = Code(headerInt(&s, name))
		case "language":
			c.Language = headerText(&s)
		case "version":
			c.Version = headerInt(&s, name)
		case "opaque":
			c.Opaque = headerInt(&s, name)
		case "flag":
			c.setFlags(headerInt(&s, name))
		case "remark":
			c.Remark = headerText(&s)
		case "extFields":
			c.Fields = headerFields(&s)
		default:
			headerText(&s)
		}
	}
	s.expectEnd()
	return s.err
}

func headerFields(s *scanner) Fields {
	fields := make(Fields, 0, usualFieldCount)
	s.expect('{')
	for first := true; s.more('}', first); first = false {
		key := s.string()
		s.expect(':')
		if s.skipNull() {
			continue
		}
		if len(fields) == MaxFields {
			s.stop(errTooManyFields)
			return nil
		}
		fields = append(fields, Field{Key: key, Value: headerText(s)})
	}
	return append(Fields(nil), fields...)
}

func headerInt(s *scanner, name string) int32 {
	n, err := strconv.ParseInt(headerText(s), 10, 32)
	if err != nil {
		s.failf("%s is not a 32-bit integer", name)
	}
	return int32(n)
}

// headerText reads any value as text: a string's content, or else its source.
// Some clients send numbers and booleans in extFields unquoted.
func headerText(s *scanner) string {
	if isQuote(s.peek()) {
		return s.string()
	}
	start := s.pos
	skipHeaderValue(s, 1)
	return s.src[start:s.pos]
}

func skipHeaderValue(s *scanner, depth int) {
	switch next := s.peek(); {
	case isQuote(next):
		s.string()
	case next != '{' && next != '[':
		s.literal()
	case depth > MaxBodyDepth:
		s.failf("%w", errTooDeep)
	default:
		s.pos++
		for first := true; s.more(closerOf(next), first); first = false {
			if next == '{' {
				s.string()
				s.expect(':')
			}
			skipHeaderValue(s, depth+1)
		}
	}
}
