//go:build interop

package interop

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// prediction is Gantry's expected outcome while the rules work on it. It starts as the broker's.
type prediction struct {
	outcome
	step step
	s    *sequence // its tables are those from before the step
	got  outcome   // only for values that no rule can know, such as addresses and times
}

// rule is one row of the table of differences in docs/compatibility.md.
type rule struct {
	id   string
	edit func(*prediction)
}

var rules = []rule{
	{"built-ins", (*prediction).builtIns},
	{"unused-fields", (*prediction).unusedFields},
	{"node-addresses", (*prediction).nodeAddresses},
	{"bad-input", (*prediction).badInput},
	{"atomic-lists", (*prediction).atomicLists},
	{"lenient-config", (*prediction).lenientConfig},
	{"retry-order", (*prediction).retryOrder},
	{"empty-namespace", (*prediction).emptyNamespace},
	{"last-page", (*prediction).lastPage},
	{"reads-create-nothing", (*prediction).readsCreateNothing},
	{"deleted-group", (*prediction).deletedGroup},
	{"implied-group", (*prediction).impliedGroup},
	{"one-row-per-client", (*prediction).oneRowPerClient},
	{"status-errors", (*prediction).statusErrors},
	{"no-sends", (*prediction).noSends},
	{"no-offset", (*prediction).noOffset},
	{"commit-unknown", (*prediction).commitUnknown},
	{"commit-minus-one", (*prediction).commitMinusOne},
	{"commit-after-reset", (*prediction).commitAfterReset},
	{"no-range", (*prediction).noRange},
	{"queue-end", (*prediction).queueEnd},
	{"unknown-time", (*prediction).unknownTime},
	{"in-flight", (*prediction).inFlight},
	{"clone-all", (*prediction).cloneAll},
	{"clone-nothing", (*prediction).cloneNothing},
	{"clone-settings", (*prediction).cloneSettings},
}

// predict also returns the rules that changed something for the first time.
func (s *sequence) predict(st step, theirs, got outcome) (want outcome, applied []string) {
	p := prediction{outcome: theirs.clone(), step: st, s: s, got: got}
	p.remark = theirs.remark
	var before any
	for _, r := range rules {
		if s.used[r.id] { // Comparing costs more than the requests do.
			r.edit(&p)
			before = nil
			continue
		}
		if before == nil {
			before = p.comparable()
		}
		r.edit(&p)
		if after := p.comparable(); !reflect.DeepEqual(before, after) {
			applied, before = append(applied, r.id), after
		}
	}
	return p.outcome, applied
}

func (p *prediction) is(codes ...remoting.Code) bool { return slices.Contains(codes, p.step.Code) }
func (p *prediction) field(name string) string       { return p.step.Fields.Get(name) }

// answered is for the requests with one of codes that are well formed and succeed.
func (p *prediction) answered(codes ...remoting.Code) bool {
	return p.is(codes...) && p.Code == remoting.Success && p.step.badField == ""
}

// refuse expects an error that says something and changes nothing.
func (p *prediction) refuse(code remoting.Code, says string) {
	if p.Code != code || !strings.Contains(p.remark, says) {
		p.outcome = outcome{Code: code, Says: says, Tables: outcome{Tables: p.s.tables}.clone().Tables}
	}
}

// each calls visit for every object in a body.
func each(value any, visit func(object)) {
	switch v := value.(type) {
	case object:
		visit(v)
		for _, child := range v {
			each(child, visit)
		}
	case []any:
		for _, child := range v {
			each(child, visit)
		}
	}
}

var builtIn = regexp.MustCompile(`^(rmq_sys_|RMQ_SYS_|CID_|TBW102|SCHEDULE_TOPIC|BenchmarkTest|SELF_TEST_|OFFSET_MOVED_EVENT|` +
	`TOOLS_CONSUMER|FILTERSRV_CONSUMER|` + clusterName + `|` + brokerName + `)`)

func withoutBuiltIns[V any](table map[string]V) map[string]V {
	kept := map[string]V{}
	for name, row := range table {
		if !builtIn.MatchString(name) {
			kept[name] = row
		}
	}
	return kept
}

func (t tables) withoutBuiltIns() tables {
	return tables{withoutBuiltIns(t.Topics), withoutBuiltIns(t.Groups), withoutBuiltIns(t.Offsets)}
}

func (p *prediction) builtIns() {
	p.Tables = p.Tables.withoutBuiltIns()
	for _, key := range []string{"topicConfigTable", "subscriptionGroupTable", "offsetTable"} {
		if table, ok := p.Body[key].(object); ok {
			p.Body[key] = withoutBuiltIns(table)
		}
	}
	for field, table := range map[string]object{"totalTopicNum": p.Tables.Topics, "totalGroupNum": p.Tables.Groups} {
		if p.Fields[field] != "" {
			p.Fields[field] = strconv.Itoa(len(table))
		}
	}
	if names, ok := p.Body["topicList"].([]any); ok {
		p.Body["topicList"] = slices.DeleteFunc(names, func(name any) bool { return builtIn.MatchString(name.(string)) })
	}
}

