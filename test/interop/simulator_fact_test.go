//go:build interop

package interop

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// unsimulated lists, by request, the facts that the simulator may leave out. What it does say must be true.
var unsimulated = map[remoting.Code]*regexp.Regexp{
	remoting.GetBrokerConfig:      regexp.MustCompile(`^(body|field\.version)`),
	remoting.GetBrokerRuntimeInfo: regexp.MustCompile(`^body`),
	remoting.GetConsumeTimeSpan:   regexp.MustCompile(`TimeStampStr$`),
	remoting.PopMessage:           regexp.MustCompile(`^field\.orderCountInfo`),
	// 4.9 creates this topic when it first checks transactions.
	remoting.GetAllTopicConfig: regexp.MustCompile(`^body\.(mappingDataVersion|topicConfigTable\.RMQ_SYS_TRANS_HALF_TOPIC)`),
	// The broker's own groups keep offsets in its own topics.
	remoting.GetAllConsumerOffset: regexp.MustCompile(`^body\.(dataVersion|groupTopicMap|pullOffsetTable|.*@CID_RMQ_SYS_)`),
}

func isUnsimulated(code remoting.Code, path string) bool {
	return unsimulated[code] != nil && unsimulated[code].MatchString(path)
}

// measuredPath matches the facts that depend on speed, or on what a broker writes for itself.
var measuredPath = regexp.MustCompile(`Tps$|\.(commitLogMaxOffset|dispatchBehindBytes|indexLastUpdatePhyoffset|reviveQid|dataVersion\.(counter|timestamp))$`)

// glossary names the values of one cluster that cannot equal the other's: addresses, places in
// the commit log, message ids and times. A value keeps its first name, so its reuse shows.
type glossary struct {
	values map[string]string    // by <kind name>
	names  map[[2]string]string // by kind and value
}

func newGlossary() *glossary {
	return &glossary{values: map[string]string{}, names: map[[2]string]string{}}
}

func (g *glossary) define(kind, name, value string) {
	term := "<" + kind + " " + name + ">"
	if g.values[term] = value; g.names[[2]string{kind, value}] == "" {
		g.names[[2]string{kind, value}] = term
	}
}

func (g *glossary) defineMessage(name, id string, place, storeMillis int64) {
	g.define("id", name, id)
	g.define("place", name, fmt.Sprint(place))
	g.define("time", name, fmt.Sprint(storeMillis))
	g.define("before", name, fmt.Sprint(storeMillis-1))
	g.define("after", name, fmt.Sprint(storeMillis+1))
}

// spellOut puts this cluster's values in place of the names in a request's fields.
func (g *glossary) spellOut(req *remoting.Command) *remoting.Command {
	spelled := *req
	spelled.Fields = slices.Clone(req.Fields)
	for i, field := range spelled.Fields {
		if value, found := g.values[field.Value]; found {
			spelled.Fields[i].Value = value
		}
	}
	return &spelled
}

var (
	storeTimePath    = regexp.MustCompile(`(storeTime|lastUpdateTimestamp|lastTimestamp|TimeStamp|field\.timestamp)$`)
	receiptVariables = regexp.MustCompile(` \d{13} (\d+) \d+ `)
	anyUnixMillis    = regexp.MustCompile(`^\d{13}$`)
)

// name returns a value as it is compared.
func (g *glossary) name(path, value string) string {
	kinds := []string{"address", "id"}
	switch {
	case strings.HasSuffix(path, ".place"):
		kinds = []string{"place"}
	case storeTimePath.MatchString(path):
		kinds = []string{"time"}
	case strings.HasSuffix(path, ".POP_CK"):
		return receiptVariables.ReplaceAllString(value, " <time> $1 <revive queue> ")
	case strings.HasSuffix(path, ".listenPort"):
		value = "127.0.0.1:" + value
	}
	for _, kind := range kinds {
		if term, found := g.names[[2]string{kind, value}]; found {
			return term
		}
	}
	switch {
	case measuredPath.MatchString(path):
		return "<measured>"
	case strings.HasSuffix(path, ".place"):
		return "<another place>"
	case anyUnixMillis.MatchString(value):
		return "<another time>"
	case strings.HasSuffix(path, ".delayTime") && value != "0":
		return "<an age>"
	case strings.HasPrefix(value, "127.0.0.1:"):
		return "<a client>"
	default:
		return value
	}
}

