package fastjson

import (
	"encoding/json"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const q0 = `{"brokerName":"b","queueId":0,"topic":"T"}`

type messageQueue struct {
	BrokerName string `json:"brokerName"`
	QueueID    int32  `json:"queueId"`
	Topic      string `json:"topic"`
}

func queue(id int32) messageQueue { return messageQueue{BrokerName: "b", QueueID: id, Topic: "T"} }

type group struct {
	Name    string `json:"name"`
	Retries int    `json:"retries"`
}

func (g *group) SetDefaults() { g.Retries = 16 }

type common struct {
	Remark string `json:"remark,omitempty"`
}

type sample struct {
	common
	Addrs      map[int64]string       `json:"addrs,omitempty"`
	Offsets    map[messageQueue]int64 `json:"offsets,omitempty"`
	Queues     []messageQueue         `json:"queues,omitempty"`
	Groups     []group                `json:"groups,omitempty"`
	Named      map[string]*group      `json:"named,omitempty"`
	Offset     int64                  `json:"offset,omitempty"`
	Rate       float64                `json:"rate,omitempty"`
	WithoutSub bool                   `json:"withoutSub,omitempty"`
	Stack      string                 `json:"jstack,omitempty"`
	Raw        json.RawMessage        `json:"raw"`
	Any        any                    `json:"any"`
	Next       *sample                `json:"next"`
	Hidden     string                 `json:"-"`
}

func TestBodiesAreWrittenInTheFormAllClientsAccept(t *testing.T) {
	type empties struct {
		List  []string
		Table map[string]int
		Bytes []byte
		Zero  int
		At    time.Time `json:",omitzero"`
	}
	type shadowing struct {
		*common
		Remark int `json:"remark"`
	}
	for want, v := range map[string]any{
		`{}`: sample{Hidden: "x"},
		`{"remark":"<a&b>","addrs":{"0":"h:1","2":"h:2","10":"h:3"}}`: sample{
			common: common{"<a&b>"}, Addrs: map[int64]string{10: "h:3", 0: "h:1", 2: "h:2"},
		},
		`{` + q0 + `:9223372036854775807,{"brokerName":"b","queueId":1,"topic":"T"}:-1}`: map[messageQueue]int64{
			queue(1): -1, queue(0): math.MaxInt64,
		},
		`{"named":{"g":{"name":"g","retries":0}}}`:   &sample{Named: map[string]*group{"g": {Name: "g"}, "nil": nil}},
		`{"rate":0.5,"raw":{"a":["<"]},"any":7}`:     sample{Rate: 0.5, Raw: []byte(`{ "a": ["<"] }`), Any: json.Number("7")},
		`{"List":[],"Table":{},"Bytes":"","Zero":0}`: empties{},
		`{"remark":1}`: shadowing{&common{"hidden"}, 1},
	} {
		got, err := Marshal(v)
		require.NoError(t, err)
		require.Equal(t, want, string(got))
	}
}

func TestUnwritableValuesAreErrors(t *testing.T) {
	cycle := &sample{}
	cycle.Next = cycle
	for want, v := range map[string]any{
		"nested deeper":       cycle,
		"$.next.rate: ":       sample{Next: &sample{Rate: math.NaN()}},
		"$.raw: ":             sample{Raw: []byte(`{0:1}`)},
		"unsupported map key": map[bool]int{true: 1},
	} {
		_, err := Marshal(v)
		require.ErrorContains(t, err, want)
	}
}

func dialectCases() map[string]sample {
	offsets := map[messageQueue]int64{queue(0): 5}
	billing := &group{"billing", 16}
	return map[string]sample{
		`{"addrs":{0:"h:1","1":"h:2",-1:"h:3",2:null}}`:                {Addrs: map[int64]string{0: "h:1", 1: "h:2", -1: "h:3"}},
		`{"offsets":{` + q0 + `:5}}`:                                   {Offsets: offsets},
		fmt.Sprintf(`{"offsets":{%q:"5"}}`, q0):                        {Offsets: offsets},
		`{"queues":[` + q0 + `],"offsets":{{"$ref":"$.queues[0]"}:5}}`: {Queues: []messageQueue{queue(0)}, Offsets: offsets},
		`{"x":{"a.b":{7:{"name":"billing"}}},"named":{"g":{"$ref":"$.x.a\\.b[7]"}}}`: {
			Named: map[string]*group{"g": billing},
		},
		`{"name":"billing","named":{"g":{"$ref":".."},"h":{"$ref":"$"}}}`: {
			Named: map[string]*group{"g": billing, "h": billing},
		},
		`{"unknown":{"$ref":"$.dead"},"other":{{1:2}:[3]}}`:                  {},
		`{"offset":9007199254740993}`:                                        {Offset: 1<<53 + 1},
		`{"offset":"-9223372036854775808","rate":1.5E2}`:                     {Offset: math.MinInt64, Rate: 150},
		`{"REMARK":2,"isWithoutSub":true}`:                                   {common: common{"2"}, WithoutSub: true},
		"{ 'remark' : 'a\n\"b\\'' ,, offset:1, }":                            {common: common{"a\n\"b'"}, Offset: 1},
		`{"groups":[{"name":"billing","retries":null},null,{"retries":0},]}`: {Groups: []group{*billing, {}}},
		`{"x":[1],"raw":{0:'a',{"k":1}:{"$ref":"$.x"}}}`:                     {Raw: []byte(`{"0":"a","{\"k\":1}":[1]}`)},
		`{"any":[9007199254740993],"Hidden":"x","-":"x"}`:                    {Any: []any{json.Number("9007199254740993")}},
		"{\"offset\":1, \"jstack\":\"goroutine \"1\":\n\tC:\\go\" }":         {Offset: 1, Stack: "goroutine \"1\":\n\tC:\\go"},
	}
}

func TestTheDialectIsReadLeniently(t *testing.T) {
	for body, want := range dialectCases() {
		var got sample
		require.NoError(t, Unmarshal([]byte(body), &got), body)
		require.Equal(t, want, got, body)
	}
}

func TestAbsentAndNullPropertiesKeepDefaults(t *testing.T) {
	defaults := func() sample { return sample{Offset: 4, Rate: 2, Queues: []messageQueue{queue(0)}, Next: &sample{}} }
	got := defaults()
	require.NoError(t, Unmarshal([]byte(`{"offset":null,"queues":null,"next":null}`), &got))
	require.Equal(t, defaults(), got)
}

func TestBodyErrorsSayWhere(t *testing.T) {
	for body, want := range map[string]string{
		``:                               "at byte 0: expected a value",
		`{"offset":1 "rate":2}`:          "at byte 12: expected ',' or '}'",
		`{"offset":01}`:                  "at byte 10: expected a value",
		`{"remark":"\q"}`:                "at byte 11: invalid escape",
		`{"remark":"a`:                   "unterminated string",
		`{} {}`:                          "at byte 3: unexpected text",
		`{"offset":9223372036854775808}`: "$.offset: 9223372036854775808 overflows int64",
		`{"offset":1.5}`:                 `$.offset: cannot read "1.5" as int64`,
		`{"next":{"queues":[{},{"queueId":2147483648}]}}`: "$.next.queues[1].queueId: 2147483648 overflows int32",
		`{"queues":{}}`:                             `$.queues: cannot read "{}" as slice`,
		`{"addrs":{"x":"h"}}`:                       `$.addrs["x"]: cannot read "x" as int64`,
		`{"offsets":{null:5}}`:                      `cannot read "null" as struct`,
		`{"offsets":{"null":5}}`:                    `cannot read "null" as struct`,
		`{"offsets":{{"$ref":"$.table.a.null"}:5}}`: `$ref "$.table.a.null" points at nothing`,
		`{"a":null,"offsets":{{"$ref":"$.a"}:5}}`:   "points at nothing",
		`{"next":{"$ref":"$.next"}}`:                "points at nothing",
		`{"next":{"$ref":"@"}}`:                     "nested deeper than 64 levels",
		`{"raw":{"$ref":"$"}}`:                      "nested deeper than 64 levels",
	} {
		require.ErrorContains(t, Unmarshal([]byte(body), new(sample)), want, body)
	}
	require.ErrorContains(t, Unmarshal([]byte(`{}`), sample{}), "not a pointer")
}

func TestEachDialectHasItsOwnLeniency(t *testing.T) {
	for text, want := range map[string][]Dialect{
		`{'a':[1,,2,],}`:   {Header, body, File},
		`{a:1,{"q":1}:2}`:  {body, File},
		"{\"a\":\"b\nc\"}": {Header, body},
		`{"a":/**/1} // c`: {File},
		"{\u00a0}":         {File},
		`{"a":007}`:        {File},
		`{"a":b}`:          nil,
		`{"a":1 "b":2}`:    nil,
	} {
		var accepting []Dialect
		for _, dialect := range []Dialect{Header, body, File} {
			s := NewScanner(text, dialect)
			s.Skip()
			if s.ExpectEnd(); s.Err() == nil {
				accepting = append(accepting, dialect)
			}
		}
		require.Equal(t, want, accepting, text)
	}
}

func TestBodyDepthLimitIsExact(t *testing.T) {
	nested := func(depth int) []byte { return []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth)) }
	var v any
	require.ErrorIs(t, Unmarshal(nested(maxDepth+1), &v), errTooDeep)
	require.NoError(t, Unmarshal(nested(maxDepth), &v))
	_, err := Marshal(v)
	require.NoError(t, err)
	_, err = Marshal([]any{v})
	require.ErrorIs(t, err, errTooDeep)
}

