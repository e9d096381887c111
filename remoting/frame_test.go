package remoting

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const (
	javaHeader = `{"code":105,"extFields":{"topic":"T"},"flag":0,"language":"JAVA","opaque":7,"serializeTypeCurrentRPC":"JSON","version":513}`
	goHeader   = `{"code":105,"language":"GO","version":317,"opaque":7,"flag":0,"remark":"","extFields":{"topic":"T"}}`
	// Code, language, version, opaque, flag; remark; extFields.
	binaryHeader = "\x00\x69\x09\x01\x3d\xff\xff\xff\xfe\x00\x00\x00\x03" + "\x00\x00\x00\x02hi" +
		"\x00\x00\x00\x0c\x00\x05topic\x00\x00\x00\x01T"
)

func rawFrame(encoding Encoding, header, body string) []byte {
	frame := binary.BigEndian.AppendUint32(nil, uint32(4+len(header)+len(body)))
	frame = binary.BigEndian.AppendUint32(frame, uint32(encoding)<<24|uint32(len(header)))
	return append(frame, header+body...)
}

func decodeFrame(frame []byte) (*Command, error) { return ReadFrame(bytes.NewReader(frame)) }

func allocatedBy(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestFramesMatchGoldenBytes(t *testing.T) {
	topic := Fields{{"topic", "T"}}
	for golden, c := range map[string]*Command{
		"\x00\x00\x00\x81\x00\x00\x00\x7b" + javaHeader + "{}": {
			Code: GetRoute, Language: "JAVA", Version: 513, Opaque: 7, Fields: topic, Body: []byte("{}"),
		},
		"\x00\x00\x00\x27\x01\x00\x00\x23" + binaryHeader: {
			Code: GetRoute, Language: "GO", Version: 317, Opaque: -2, Fields: topic,
			Response: true, Oneway: true, Encoding: Binary, Remark: "hi",
		},
	} {
		require.Equal(t, golden, string(frameOf(t, c)))
		decoded, err := ReadFrame(iotest.OneByteReader(strings.NewReader(golden)))
		require.NoError(t, err)
		require.Equal(t, c, decoded)
	}
}

func TestHeadersAreReadLeniently(t *testing.T) {
	for header, want := range map[string]Command{
		goHeader: {Code: GetRoute, Language: "GO", Version: 317, Opaque: 7, Fields: Fields{{"topic", "T"}}},
		`{"extFields":{"n":-3,"b":true,"gone":null,"o":{"a":[1]}}}`: {Fields: Fields{{"n", "-3"}, {"b", "true"}, {"o", `{"a":[1]}`}}},
		`{ "code" : "15", "remark":null, "extFields":null }`:        {Code: UpdateConsumerOffset},
		`{"language":"ZIG","new":[{"x":"}"}],"flag":2}`:             {Language: "ZIG", Oneway: true},
		`{"remark":"a\n\u00e9\ud83d\ude00\ud83d\/"}`:                {Remark: "a\né😀\ufffd/"},
	} {
		got, err := decodeFrame(rawFrame(JSON, header, ""))
		require.NoError(t, err, header)
		require.Equal(t, want, *got, header)
	}
	got, err := decodeFrame(rawFrame(Binary, "\x00\x69\xc8"+binaryHeader[3:], ""))
	require.NoError(t, err)
	require.Equal(t, "OTHER", got.Language)
}

func TestMalformedFramesAreRefused(t *testing.T) {
	for name, frame := range map[string][]byte{
		"no room for a header": {0, 0, 0, 3},
		"header past the end":  {0, 0, 0, 5, 0, 0, 0, 2},
		"unknown encoding":     rawFrame(2, "{}", ""),
		"empty header":         rawFrame(JSON, "", ""),
		"unfinished object":    rawFrame(JSON, `{"code":1`, ""),
		"trailing text":        rawFrame(JSON, `{}x`, ""),
		"opaque overflows":     rawFrame(JSON, `{"opaque":2147483648}`, ""),
		"endless nesting":      rawFrame(JSON, `{"x":`+strings.Repeat("[", 100000), ""),
		"short binary header":  rawFrame(Binary, binaryHeader[:20], ""),
		"field past the end":   rawFrame(Binary, strings.Replace(binaryHeader, "\x01T", "\x02T", 1), ""),
	} {
		_, err := decodeFrame(frame)
		require.ErrorIs(t, err, errMalformedFrame, name)
	}
}

func TestEOFIsCleanOnlyBetweenFrames(t *testing.T) {
	frame := rawFrame(JSON, goHeader, "body")
	_, err := decodeFrame(nil)
	require.ErrorIs(t, err, io.EOF)
	for size := 1; size < len(frame); size++ {
		_, err = decodeFrame(frame[:size])
		require.ErrorIs(t, err, io.ErrUnexpectedEOF, "after %d bytes", size)
	}
}

func TestFrameLimitsAreExact(t *testing.T) {
	const emptyHeader = 21
	for name, build := range map[string]func(excess int) *Command{
		"frame": func(excess int) *Command {
			return &Command{Encoding: Binary, Body: make([]byte, MaxFrameSize-prefixSize-emptyHeader+excess)}
		},
		"header": func(excess int) *Command {
			return &Command{Encoding: Binary, Remark: strings.Repeat("r", MaxHeaderSize-emptyHeader+excess)}
		},
		"binary fields": func(excess int) *Command {
			return &Command{Encoding: Binary, Fields: make(Fields, maxFields+excess)}
		},
		"JSON fields": func(excess int) *Command { return &Command{Fields: make(Fields, maxFields+excess)} },
	} {
		_, err := decodeFrame(frameOf(t, build(0)))
		require.NoError(t, err, name)

		over := build(1)
		kept, err := AppendFrame([]byte("kept"), over)
		require.ErrorIs(t, err, ErrFrameTooLarge, name)
		require.Equal(t, "kept", string(kept), name)

		header := appendJSONHeader(nil, over)
		if over.Encoding == Binary {
			header = appendBinaryHeader(nil, over)
		}
		_, err = decodeFrame(rawFrame(over.Encoding, string(header), string(over.Body)))
		require.ErrorIs(t, err, ErrFrameTooLarge, name)
	}
}

func TestAnnouncedLengthReservesNoMemory(t *testing.T) {
	frame := rawFrame(JSON, "{}", "a little")
	binary.BigEndian.PutUint32(frame, MaxFrameSize-lengthSize)
	require.Less(t, allocatedBy(func() { _, _ = decodeFrame(frame) }), uint64(256<<10))
}

func TestAPeerEarnsLargeBuffersBySendingLargeFrames(t *testing.T) {
	const size = 100 << 10
	frame := frameOf(t, &Command{Body: make([]byte, size)})
	announcement := rawFrame(JSON, "{}", "a little")
	binary.BigEndian.PutUint32(announcement, MaxFrameSize-lengthSize)
	frames := frameReader{src: io.MultiReader(bytes.NewReader(frame), bytes.NewReader(frame), bytes.NewReader(announcement))}
	next := func() { _, _ = frames.read(new(Command)) }
	require.Greater(t, allocatedBy(next), uint64(size*3/2))
	require.Less(t, allocatedBy(next), uint64(size*3/2))
	require.Less(t, allocatedBy(next), uint64(size*(chunkGrowthRate+1)))
}

func TestCodeTooWideForBinaryIsSentAsJSON(t *testing.T) {
	for code, want := range map[Code]Encoding{32767: Binary, 32768: JSON} {
		got, err := decodeFrame(frameOf(t, &Command{Code: code, Encoding: Binary}))
		require.NoError(t, err)
		require.Equal(t, &Command{Code: code, Encoding: want, Language: "JAVA"}, got)
	}
}

func TestLastOfRepeatedFieldsWins(t *testing.T) {
	fields := Fields{{"a", "1"}, {"empty", ""}, {"a", "2"}}
	require.Equal(t, "2", fields.Get("a"))
	_, found := fields.Lookup("empty")
	require.True(t, found)
	_, found = fields.Lookup("b")
	require.False(t, found)
}

func TestCommandsSurviveARoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := rapid.Make[Command]().Draw(t, "command")
		c.Encoding, c.Language = c.Encoding%2, "RUST"
		c.Code, c.Version = Code(int16(c.Code)), int32(int16(c.Version))
		c.Fields, c.Body = append(Fields(nil), c.Fields...), append([]byte(nil), c.Body...)
		frame, err := AppendFrame(nil, &c)
		require.NoError(t, err)
		got, err := decodeFrame(frame)
		require.NoError(t, err)
		require.Equal(t, c, *got)
	})
}

