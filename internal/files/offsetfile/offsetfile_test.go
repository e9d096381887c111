package offsetfile_test

import (
	"encoding/binary"
	"encoding/json"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/files/offsetfile"
)

func read(text string) ([]offsetfile.Offset, error) {
	list, err := offsetfile.Read("f", []byte(text))
	return list.Offsets, err
}

func markedUTF16(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = binary.LittleEndian.AppendUint16(data, unit)
	}
	return string(data)
}

func TestEveryFormOfAListGivesTheSameOffsets(t *testing.T) {
	want := []offsetfile.Offset{{Topic: "orders", Queue: 0, Offset: 42}, {Topic: "orders", Queue: 1, Offset: 1234567}}
	for name, text := range map[string]string{
		"plain":              "topic,queue,offset\norders,0,42\norders,1,1234567\n",
		"no header":          "orders,0,42\norders,1,1234567",
		"title, no header":   "Billing, before the release\n\norders,0,42\norders,1,1234567",
		"semicolons":         "\ufefftopic;queue;offset\r\norders;0;42,0\r\norders;1;1.234.567\r\n",
		"commas in a number": "orders;0;42\norders;1;1,234,567\n",
		"tabs":               "note\ttopic\tqueue\toffset\n\torders\t0\t42\nx\torders\t1\t1 234 567\n",
		"sep line":           "sep=:\ntopic:queue:offset\norders:0:42\norders:1:1234567\n",
		"order and case":     "Consumer Offset,QUEUE_ID,Topic Name\n42,0,orders\n1234567,1,orders\n",
		"titles and blanks":  "\"Offsets, billing\",,\nYear,2026,\n,,\ntopic,queueId,offset\n\norders,0,42\n,,\n  \norders,1,1234567\n\n",
		"Chinese title":      "订单\ntopic,queue,offset\norders,0,42\norders,1,1234567\n",
		"PowerShell":         "#TYPE System.Object\n\"topic\",\"queue\",\"offset\"\n\"orders\",\"0\",\"42\"\n\"orders\",\"1\",\"1234567\"\n",
		"Excel, UTF-16":      markedUTF16("订单\r\ntopic\tqueue\toffset\r\norders\t0\t42\r\norders\t1\t1234567\r\n"),
		"JSON, UTF-16":       markedUTF16("[\r\n{\"topic\":  \"orders\",\"queue\":  0,\"offset\":  42},\r\n{\"topic\":  \"orders\",\"queue\":  1,\"offset\":  1234567}\r\n]\r\n"),
		"spaces":             "topic, queue, offset\norders , 0, \"42\"\norders, 1 , 1234567 \n",
		"other columns":      ",topic,queue,broker offset,offset,\n1,orders,0,99,42,\n2,orders,1,99,1234567,\n",
		"kept as text":       "topic,queue,offset\norders,0,'42\norders,1.0,\"=\"\"1234567\"\"\"\n",
		"comment":            "topic,queue,offset\norders,0,42\n#orders,2,7\norders,1,1234567\n",
		"joined files":       "topic,queue,offset\norders,0,42\n\ufefftopic,queue,offset\norders,0,42\norders,1,1234567\n",
		"JSON":               `[{"topic":"orders","queue":0,"offset":42},{"topic":"orders","queue":1,"offset":1234567}]`,
		"loose JSON":         `[{Topic:'orders',queueId:"0",offset:42.0,lag:{}},{"topic":"orders","queue":1,"offset":"1234567","broker":null},]`,
		"JSON lines":         "{\"topic\":\"orders\",\"queue\":0,\"offset\":42}\n{\"topic\":\"orders\",\"queue\":1,\"offset\":1234567}\n",
	} {
		got, err := read(text)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestWhatToolsSaveIsReadFromTheConsumersColumn(t *testing.T) {
	onA := []offsetfile.Offset{{Broker: "a", Topic: "shop.sales", Offset: 7}, {Broker: "a", Topic: "shop.sales", Queue: 2, Offset: 8}}
	ofTill := []offsetfile.Offset{{Group: "till", Topic: "sales", Offset: 7}, {Group: "till", Topic: "sales", Queue: 2, Offset: 8}}
	for name, c := range map[string]struct {
		text  string
		want  []offsetfile.Offset
		saved bool
	}{
		"mqadmin": {`RocketMQLog:WARN No appenders could be found for logger.
#Topic        #Broker Name  #QID  #Broker Offset  #Consumer Offset  #Client IP   #Diff  #Inflight #LastTime
shop.sales    a             0     50              7                 10.0.0.7     43     0         2026-01-30 09:00:00
shop.sales    a             2     50              8                 N/A          42     0         N/A

Consume TPS: 0.00
Consume Diff Total: 85
`, onA, true},
		"mqadmin, pasted": {"#Topic #Broker Name #QID #Broker Offset #Consumer Offset #Diff #LastTime\n" +
			"shop.sales a 0 50 7 43 2026-01-30 09:00:00\n\nshop.sales a 2 50 8 42\n", onA, true},
		"group describe": {`TOPIC       BROKER  QUEUE  OFFSET  END  LAG  BEHIND  NOTE
shop.sales  a       0      7       50   43   5s      3 expired unread
shop.sales  a       1      none    50   50   -       -
shop.sales  a       2      8       50   42   5s      as last read
Total lag: 135.
On a, the broker keeps the offsets, and Gantry follows them.

CLIENT      LANGUAGE  ADDRESS      CONNECTED TO  TOPICS
10.0.0.7@1  JAVA      10.0.0.7:50  n1,n2         %RETRY%till,shop.sales
`, onA, true},
		"by hand": {"Topic\u00a0\u00a0Broker name  Queue id  Offset  Note\n-----\nshop.sales  a  0  7  why: stuck.\nshop.sales  a  2  8  -\n", onA, false},
		"Java client": {`{"offsetTable":{{"brokerName":"a","queueId":0,"topic":"shop.sales"}:7,{"brokerName":"a","queueId":1,"topic":"shop.sales"}:-1,
			{"brokerName":"a","queueId":2,"topic":"shop.sales"}:8}}`, onA, true},
		"Go client": {`{"offsetTable":{"{\"topic\":\"shop.sales\",\"brokerName\":\"a\",\"queueId\":0}":7,
			"{\"topic\":\"shop.sales\",\"brokerName\":\"a\",\"queueId\":2}":8}}`, onA, true},
		"Kafka's table": {`
GROUP TOPIC PARTITION  CURRENT-OFFSET  LOG-END-OFFSET  LAG  CONSUMER-ID  HOST  CLIENT-ID
till  sales 0          7               50              43   -            -     -
till  sales 1          -               50              -    -            -     -
till  sales 2          8               50              42   -            -     -
`, ofTill, true},
		"Kafka's export":     {"till,sales,0,7\ntill,sales,2,8\n", ofTill, false},
		"Kafka's columns":    {"GROUP,TOPIC,PARTITION,CURRENT-OFFSET,LOG-END-OFFSET\ntill,sales,0,7,50\ntill,sales,2,8,50\n", ofTill, false},
		"current beside new": {"group,topic,queue,current offset,new offset\ntill,sales,0,1,7\ntill,sales,2,1,8\n", ofTill, false},
		"current in JSON":    {`[{group:"till",topic:"sales",partition:0,currentOffset:7},{group:"till",topic:"sales",partition:2,currentOffset:1,offset:8}]`, ofTill, false},
	} {
		got, err := offsetfile.Read("f", []byte(c.text))
		require.NoError(t, err, name)
		assert.Equal(t, offsetfile.List{Offsets: c.want, Saved: c.saved}, got, name)
	}
}

func TestAbsentColumnsAreBlank(t *testing.T) {
	got, err := read("queue,offset\n3,9223372036854775807\n")
	require.NoError(t, err)
	require.Equal(t, []offsetfile.Offset{{Queue: 3, Offset: 1<<63 - 1}}, got)

	got, err = read("group,broker,topic,queue,offset\nbilling,a,orders,0,1\nbilling,b,orders,0,2\n")
	require.NoError(t, err)
	require.Equal(t, []offsetfile.Offset{
		{Group: "billing", Broker: "a", Topic: "orders", Offset: 1}, {Group: "billing", Broker: "b", Topic: "orders", Offset: 2},
	}, got)
}

func TestADescribedGroupCanBeGivenToAnother(t *testing.T) {
	described, err := json.Marshal(api.Group{
		Name:    "billing",
		Members: []api.Member{{ClientID: "c", Topics: []string{"orders"}}},
		Offsets: []api.QueueOffset{{Queue: api.Queue{Broker: "broker-a", Topic: "orders", ID: 2}, Offset: 1<<53 + 1}},
	})
	require.NoError(t, err)
	got, err := read(string(described))
	require.NoError(t, err)
	require.Equal(t, []offsetfile.Offset{{Broker: "broker-a", Topic: "orders", Queue: 2, Offset: 1<<53 + 1}}, got)
}

func TestDoubtfulFilesAreRefusedWithTheLineAndCause(t *testing.T) {
	const header = "topic,queue,offset\n"
	for text, want := range map[string]string{
		"":                                 "the file is empty",
		header:                             "the file lists no offsets",
		"[]":                               "the file lists no offsets",
		"hello":                            "line 1: found neither a header",
		header + "t,0,1.234":               `line 2, column 3: the offset "1.234" is ambiguous`,
		header + "t,0,1.000":               `line 2, column 3: the offset "1.000" is ambiguous`,
		header + `t,0,"1,234"`:             `line 2, column 3: the offset "1,234" is ambiguous`,
		header + "t,0,1,234":               "line 2, column 4: the row has 4 cells but line 1 has 3",
		header + "t,0,1.2E+15":             `line 2, column 3: the offset "1.2E+15" may have lost digits`,
		header + "t,0,4.5":                 `line 2, column 3: the offset "4.5" is not a whole number`,
		header + "t,0,-1":                  `line 2, column 3: the offset "-1" is not a whole number of 0 or more`,
		header + "t,0,9223372036854775808": `line 2, column 3: the offset "9223372036854775808" is too large`,
		header + "t,0,1\nt,1":              "line 3, column 3: the offset is missing",
		header + "t,0,1\n,1,2":             "line 3, column 1: the topic is missing",
		"orders,0,1,234":                   "line 1: with no header above it",
		"TOPIC  QUEUE  OFFSET  LAG\nt  0  1  2\nt  1  3": "line 3, column 1: the row has 3 cells, but the header on line 1 has 4",
		"topic queue offset\nt 0 1 234":                  "line 2, column 1: the row has 4 cells",
		"TOPIC  QUEUE  OFFSET\nt  x  1":                  `line 2, column 2: the queue "x" is not`,
		"#Topic  #QID  #Broker Offset\nt  0  90":         "line 1: found neither a header",
		`[{topic:"t",qid:0,new:1},{qid:1,new:1}]`:        "line 1, column 31: only one of this entry and the first has a topic",
		header + "t,16384,1":                             "line 2, column 2: the queue is 16384; it must be from 0 to 16383",
		header + "t,0,1\n\nt,0,2":                        "line 4, column 3: queue 0 is ambiguous: it is given 2 here and 1 in f: line 2",
		header + "t,0,1\n\"t,1,2\nt,2,3":                 "line 3: a quote is misplaced or never closed",
		"queue,offset\n0,1\n#REF!,2":                     `line 3, column 1: the queue "#REF!" is not`,
		"topic,queue,offset,new offset\n":                `line 1, column 4: the offset is ambiguous: both "offset" and "new offset"`,
		"topic,queue,broker offset\nt,0,1":               "line 1: the header has no offset column",
		"t,0\nt,1,5":                                     "line 1: with no header above it, a row must be topic,queue,offset",
		"t,0,1.234\nt,1,5":                               `line 1, column 3: the offset "1.234" is ambiguous`,
		"t,0,1\n" + header + "t,1,2":                     `line 2, column 2: the queue "queue" is not`,
		`[{"queue":0}]`:                                  "line 1, column 2: found no offset",
		`[{"queue":0,"offset":1e3}]`:                     `line 1, column 22: the offset "1e3" may have lost digits`,
		`[{"queue":0,"offset":1,"offset":2}]`:            "line 1, column 24: the offset is ambiguous",
		`[{"queue":0,"offset":1}`:                        "line 1, column 24: the file is cut off",
		`{"offsetTable":{"t@billing":{"0":1}}}`:          "line 1, column 2: this is a broker's file",
	} {
		_, err := read(text)
		assert.ErrorContains(t, err, "f: "+want, text)
	}
}

func TestAGarbledColumnNameIsNotTakenForAnother(t *testing.T) {
	_, err := read("queue,\xbe\xc9offset\n0,1\n") // 旧offset, the old offset, in GBK.
	require.EqualError(t, err, "f: line 1, column 7: the file is not UTF-8 text; save it as UTF-8")
}

func FuzzAcceptedOffsetsAreUsable(f *testing.F) {
	f.Add("title\nsep=;\ntopic;queue;offset\nt;0;1 000\n")
	f.Add("sep=,\nt,0,\"1,234.00\"\n")
	f.Add(`{"offsets":[{"topic":"t","queue":0,"offset":1}]}`)
	f.Add("#Topic #QID #Consumer Offset #LastTime\nt 0 1 N/A\n")
	f.Fuzz(func(t *testing.T, text string) {
		offsets, err := read(text)
		if err != nil {
			require.Regexp(t, "^f: ", err.Error())
			return
		}
		require.NotEmpty(t, offsets)
		for _, o := range offsets {
			require.NoError(t, fsm.CheckQueueID("queue", int64(o.Queue)))
			require.GreaterOrEqual(t, o.Offset, int64(0))
		}
	})
}
