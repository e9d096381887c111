//go:build interop

package interop

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// sender is a member's number, or admin.
type sender = int

const (
	memberCount        = 3
	admin       sender = memberCount
)

// side is one of the two systems under comparison. On Gantry each member is on a node of its own.
type side struct {
	t          *testing.T
	target     *target
	nameServer *remoting.Conn
	conns      [memberCount + 1]*remoting.Conn
}

func newSide(t *testing.T, g *target) *side {
	t.Helper()
	s := &side{t: t, target: g, nameServer: dial(t, g.nameServer, nil)}
	for from := range s.conns {
		s.connect(from)
	}
	return s
}

func (s *side) connect(from sender) {
	brokers := s.target.brokers()
	s.conns[from] = dial(s.t, brokers[from%len(brokers)], func(*remoting.Conn) remoting.Session { return scriptedMember{} })
}

// scriptedMember gives fixed answers to a server's questions.
type scriptedMember struct{}

func (scriptedMember) Closed() {}

func (scriptedMember) Serve(r *remoting.Request) {
	queue := body.MessageQueue{BrokerName: brokerName, Topic: r.Fields.Get("topic")}
	reply := object{"properties": object{"asked": r.Fields.Get("clientId")}}
	if r.Code == remoting.GetClientConsumerStatus {
		reply = object{"messageQueueTable": map[body.MessageQueue]int64{queue: 1<<53 + 1}}
	}
	r.Reply(withBody(request(remoting.Success), reply))
}

// outcome is a decoded reply and the state after it.
type outcome struct {
	Code   remoting.Code
	Fields map[string]string
	Body   object
	Tables tables
	// Says is a phrase that a rule requires of the remark. No tool reads remarks, so the rest is not compared.
	Says string

	remark string
}

// tables is everything that a side stores.
type tables struct {
	Topics  object                   `json:"topicConfigTable"`
	Groups  object                   `json:"subscriptionGroupTable"`
	Offsets map[string]map[int]int64 `json:"offsetTable"` // by topic@group and queue
}

func (s *side) tables() tables {
	all := tables{object{}, object{}, map[string]map[int]int64{}}
	for _, code := range []remoting.Code{remoting.GetAllTopicConfig, remoting.GetAllGroupConfig, remoting.GetAllConsumerOffset} {
		reply := call(s.t, s.conns[admin], request(code))
		require.NoError(s.t, fastjson.Unmarshal(reply.Body, &all), reply.Remark)
	}
	return all
}

func (s *side) send(st step) outcome {
	if st.paged {
		return s.readPages(st.Command)
	}
	conn := s.conns[st.from]
	if slices.Contains([]remoting.Code{
		remoting.PutKVConfig, remoting.GetKVConfig, remoting.DeleteKVConfig, remoting.GetKVList, remoting.GetRoute,
		remoting.GetClusterInfo, remoting.GetTopicList, remoting.GetTopicsByCluster, remoting.DeleteTopicInNameServer,
		remoting.GetSystemTopicsFromNameServer,
	}, st.Code) {
		conn = s.nameServer
	}
	reply := call(s.t, conn, st.Command)
	o := outcome{Code: reply.Code, remark: reply.Remark, Fields: map[string]string{}, Body: object{}}
	for _, field := range reply.Fields {
		o.Fields[field.Key] = field.Value
	}
	if len(reply.Body) > 0 {
		require.NoError(s.t, fastjson.Unmarshal(reply.Body, &o.Body), "%s", reply.Body)
	}
	return o
}

// readPages lists topics as the 5.5 tool does, with a page size that leaves one for the last page.
func (s *side) readPages(req *remoting.Command) outcome {
	size, names := max(1, len(s.tables().Topics)-1), object{}
	for {
		reply := call(s.t, s.conns[admin], request(req.Code, "topicSeq", len(names), "maxTopicNum", size, "dataVersion", ""))
		var page tables
		require.NoError(s.t, fastjson.Unmarshal(reply.Body, &page), reply.Remark)
		maps.Copy(names, page.Topics)
		if int64(len(names)) >= number(reply, "totalTopicNum")-1 {
			return outcome{Fields: map[string]string{}, Body: object{"topicConfigTable": names}}
		}
		require.NotEmpty(s.t, page.Topics, "the tool would ask for ever")
	}
}

// comparable returns the outcome as plain JSON values, less what no client can tell apart.
func (o outcome) comparable() any {
	var plain any
	copyThroughJSON(o, &plain)
	return canonical(plain)
}

func (o outcome) String() string {
	text, _ := json.MarshalIndent(o.comparable(), "", " ") // It came from JSON.
	return string(text)
}

func (o outcome) clone() (c outcome) {
	copyThroughJSON(o, &c)
	return c
}

func copyThroughJSON(from, to any) {
	text, err := json.Marshal(from)
	if err == nil {
		decoder := json.NewDecoder(strings.NewReader(string(text)))
		decoder.UseNumber()
		err = decoder.Decode(to)
	}
	if err != nil {
		panic(err)
	}
}

// canonical sorts lists, which are all sets here, drops empty collections, and
// masks the values that differ even between two real brokers.
func canonical(value any) any {
	switch v := value.(type) {
	case object:
		for key, child := range v {
			if slices.Contains([]string{"dataVersion", "clientAddr", "brokerAddr"}, key) {
				child = "present"
			}
			if v[key] = canonical(child); v[key] == nil {
				delete(v, key)
			}
		}
		if len(v) == 0 {
			return nil
		}
	case []any:
		for i := range v {
			v[i] = canonical(v[i])
		}
		v = slices.DeleteFunc(v, func(element any) bool { return element == nil })
		slices.SortFunc(v, func(a, b any) int { return cmp.Compare(jsonText(a), jsonText(b)) })
		if len(v) == 0 {
			return nil
		}
		return v
	case json.Number:
		return json.Number(strings.TrimSuffix(string(v), ".0"))
	}
	return value
}

func jsonText(value any) string {
	text, _ := json.Marshal(value) // It came from JSON.
	return string(text)
}
