package cluster_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/simulator"
)

// apiContract checks a node's exchanges against docs/openapi.json.
type apiContract struct {
	Paths map[string]map[string]struct {
		RequestBody apiContent
		Responses   map[string]apiContent
	}
	Components struct{ Schemas map[string]*jsonschema.Schema }

	t    *testing.T
	node *harness.Node
	used map[string]bool
}

type apiContent struct {
	Content map[string]struct{ Schema jsonschema.Schema }
}

func newAPIContract(t *testing.T, node *harness.Node) *apiContract {
	t.Helper()
	text, err := os.ReadFile("../../docs/openapi.json")
	require.NoError(t, err)
	contract := &apiContract{t: t, node: node, used: map[string]bool{}}
	require.NoError(t, json.Unmarshal(text, contract))
	return contract
}

// call sends a request to a documented pattern, with argument in place of its {name}.
func (c *apiContract) call(wantStatus int, pattern, argument, body string) string {
	c.t.Helper()
	method, target, _ := strings.Cut(pattern, " ")
	template, _, _ := strings.Cut(target, "?")
	operation := c.Paths[template][strings.ToLower(method)]
	if before, rest, ok := strings.Cut(target, "{"); ok {
		target = before + argument + rest[strings.Index(rest, "}")+1:]
	}
	request, err := http.NewRequest(method, c.node.URL(target), strings.NewReader(body))
	require.NoError(c.t, err)
	if strings.HasPrefix(body, "--part") {
		request.Header.Set("Content-Type", "multipart/form-data; boundary=part")
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(c.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	require.Equal(c.t, wantStatus, response.StatusCode, "%s: %s", pattern, reply)
	expected := operation.Responses["default"]
	if wantStatus == http.StatusOK {
		expected, c.used[strings.ToLower(method)+" "+template] = operation.Responses["200"], true
		c.validate(operation.RequestBody, body)
	}
	require.Contains(c.t, expected.Content, response.Header.Get("Content-Type"), pattern)
	c.validate(expected, string(reply))
	return string(reply)
}

func (c *apiContract) validate(content apiContent, text string) {
	c.t.Helper()
	if media, isJSON := content.Content["application/json"]; isJSON {
		schema, err := c.Components.Schemas[path.Base(media.Schema.Ref)].Resolve(nil)
		require.NoError(c.t, err)
		var value any
		require.NoError(c.t, json.Unmarshal([]byte(text), &value))
		require.NoError(c.t, schema.Validate(value), text)
	}
}

func TestEveryDocumentedOperationAnswersAsDocumented(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 3, "--checkpoint-interval", "100ms")
	n1, n3 := c.Nodes[0], c.Nodes[2]
	api, ok := newAPIContract(t, n1), http.StatusOK

	api.call(ok, "POST /v1/topics", "", `{"name":"orders","queues":1}`)
	api.call(ok, "GET /v1/topics", "", "")
	api.call(ok, "POST /v1/offsets/reset", "", `{"group":"billing","topic":"orders","to":{"offset":42},"requestId":"r1"}`)
	newFakeConsumer("c@1", "audit", "orders").holding(0, 42).join(c.Nodes[1])
	api.call(ok, "POST /v1/offsets/clone", "", `{"source":"billing","target":"audit"}`)
	api.call(ok, "GET /v1/groups", "", "")
	for _, view := range []string{"", "/status?topic=orders", "/doctor"} {
		api.call(ok, "GET /v1/groups/{group}"+view, "audit", "")
	}
	awaitValue(t, 0, func() int {
		return n1.Ctl("offset", "restore", "--group", "billing", "--at", time.Now().Format(time.RFC3339Nano), "--dry-run").Code
	})
	awaitValue(t, true, func() bool { // The restore may have used another node's checkpoint.
		return strings.Contains(api.call(ok, "GET /v1/groups/{group}/progress?span=15m", "billing", ""), `"queues":1,"position":"42"`)
	})
	api.call(http.StatusBadRequest, "GET /v1/groups/{group}/progress?span=0s", "billing", "")
	api.call(http.StatusNotFound, "GET /v1/groups/{group}/progress", "nobody", "")
	api.call(ok, "POST /v1/offsets/restore", "", `{"group":"billing","agoMillis":0,"dryRun":true}`)
	api.call(ok, "POST /v1/import?dryRun=true", "",
		"--part\r\nContent-Disposition: form-data; name=file; filename=o.json\r\n\r\n"+`{"offsetTable":{"t@g":{0:1}}}`+"\r\n--part--\r\n")
	api.call(ok, "GET /v1/export", "", "")
	require.JSONEq(t, `{"offsets":[{"broker":"","topic":"orders","queue":0,"offset":1234567}],"saved":false}`,
		api.call(ok, "POST /v1/offsets/read?group=billing", "", "topic,queue,offset\norders,0,\"1,234,567\"\n"))
	require.Contains(t, api.call(http.StatusBadRequest, "POST /v1/offsets/read?group=billing&name=a.csv", "", "group,topic,queue,offset\naudit,orders,0,1\n"), "a.csv has rows for group")
	backup := api.call(ok, "GET /v1/backup", "", "")
	api.call(ok, "DELETE /v1/topics/{topic}", "orders", "")
	api.call(ok, "POST /v1/backup/inspect", "", backup)
	api.call(ok, "POST /v1/backup/restore", "", backup)
	api.call(ok, "GET /v1/history?kind=reset&limit=1", "", "")
	api.call(ok, "GET /v1/history/{id}", "4", "")
	api.call(ok, "POST /v1/undo", "", `{"id":3}`)
	api.call(ok, "POST /v1/groups/pause", "", `{"group":"audit-v2","like":"audit","forMillis":60000}`)
	api.call(ok, "POST /v1/groups/resume", "", `{"group":"audit-v2"}`)
	api.call(ok, "POST /v1/groups/handover", "", `{"source":"audit","target":"audit-v2","giveUpMillis":1000}`)
	api.call(ok, "POST /v1/topics/update", "", `{"name":"orders","queues":2}`)
	api.call(ok, "GET /v1/topics/{topic}", "orders", "")
	api.call(ok, "POST /v1/groups", "", `{"group":"search","retryPolicy":{"delaysMillis":[1000]}}`)
	api.call(ok, "POST /v1/groups/update", "", `{"group":"search","retryMaxTimes":3}`)
	api.call(ok, "POST /v1/groups/delete", "", `{"group":"search","withOffsets":true}`)

	api.call(http.StatusBadRequest, "POST /v1/offsets/clone", "", `{"source":"billing","target":"audit","dry_run":true}`)
	api.call(http.StatusBadRequest, "POST /v1/backup/restore?dryrun=true", "", backup)
	api.call(http.StatusBadRequest, "POST /v1/backup/restore?dryRun", "", backup)
	api.call(http.StatusBadRequest, "POST /v1/undo?dryRun=true", "", `{"id":3}`)
	for _, empty := range []string{`"topic":""`, `"topic":"orders","queues":[ ]`, `"plan":""`, `"dryRun":null`} {
		require.Contains(t, api.call(http.StatusBadRequest, "POST /v1/offsets/reset", "", `{"group":"billing","to":{"earliest":true},`+empty+`}`), "is empty")
	}
	api.call(http.StatusNotFound, "GET /v1/groups/{group}", "nobody", "")
	api.call(http.StatusConflict, "POST /v1/undo", "", `{"id":2,"plan":"stale"}`)

	attached := newAPIContract(t, startBesideNothing(t))
	attached.used = api.used
	api.call(ok, "GET /v1/brokers", "", "")
	api.call(http.StatusConflict, "GET /v1/drift", "", "")
	attached.call(ok, "GET /v1/drift", "", "")
	attached.call(http.StatusNotFound, "GET /v1/drift?topic=ordrs", "", "")
	api.call(http.StatusConflict, "POST /v1/drift/repair", "", `{}`)
	attached.call(ok, "GET /v1/brokers", "", "")
	attached.call(ok, "POST /v1/drift/repair", "", `{"dryRun":true}`)
	attached.call(ok, "POST /v1/drift/accept", "", `{}`)
	attached.call(ok, "POST /v1/brokers/forget", "", `{"broker":"broker-a"}`)

	api.call(http.StatusConflict, "GET /v1/dead-letters", "", "")
	triesWhatNeedsMessages(t, api.used)

	api.call(ok, "POST /v1/cluster/leader", "", `{"id":"n2"}`)
	api.call(ok, "GET /v1/cluster/leader", "", "")
	api.call(ok, "POST /v1/members/drain", "", `{"id":"n3","waitMillis":0}`)
	require.Zero(t, n3.ExitCode())
	api.call(ok, "GET /v1/cluster?hash=true", "", "")
	wipe(t, n3)
	n3.Start()
	n3.AwaitLog("may not vote until it is added")
	api.call(ok, "POST /v1/members/replace", "", `{"id":"n3"}`)
	api.call(ok, "POST /v1/members", "", `{"id":"n4","peerAddress":"`+startNewcomer(c, "n4", n1.Peers).PeerAddr+`"}`)
	api.call(ok, "DELETE /v1/members/{id}", "n4", "")

	for template, methods := range api.Paths {
		for method := range methods {
			require.True(t, api.used[method+" "+template], "%s %s was not tried", method, template)
		}
	}
}

func triesWhatNeedsMessages(t *testing.T, used map[string]bool) {
	t.Helper()
	servers := simulator.Start(t, simulator.Config{NameServers: 1, Brokers: []simulator.BrokerConfig{{Name: "broker-a"}, {Name: "broker-b"}}})
	master := servers.Broker("broker-a").Master()
	master.CreateTopic("orders", 1)
	master.Send("orders", 0, "poison", "fine")
	master.PutGroup(fsm.NewGroupConfig("billing"))
	master.Commit("billing", "orders", 0, 0)
	n := harness.StartCluster(t, 1, "--attach", servers.NameServerList(), "--manage").Nodes[0]
	awaitValue(t, 0, func() int { return n.Ctl("group", "describe", "billing").Code })
	api, ok := newAPIContract(t, n), http.StatusOK
	api.used = used
	api.call(ok, "GET /v1/groups?sort=lagSeconds", "", "")
	api.call(ok, "GET /v1/doctor?blockedAfter=5m", "", "")
	api.call(ok, "GET /v1/topics/{topic}/message?queue=0&offset=0", "orders", "")
	api.call(http.StatusBadRequest, "GET /v1/topics/{topic}/message?queue=0", "orders", "")
	api.call(http.StatusBadRequest, "POST /v1/offsets/skip", "", `{"group":"billing","topic":"orders"}`)
	api.call(ok, "POST /v1/offsets/skip", "", `{"group":"billing","topic":"orders","queue":0}`)
	api.call(ok, "GET /v1/dead-letters", "", "")
	api.call(ok, "GET /v1/groups/{group}/dead-letters?all=true", "billing", "")
	api.call(ok, "POST /v1/dead-letters/redrive", "", `{"group":"billing","force":true}`)
	api.call(ok, "GET /v1/jobs", "", "")
	api.call(ok, "GET /v1/jobs/{id}", "2", "")
	api.call(ok, "POST /v1/jobs/cancel", "", `{"id":2}`)
	api.call(http.StatusNotFound, "GET /v1/jobs/{id}", "1", "")
	api.call(ok, "POST /v1/brokers/add", "", `{"broker":"broker-b","like":"broker-a"}`)
	api.call(ok, "POST /v1/brokers/drain", "", `{"broker":"broker-a"}`)
	api.call(ok, "GET /v1/topics/{topic}", "orders", "")
}

// startBesideNothing attaches a node that has standalone data to a name server that is down.
func startBesideNothing(t *testing.T) *harness.Node {
	t.Helper()
	n := harness.StartCluster(t, 1).Nodes[0]
	n.Dial().CreateTopic("orders", 1)
	n.Kill()
	n.Flags = []string{"--attach", harness.FreeAddress(t), "--manage"}
	n.Start()
	n.AwaitReady()
	return n
}