// facts flattens a command to values by path. Of a refusal it takes the code alone, and of
// remarks those that name a pull's outcome.
func (g *glossary) facts(t *testing.T, req, reply *remoting.Command) map[string]string {
	t.Helper()
	facts := map[string]string{"code": fmt.Sprint(reply.Code)}
	pulled := reply.Fields.Get("nextBeginOffset") != ""
	if reply.Response && reply.Code != remoting.Success && !pulled {
		return facts
	}
	note := func(path, value string) { facts[path] = g.name(path, value) }
	for _, field := range reply.Fields {
		note("field."+field.Key, field.Value)
	}
	if pulled {
		note("remark", reply.Remark)
	}
	switch {
	case len(reply.Body) == 0:
	case pulled, req.Code == remoting.ViewMessage, req.Code == remoting.QueryMessage, req.Code == remoting.PopMessage, reply.Code == remoting.ConsumeMessageDirectly:
		for i, r := range readRecords(t, reply.Body) {
			r.flatten(fmt.Sprint("record", i), note)
		}
	case req.Code == remoting.GetBrokerConfig:
		for line := range strings.Lines(string(reply.Body)) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
			note("body."+name, value)
		}
	default:
		var tree any
		require.NoError(t, fastjson.Unmarshal(reply.Body, &tree), "request %d", req.Code)
		flattenJSON("body", tree, note)
	}
	return facts
}

// flattenJSON takes lists for sets, which all of RocketMQ's here are.
func flattenJSON(path string, tree any, note func(path, value string)) {
	switch node := tree.(type) {
	case nil:
	case object:
		for key, child := range node {
			flattenJSON(path+"."+key, child, note)
		}
	case []any:
		for _, child := range node {
			label := child
			if element, ok := child.(object); ok {
				label = fmt.Sprint(element["brokerName"], element["clientId"], element["queueId"], element["messageQueue"])
			}
			flattenJSON(fmt.Sprintf("%s[%v]", path, label), child, note)
		}
	case json.Number:
		note(path, strings.TrimSuffix(node.String(), ".0"))
	default:
		note(path, fmt.Sprint(node))
	}
}

// wireRecord is a message in a reply, read without the help of the simulator or of Gantry.
type wireRecord struct {
	head struct {
		Size, Magic, CRC, Queue, Flag int32
		Offset, Place                 int64
		SysFlag                       int32
		BornMillis                    int64
		BornHost                      wireHost
		StoreMillis                   int64
		StoreHost                     wireHost
		ReconsumeTimes                int32
		Prepared                      int64
		BodySize                      int32
	}
	body, topic, properties []byte
}

type wireHost struct {
	IP   [4]byte
	Port int32
}

func (h wireHost) String() string { return fmt.Sprint(netip.AddrFrom4(h.IP), ":", h.Port) }

func readRecords(t *testing.T, data []byte) (records []wireRecord) {
	t.Helper()
	for rest := bytes.NewBuffer(data); rest.Len() > 0; {
		var r wireRecord
		before := rest.Len()
		require.NoError(t, binary.Read(rest, binary.BigEndian, &r.head))
		r.body = rest.Next(int(r.head.BodySize))
		r.topic = rest.Next(int(rest.Next(1)[0]))
		r.properties = rest.Next(int(binary.BigEndian.Uint16(rest.Next(2))))
		require.EqualValues(t, before-rest.Len(), r.head.Size)
		records = append(records, r)
	}
	return records
}

// delayProperties are left on a message by its wait in a schedule, which the simulator lacks.
var delayProperties = []string{"DELAY", "REAL_TOPIC", "REAL_QID", "WAIT"}

func (r wireRecord) flatten(path string, note func(path, value string)) {
	h := r.head
	for name, value := range (object{
		"magic": h.Magic, "crc": h.CRC, "queue": h.Queue, "flag": h.Flag, "offset": h.Offset, "place": h.Place, "sysFlag": h.SysFlag,
		"bornTime": h.BornMillis, "bornHost": h.BornHost, "storeTime": h.StoreMillis, "storeHost": h.StoreHost,
		"reconsumeTimes": h.ReconsumeTimes, "prepared": h.Prepared, "topic": string(r.topic),
		"body": fmt.Sprintf("%.20s, %d bytes, sum %s", r.body, len(r.body), strconv.FormatUint(uint64(crc32.ChecksumIEEE(r.body)), 16)),
	}) {
		note(path+"."+name, fmt.Sprint(value))
	}
	for pair := range strings.SplitSeq(string(r.properties), "\x02") {
		if name, value, found := strings.Cut(pair, "\x01"); found && (h.ReconsumeTimes == 0 || !slices.Contains(delayProperties, name)) {
			note(path+".property."+name, value)
		}
	}
}