func TestAnyBytesYieldAValidJSONHeader(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := string(rapid.SliceOf(rapid.Byte()).Draw(t, "text"))
		header := appendJSONHeader(nil, &Command{Remark: text, Language: text, Fields: Fields{{text, text}}})
		require.True(t, utf8.Valid(header))
		var strict struct{ Remark string }
		require.NoError(t, json.Unmarshal(header, &strict))
		require.Equal(t, []rune(text), []rune(strict.Remark))
	})
}

func FuzzReadFrame(f *testing.F) {
	f.Add(rawFrame(JSON, javaHeader, "{}"))
	f.Add(rawFrame(JSON, `{"extFields":{"a":[1.5e3,{'b':null}],"c":"\ud83d\ude00"},}`, ""))
	f.Add(rawFrame(Binary, binaryHeader, "body"))
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := decodeFrame(data)
		if err != nil || len(data) > MaxHeaderSize/8 { // Escaping can push a huge header past the limit.
			return
		}
		frame := frameOf(t, c)
		again, err := decodeFrame(frame)
		require.NoError(t, err)
		require.Equal(t, frame, frameOf(t, again))
	})
}

func commitRequest(encoding Encoding) *Command {
	return &Command{Code: UpdateConsumerOffset, Version: 513, Opaque: 123456, Encoding: encoding, Fields: Fields{
		{"consumerGroup", "billing"}, {"topic", "orders"}, {"queueId", "3"}, {"commitOffset", "1234567890"}, {"bname", "broker-a"},
	}}
}

func BenchmarkHeader(b *testing.B) {
	for name, encoding := range map[string]Encoding{"JSON": JSON, "binary": Binary} {
		request := commitRequest(encoding)
		frame := frameOf(b, request)
		b.Run("decode/"+name, func(b *testing.B) {
			b.ReportAllocs()
			src := bytes.NewReader(nil)
			frames := frameReader{src: src}
			for b.Loop() {
				src.Reset(frame)
				if _, err := frames.read(new(Command)); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run("encode/"+name, func(b *testing.B) {
			b.ReportAllocs()
			var buf []byte
			for b.Loop() {
				buf, _ = AppendFrame(buf[:0], request)
			}
		})
	}
}