func allocatedBy(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestSmallBodyCannotClaimMuchMemory(t *testing.T) {
	doubling := `{"a0":"text"`
	for i := range 40 {
		doubling += fmt.Sprintf(`,"a%d":[{"$ref":"$.a%d"},{"$ref":"$.a%[2]d"}]`, i+1, i)
	}
	for _, body := range []string{
		doubling + `,"raw":{"$ref":"$.a40"}}`,
		`{"raw":` + strings.Repeat("{", 50) + `"a"` + strings.Repeat(":1}", 50) + `}`,
	} {
		allocated := allocatedBy(func() {
			require.ErrorIs(t, Unmarshal([]byte(body), new(sample)), errExpandsTooFar)
		})
		require.Less(t, allocated, uint64(32<<20))
	}
	var wide []struct{ Padding [4096]byte }
	require.ErrorIs(t, Unmarshal([]byte("["+strings.Repeat("{},", 1000)+"]"), &wide), errExpandsTooFar)
}

func TestEveryQueueOfALongListCanBeReferenced(t *testing.T) {
	const count = 5000
	var queues, offsets strings.Builder
	for i := range count {
		fmt.Fprintf(&queues, `{"queueId":%d},`, i)
		fmt.Fprintf(&offsets, `{"$ref":"$.queues[%d]"}:%[1]d,`, i)
	}
	var got sample
	require.NoError(t, Unmarshal(fmt.Appendf(nil, `{"queues":[%s],"offsets":{%s}}`, &queues, &offsets), &got))
	require.Len(t, got.Offsets, count)
	require.EqualValues(t, count-1, got.Offsets[messageQueue{QueueID: count - 1}])
}

func TestBodiesSurviveARoundTrip(t *testing.T) {
	type body struct {
		Offsets map[messageQueue]int64
		Tables  map[string]map[int32]uint64
		Groups  []group
		Bytes   []byte
	}
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Make[body]().Draw(t, "body")
		data, err := Marshal(want)
		require.NoError(t, err)
		var got body
		require.NoError(t, Unmarshal(data, &got))
		require.Equal(t, want, got)
	})
}

func FuzzUnmarshalBody(f *testing.F) {
	for body := range dialectCases() {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var raw json.RawMessage
		err := Unmarshal(data, &raw)
		if err == nil && raw != nil {
			require.True(t, json.Valid(raw), "a RawMessage holds standard JSON")
		}
		if err != nil && json.Valid(data) {
			require.Regexp(t, `\$ref|deeper|expands`, err.Error(), "standard JSON is readable")
		}
		var decoded sample
		if Unmarshal(data, &decoded) == nil {
			_, err = Marshal(decoded)
			require.NoError(t, err)
		}
	})
}
