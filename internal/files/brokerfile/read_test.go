package brokerfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/files/brokerfile"
)

// read names its files a, b, …, which say nothing of their content.
func read(texts ...string) (brokerfile.Tables, error) {
	var files []brokerfile.File
	for i, text := range texts {
		files = append(files, brokerfile.File{Name: string(rune('a' + i)), Data: []byte(text)})
	}
	return brokerfile.Read(files)
}

func mustRead(t *testing.T, texts ...string) brokerfile.Tables {
	t.Helper()
	tables, err := read(texts...)
	require.NoError(t, err, texts)
	return tables
}

const (
	offsets = "{\n\t\"offsetTable\":{\n\t\t\"orders@billing\":{0:42,2:40\n\t\t}\n\t}\n}"
	topics  = `{"topicConfigTable":{"orders":{"topicName":"orders","readQueueNums":2,"writeQueueNums":2}}}`
	groups  = `{"subscriptionGroupTable":{"billing":{"groupName":"billing"}}}`
)

func TestEveryFormOfAnOffsetFileGivesTheSameRows(t *testing.T) {
	want := brokerfile.Tables{Rows: []brokerfile.Row{{Group: "billing", Topic: "orders", Offsets: []int64{42, fsm.NoOffset, 40}}}}
	for _, text := range []string{
		offsets,
		"\ufeff" + strings.ReplaceAll(offsets, "\n", "\r\n"),
		"\xff\xfe" + strings.Join(strings.Split(offsets, ""), "\x00") + "\x00",
		`{"offsetTable":{"orders@billing":{"2":"40","0":42.0}}}`,
		`{OffsetTable:{'orders\u0040billing':{0:42,1:-1,2:40,3:-1,},"x@y":null}} // edited`,
		`{"offsetTable":{"orders@billing":{0:42,0:42,2:40},"orders@billing":{0:42,2:40}}}`,
		`{"dataVersion":{"counter":1},"groupTopicMap":{"billing":["orders"]},"offsetTable":{"orders@billing":{0:42,2:40}},"pullOffsetTable":{"orders@billing":{0:99}}}`,
	} {
		assert.Equal(t, want, mustRead(t, text), text)
	}
}

func TestRowsAreSortedAndKeepOddNames(t *testing.T) {
	tables := mustRead(t, `{"offsetTable":{"z@a":{},"t@a@broadcast":{0:1},"mq-1.example.com@a":{0:9223372036854775807}}}`)
	require.Equal(t, []brokerfile.Row{
		{Group: "a", Topic: "mq-1.example.com", Offsets: []int64{1<<63 - 1}},
		{Group: "a", Topic: "z"},
		{Group: "a@broadcast", Topic: "t", Offsets: []int64{1}},
	}, tables.Rows)
}

func TestAbsentFieldsTakeRocketMQsDefaults(t *testing.T) {
	tables := mustRead(t,
		`{"topicConfigTable":{"mq.local":{},"b":{"perm":"4","readQueueNums":16.0,"topicFilterType":"multi_tag","order":null,"new":[1],"attributes":{"+queue.type":"BatchCQ"}}}}`,
		`{"subscriptionGroupTable":{"billing":{"consumeEnable":false,"attributes":{}}}}`)
	b := fsm.NewTopicConfig("b", 16)
	b.Perm, b.FilterType, b.Attributes = 4, "MULTI_TAG", fsm.Attributes{"+queue.type": "BatchCQ"}
	billing := fsm.NewGroupConfig("billing")
	billing.ConsumeEnable = false
	require.Equal(t, brokerfile.Tables{Topics: []fsm.TopicConfig{b, fsm.NewTopicConfig("mq.local", 16)}, Groups: []fsm.GroupConfig{billing}}, tables)
}