func (p *prediction) unusedFields() {
	unused := []string{"enableActingMaster", "mappingDataVersion", "groupTopicMap", "pullOffsetTable"}
	if p.is(remoting.GetAllConsumerOffset) {
		unused = append(unused, "dataVersion")
	}
	each(p.Body, func(o object) {
		maps.DeleteFunc(o, func(key string, _ any) bool { return slices.Contains(unused, key) })
	})
	for _, key := range []string{
		"offsetDelta", "topicSysFlag", "groupSysFlag", "forbiddenType", "IS_SUB_CHANGE", "IS_SUPPORT_HEART_BEAT_V2",
	} {
		delete(p.Fields, key)
	}
}

func (p *prediction) nodeAddresses() {
	var theirs, ours object
	each(p.Body, func(o object) {
		if o["brokerAddrs"] != nil {
			theirs = o
		}
	})
	each(p.got.Body, func(o object) {
		if addrs, ok := o["brokerAddrs"].(object); ok {
			ours = addrs
		}
	})
	listed := []string{fmt.Sprint(ours["0"]), fmt.Sprint(ours["1"]), fmt.Sprint(ours["2"])}
	slices.Sort(listed)
	if theirs != nil && slices.Equal(listed, slices.Sorted(slices.Values(p.s.gantry.target.brokers()))) {
		theirs["brokerAddrs"] = ours
	}
}

func (p *prediction) badInput() {
	if p.step.badField != "" {
		p.refuse(remoting.InvalidParameter, p.step.badField)
	}
}

// atomicLists covers a list that the broker applies in part, or ignores with success.
func (p *prediction) atomicLists() {
	if p.is(remoting.UpdateGroupList) && p.Code != remoting.Success {
		p.Tables.Groups = p.s.tables.Groups
	}
	if !p.answered(remoting.UpdateTopicList) {
		return
	}
	var list struct{ TopicConfigList []object }
	_ = fastjson.Unmarshal(p.step.Body, &list) // The test wrote it.
	for _, sent := range list.TopicConfigList {
		name := sent["topicName"].(string)
		topic := object{"readQueueNums": 16, "writeQueueNums": 16, "perm": 6, "topicFilterType": "SINGLE_TAG", "topicSysFlag": 0, "order": false}
		if old, ok := p.s.tables.Topics[name].(object); ok {
			topic["attributes"] = old["attributes"]
		}
		maps.Copy(topic, sent)
		p.Tables.Topics[name] = topic
	}
}

// lenientConfig takes Gantry's word for a record that the broker refuses to store.
func (p *prediction) lenientConfig() {
	old, _ := p.s.tables.Topics[p.field("topic")].(object)
	attributes, _ := old["attributes"].(object)
	restated := p.field("attributes") == fmt.Sprint("+queue.type=", attributes["queue.type"])
	if restated || strings.Contains(p.remark, "MIXED message type") || strings.Contains(p.remark, "group max length: 120") {
		p.Code, p.Tables = remoting.Success, p.got.clone().Tables
	}
}

func (p *prediction) retryOrder() {
	for name, topic := range p.Tables.Topics {
		if p.is(remoting.Heartbeat) && strings.HasPrefix(name, "%RETRY%") {
			topic.(object)["order"] = false
		}
	}
}

func (p *prediction) emptyNamespace() {
	if table, _ := p.Body["table"].(object); p.answered(remoting.GetKVList) && len(table) == 0 {
		p.Code = remoting.QueryNotFound
	}
}

func (p *prediction) lastPage() {
	if p.step.paged {
		p.Body["topicConfigTable"] = p.Tables.Topics
	}
}

func (p *prediction) readsCreateNothing() {
	if p.is(remoting.GetGroupConfig) && p.s.tables.Groups[p.field("group")] == nil && !p.hasOffsets(p.field("group")) {
		p.refuse(remoting.GroupNotExist, p.field("group"))
	}
	if p.is(remoting.GetGroupConfig, remoting.PullMessage, remoting.LitePullMessage, remoting.UnregisterClient) {
		p.Tables.Groups = p.s.tables.Groups
	}
}

func (p *prediction) deletedGroup() {
	if p.answered(remoting.DeleteGroup) {
		delete(p.Tables.Groups, p.field("groupName"))
	}
}

func (p *prediction) oneRowPerClient() {
	if ids, ok := p.Body["consumerIdList"].([]any); ok {
		p.Body["consumerIdList"] = distinct(ids)
	}
	if connections, ok := p.Body["connectionSet"].([]any); ok {
		p.Body["connectionSet"] = distinct(connections)
	}
}

func distinct(rows []any) []any {
	sorted, _ := canonical(rows).([]any)
	return slices.CompactFunc(sorted, reflect.DeepEqual)
}

func (p *prediction) statusErrors() {
	if group := p.field("group"); p.is(remoting.GetConsumerStatus) && len(p.s.membersOf(group)) == 0 {
		p.refuse(remoting.SystemError, "No Any Consumer online in the consumer group: ["+group+"]")
	}
}

func (p *prediction) noSends() {
	if p.is(remoting.SendMessage) {
		p.refuse(remoting.NoPermission, "no messages")
	}
}

func (p *prediction) number(name string) int64 {
	n, _ := strconv.ParseInt(p.field(name), 10, 64) // A missing field counts as 0.
	return n
}
