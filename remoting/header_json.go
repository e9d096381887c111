package remoting

import (
	"strconv"

	"github.com/gantrymq/gantry/remoting/fastjson"
)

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
			dst = append(fastjson.AppendQuoted(dst, f.Key), ':')
			dst = fastjson.AppendQuoted(dst, f.Value)
		}
		dst = append(dst, '}')
	}
	dst = strconv.AppendInt(append(dst, `,"flag":`...), int64(c.flags()), 10)
	dst = fastjson.AppendQuoted(append(dst, `,"language":`...), c.languageOrDefault())
	dst = strconv.AppendInt(append(dst, `,"opaque":`...), int64(c.Opaque), 10)
	if c.Remark != "" {
		dst = fastjson.AppendQuoted(append(dst, `,"remark":`...), c.Remark)
	}
	dst = append(dst, `,"serializeTypeCurrentRPC":"JSON","version":`...)
	return append(strconv.AppendInt(dst, int64(c.Version), 10), '}')
}

// decodeJSONHeader is written by hand because it runs for every request: the
// strings it stores are slices of header unless they hold an escape.
func decodeJSONHeader(header string, c *Command) error {
	s := fastjson.NewScanner(header, fastjson.Header)
	s.Expect('{')
	for first := true; s.More('}', first); first = false {
		name := s.Quoted()
		s.Expect(':')
		if s.SkipNull() {
			continue
		}
		switch name {
		case "code":
			c.Code = Code(headerInt(s, name))
		case "language":
			c.Language = s.Text()
		case "version":
			c.Version = headerInt(s, name)
		case "opaque":
			c.Opaque = headerInt(s, name)
		case "flag":
			c.setFlags(headerInt(s, name))
		case "remark":
			c.Remark = s.Text()
		case "extFields":
			c.Fields = headerFields(s)
		default:
			s.Skip()
		}
	}
	s.ExpectEnd()
	return s.Err()
}

// headerFields takes any value as text: some clients send numbers and booleans unquoted.
func headerFields(s *fastjson.Scanner) Fields {
	fields := make(Fields, 0, usualFieldCount)
	s.Expect('{')
	for first := true; s.More('}', first); first = false {
		key := s.Quoted()
		s.Expect(':')
		if s.SkipNull() {
			continue
		}
		if len(fields) == maxFields {
			s.Stop(errTooManyFields)
			return nil
		}
		fields = append(fields, Field{Key: key, Value: s.Text()})
	}
	return append(Fields(nil), fields...)
}

func headerInt(s *fastjson.Scanner, name string) int32 {
	n, err := strconv.ParseInt(s.Text(), 10, 32)
	if err != nil {
		s.Failf("%s is not a 32-bit integer", name)
	}
	return int32(n)
}