func TestAnEmptyTableHoldsNothing(t *testing.T) {
	require.Zero(t, mustRead(t, `{"offsetTable":{}}`, `{"topicConfigTable":null}`, `{"subscriptionGroupTable":{},"forbiddenTable":{"g":{}}}`))
}

func TestReferencesAreFollowed(t *testing.T) {
	tables := mustRead(t,
		`{"offsetTable":{"t@a":{0:7},"t@b":{"$ref":"$.offsetTable.t\\@a"}}}`,
		`{"topicConfigTable":{"s":{"attributes":{"k":"v"}},"t":{"attributes":{"$ref":"$.topicConfigTable.s.attributes"}}}}`)
	require.Equal(t, brokerfile.Row{Group: "b", Topic: "t", Offsets: []int64{7}}, tables.Rows[1])
	require.Equal(t, fsm.Attributes{"k": "v"}, tables.Topics[1].Attributes)
}

func TestWhatIsNotImportedIsNamed(t *testing.T) {
	tables := mustRead(t,
		`{"subscriptionGroupTable":{},"forbiddenTable":{"billing":{"orders":2}}}`,
		`{"topicQueueMappingInfoMap":{"orders":{"epoch":1}}}`,
		`{"offsetTable":{3:10}}`,
		`{"exportTime":1,"topicConfigTable":{},"subscriptionGroupTable":{}}`)
	require.Equal(t, []string{
		"a: forbiddenTable bars groups from topics, which is not imported (billing)",
		"b: static topic mappings are not imported (orders)",
		"b: left out, since it holds static topic mappings",
		"c: left out, since it holds the progress of delayed messages",
		"d: exportMetadata -c sums queue counts across masters; if the cluster has several, import one broker's config folder instead",
	}, tables.Warnings)
}

func TestFilesMayOverlapOnlyWhereTheyAgree(t *testing.T) {
	require.Equal(t, mustRead(t, offsets, topics, groups), mustRead(t, groups, offsets, topics, topics, offsets, groups))
	for text, want := range map[string]string{
		strings.Replace(offsets, "42", "43", 1):                      "d: line 3, column 3: row orders@billing is ambiguous: it differs from the one in a: line 3, column 3",
		strings.Replace(topics, "2", "3", 1):                         "d: line 1, column 22: topic orders is ambiguous: it differs from the one in b: line 1, column 22",
		`{"subscriptionGroupTable":{"billing":{"retryMaxTimes":1}}}`: "d: line 1, column 28: group billing is ambiguous",
	} {
		_, err := read(offsets, topics, groups, text)
		assert.ErrorContains(t, err, want)
	}
}

func TestBadContentIsRefusedWithItsPlaceAndCause(t *testing.T) {
	row := func(text string) string { return "{\"offsetTable\":{\n" + text + "}}" }
	topic := func(fields string) string { return "{\"topicConfigTable\":{\"t\":{\n" + fields + "}}}" }
	for text, want := range map[string]string{
		"":                                   "the file is empty",
		"{}":                                 "line 1, column 1: found no offsetTable",
		"[1]":                                "line 1, column 1: found no offsetTable",
		`{"offsetTable":{3:10}}`:             "the file holds the progress of delayed messages",
		`{"offsetTable":[]}`:                 "line 1, column 16: offsetTable must be an object",
		row(`"t":{0:1}`):                     `line 2, column 1: the key "t" must be topic@group, but its group is missing`,
		row(`"t@g":5`):                       `line 2, column 7: "t@g" in offsetTable must be an object`,
		row(`"t@g":{16384:1}`):               `line 2, column 8: t@g: the queue id "16384" must be a whole number from 0 to 16383`,
		row(`"t@g":{0:null}`):                `line 2, column 8: t@g: queue 0 has the offset "null"`,
		row(`"t@g":{0:-2}`):                  `line 2, column 8: t@g: queue 0 has the offset "-2"`,
		row(`"t@g":{0:1.2e15}`):              `line 2, column 8: t@g: queue 0 has the offset "1.2e15"`,
		row(`"t@g":{0:9223372036854775808}`): `line 2, column 8: t@g: queue 0 has the offset "9223372036854775808"`,
		row(`"t@g":{0:-1,"0":2}`):            "line 2, column 13: t@g: queue 0 is ambiguous: it is given both -1 and 2",
		row(`"t@g":{0:1},"t@g":{0:2}`):       "line 2, column 13: row t@g is ambiguous",
		row(`"t@g":{"$ref":"$.gone"}`):       "line 2, column 7: cannot follow the file's references",
		topic(`"topicName":"u"`):             `line 2, column 13: topic t: topicName is "u", which makes the name ambiguous`,
		topic(`"readQueueNums":16385`):       "line 2, column 17: topic t: readQueueNums is 16385; it must be from 0 to 16384",
		topic(`"order":true,"perm":"rw"`):    `line 2, column 21: topic t: perm: cannot read "rw"`,
		topic(`"perm":6,"perm":4`):           "line 2, column 10: perm is ambiguous: it is given as both 6 and 4",
		topic(`"topicFilterType":"x"`):       `line 2, column 19: topic t: topicFilterType is "x"`,
	} {
		_, err := read(text)
		assert.ErrorContains(t, err, "a: "+want, text)
	}
}

