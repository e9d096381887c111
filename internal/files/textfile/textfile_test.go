package textfile_test

import (
	"encoding/binary"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/internal/files/textfile"
)

func encode(t *testing.T, order binary.ByteOrder, units any) string {
	t.Helper()
	data, err := binary.Append(nil, order, units)
	require.NoError(t, err)
	return string(data)
}

func inUTF16(t *testing.T, order binary.ByteOrder, text string) string {
	t.Helper()
	return encode(t, order, utf16.Encode([]rune(text)))
}

func TestWhatWindowsSavesGivesTheSameText(t *testing.T) {
	// Long enough for characters to straddle the decoder's buffers.
	text := "topic,queue,note\n" + strings.Repeat("orders,0,订单 é 😀\n", 300)
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	for name, data := range map[string]string{
		"UTF-8":                text,
		"UTF-8, mark":          "\ufeff" + text,
		"UTF-8, mark, CRLF":    "\ufeff" + crlf,
		"UTF-8, two marks":     "\ufeff\ufeff" + text,
		"CRLF":                 crlf,
		"CR":                   strings.ReplaceAll(text, "\n", "\r"),
		"CRLF twice":           strings.ReplaceAll(text, "\n", "\r\r\n"),
		"control-Z":            text + "\x1a",
		"UTF-16LE, mark":       inUTF16(t, binary.LittleEndian, "\ufeff"+text),
		"UTF-16LE, mark, CRLF": inUTF16(t, binary.LittleEndian, "\ufeff"+crlf),
		"UTF-16BE, mark, CRLF": inUTF16(t, binary.BigEndian, "\ufeff"+crlf),
	} {
		file, err := textfile.Decode("f", []byte(data))
		require.NoError(t, err, name)
		require.Equal(t, text, file.Text, name)
	}
}

func TestUTF8MayHoldAReplacementCharacter(t *testing.T) {
	file, err := textfile.Decode("f", []byte("\ufeffa\ufffd"))
	require.NoError(t, err)
	require.Equal(t, "a\ufffd", file.Text)
}

func TestOtherEncodingsAreRefusedWithTheRemedy(t *testing.T) {
	const (
		zero    = "found a zero byte: the file is not UTF-8 text, or a crash damaged it; save it as UTF-8"
		notUTF8 = "the file is not UTF-8 text; save it as UTF-8"
		cutOff  = "the file is cut off in the middle of a character, or is not UTF-8 text; if it is whole, save it as UTF-8"
	)
	for name, c := range map[string]struct{ data, want string }{
		"UTF-16LE, no mark":       {inUTF16(t, binary.LittleEndian, "a,b\n"), "line 1, column 2: " + zero},
		"UTF-16BE, no mark":       {inUTF16(t, binary.BigEndian, "a,b\n"), "line 1, column 1: " + zero},
		"UTF-32LE, mark":          {encode(t, binary.LittleEndian, []rune("\ufeffa,b\n")), "line 1, column 1: " + zero},
		"UTF-32BE, mark":          {encode(t, binary.BigEndian, []rune("\ufeffa,b\n")), "line 1, column 1: " + zero},
		"Windows-1252":            {"a\r\ncaf\xe9,b\r\n", "line 2, column 4: " + notUTF8},
		"GBK":                     {"\xb6\xa9\xb5\xa5\n", "line 1, column 1: " + notUTF8},
		"Windows-1252 after mark": {"\ufeffcaf\xe9,b\n", "line 1, column 4: " + notUTF8},
		"half a surrogate pair":   {"\xff\xfea\x00\x3d\xd8b\x00\n\x00", "line 1, column 2: " + notUTF8},
		"UTF-16 cut off":          {"\xff\xfea\x00b", "line 1, column 2: " + cutOff},
		"UTF-8 cut off":           {"a\xe8\xae", "line 1, column 2: " + cutOff},
	} {
		_, err := textfile.Decode("f", []byte(c.data))
		require.EqualError(t, err, "f: "+c.want, name)
	}
}

func TestWhatIsNotTextIsRefusedWithItsCause(t *testing.T) {
	for data, want := range map[string]string{
		"":                       "f: the file is empty",
		"\ufeff \r\n":            "f: the file is empty",
		"\xff\xfe":               "f: the file is empty",
		"{\n\"é\":\x00\x00\x00":  "f: line 2, column 5: found a zero byte",
		"\x00\x00\x00\x00\x00":   "f: line 1, column 1: found a zero byte",
		"\x1f\x8b\x08":           "f: this is a gzip archive",
		"PK\x03\x04\x14\x00\x00": "f: this is a zip archive or an Excel workbook",
	} {
		_, err := textfile.Decode("f", []byte(data))
		require.ErrorContains(t, err, want, "%q", data)
	}
}

func TestLooseJSONIsWalkedInOrderWithItsRepeats(t *testing.T) {
	file := textfile.File{Name: "f", Text: "// head\n{0:1, 'a':[1,,2,], /* } */ \"\\u0061\" : {\"//\":null},\n\u00a0{\"q\":1}:true,}"}
	root, err := file.JSON()
	require.NoError(t, err)
	var members []string
	for key, value := range root.Members() {
		members = append(members, key.Place()+" "+key.Text()+"="+string(value.Compact()))
	}
	require.Equal(t, []string{
		"f: line 2, column 2 0=1",
		"f: line 2, column 7 a=[1,2]",
		`f: line 2, column 28 a={"//":null}`,
		`f: line 3, column 2 {"q":1}=true`,
	}, members)
}

func TestBrokenJSONIsRefusedAtItsPlace(t *testing.T) {
	for text, want := range map[string]string{
		"{\"a\":1\n":            "line 2, column 1: the file is cut off: it ends where ',' or '}' should be",
		`{"a":tr`:               "line 1, column 8: the file is cut off",
		`{"a":"b`:               "line 1, column 6: the file is cut off inside this string",
		"{\"a:1,\n\"b\":2}":     "line 1, column 2: this string has no closing quote",
		"{\"a\":1\n \"b\":2}":   `line 2, column 2: found '"' where ',' or '}' should be`,
		`{"a" 1}`:               "line 1, column 6: found '1' where ':' should be",
		`{"a":b}`:               "line 1, column 6: found b where a value should be",
		`{“a”:1}`:               "line 1, column 2: found '“' where a name should be",
		`{"a":"\x"}`:            "line 1, column 6: this string has an invalid escape",
		"{}\n{}":                "line 2, column 1: more text follows",
		"{} /* ":                "line 1, column 4: this comment never ends",
		"<html>":                "line 1, column 1: found '<' where the '{' that opens JSON should be",
		strings.Repeat("[", 99): "line 1, column 65: nested deeper than 64 levels",
	} {
		_, err := (&textfile.File{Name: "f", Text: text}).JSON()
		require.ErrorContains(t, err, "f: "+want, text)
	}
}

func FuzzStandardJSONKeepsItsMeaning(f *testing.F) {
	f.Add([]byte(`{"a":[1,-2.5e3,"\u00e9\"",{}],"b":null}`))
	f.Add([]byte("\xff\xfe[\x00]\x00"))
	f.Add([]byte("{0:'a',/**/}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := textfile.Decode("f", data)
		if err != nil {
			return
		}
		root, err := file.JSON()
		var want, got any
		if json.Unmarshal([]byte(file.Text), &want) != nil || !file.LooksLikeJSON() || err != nil && strings.Contains(err.Error(), "nested") {
			return
		}
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(root.Compact(), &got))
		require.Equal(t, want, got)
	})
}