func TestTheLastQueueIsAccepted(t *testing.T) {
	tables := mustRead(t, `{"offsetTable":{"t@g":{16383:1}},"topicConfigTable":{"t":{"readQueueNums":16384}}}`)
	require.Len(t, tables.Rows[0].Offsets, fsm.MaxQueues)
	require.EqualValues(t, fsm.MaxQueues, tables.Topics[0].ReadQueues)
}

func TestAFileCutOffAnywhereIsRefusedAsThat(t *testing.T) {
	for _, text := range []string{offsets, topics, groups} {
		for end := 1; end < len(text); end++ {
			_, err := read(text[:end])
			require.ErrorContains(t, err, "the file is cut off", text[:end])
		}
	}
}

func TestASmallFileCannotClaimUnboundedMemory(t *testing.T) {
	_, err := read(`{"offsetTable":{` + strings.Repeat(`"t@g":{16383:1},`, 2049) + "}}")
	require.ErrorContains(t, err, "the import spans more than 33554432 queues")
	_, err = read(`{"offsetTable":{` + strings.Repeat(`a:0,`, 2_000_001) + "}}")
	require.ErrorContains(t, err, "the import has more than 2000000 topics, groups and rows")
}

func BenchmarkReadAMillionOffsets(b *testing.B) {
	for _, queues := range []int{1, 16} {
		text := []byte(`{"offsetTable":{`)
		for row := range 1_000_000 / queues {
			text = fmt.Appendf(text, "\n\t\t\"topic-%d@group-%d\":{", row%500, row/500)
			for queue := range queues {
				text = fmt.Appendf(text, "%d:%d,", queue, 1_000_000+row)
			}
			text = append(text, "\n\t\t},"...)
		}
		files := []brokerfile.File{{Name: "f", Data: append(text, "}}"...)}}
		b.Run(fmt.Sprintf("%d to a row", queues), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := brokerfile.Read(files)
				require.NoError(b, err)
			}
		})
	}
}

func TestARetryPolicysTypeIsOneThatRocketMQHas(t *testing.T) {
	tables, err := read(`{"subscriptionGroupTable":{"g":{"groupRetryPolicy":{"type":"exponential"}}}}`)
	require.NoError(t, err)
	require.Equal(t, "EXPONENTIAL", tables.Groups[0].RetryPolicy.Type)
	_, err = read(`{"subscriptionGroupTable":{"g":{"groupRetryPolicy":{"type":"LINEAR"}}}}`)
	require.ErrorContains(t, err, `line 1, column 52: group g: groupRetryPolicy has the type "LINEAR"`)
}
