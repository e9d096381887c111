//go:build interop

package interop

import (
	"encoding/json"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/internal/security/auth"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/harness"
)

// witness is a consumer that keeps the requests that it is sent.
type witness struct {
	mu       sync.Mutex
	requests []remoting.Command
}

func startWitness(t *testing.T, dial func(testing.TB, ...func(*remoting.Request)) *harness.Client, account auth.Credentials, group, id string) *witness {
	t.Helper()
	w := &witness{}
	dial(t, func(r *remoting.Request) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.requests = append(w.requests, r.Command)
		r.Reply(&remoting.Command{Body: []byte("{}")})
	}).Succeed(account.Sign(withBody(request(remoting.Heartbeat), body.Heartbeat{ClientID: id, Consumers: []body.Consumer{{
		Group:       group,
		ConsumeMode: body.ConsumeMode{ConsumeType: "CONSUME_PASSIVELY", MessageModel: "CLUSTERING", FromWhere: "CONSUME_FROM_FIRST_OFFSET"},
	}}})))
	return w
}

func (w *witness) seen() []remoting.Command {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.requests)
}

func (s lockedSite) keepsSignatures(t *testing.T) {
	const group = "witnesses"
	operator := auth.Credentials{AccessKey: "ops", SecretKey: "ops-secret"}
	application := auth.Credentials{AccessKey: "app", SecretKey: "app-secret"}
	var info body.ClusterInfo
	require.NoError(t, fastjson.Unmarshal(succeed(t, s.node.Addr, operator.Sign(request(remoting.GetClusterInfo))).Body, &info))
	relayAddr := info.Brokers[brokerName].Addresses[0]
	dialRelay := func(tb testing.TB, serve ...func(*remoting.Request)) *harness.Client {
		tb.Helper()
		return harness.Dial(tb, relayAddr, serve...)
	}
	relayed, direct := startWitness(t, dialRelay, application, group, "relayed"), startWitness(t, s.master.Dial, brokerRoot, group, "direct")
	send := sendRequest("closed", 0)
	send.Body = make([]byte, 200) // Over TLS, 4.9.7 leaves the message out of a reply to VIEW_MESSAGE_BY_ID of up to 256 bytes.
	messageID := succeed(t, relayAddr, operator.Sign(send)).Fields.Get("msgId")
	runningInfo := func(id string) *remoting.Command {
		return request(remoting.GetConsumerRunningInfo, "consumerGroup", group, "clientId", id, "jstackEnable", false)
	}
	consume := func(id string) *remoting.Command {
		return request(remoting.ConsumeMessageDirectly, "consumerGroup", group, "clientId", id, "topic", "closed", "msgId", messageID)
	}

	succeed(t, relayAddr, application.Sign(runningInfo("relayed")))
	s.asRoot(t, runningInfo("relayed"))
	succeed(t, relayAddr, operator.Sign(consume("relayed")))
	s.asRoot(t, consume("relayed"))
	consumed := slices.DeleteFunc(relayed.seen(), func(c remoting.Command) bool { return c.Code != remoting.ConsumeMessageDirectly })
	require.Len(t, consumed, 2)
	require.Equal(t, consumed[1].Body, consumed[0].Body, "Gantry hands over the record that the broker does")
	require.Equal(t, brokerName, consumed[0].Fields.Get("brokerName"))

	for _, asked := range []*remoting.Command{application.Sign(runningInfo("direct")), operator.Sign(consume("direct"))} {
		reply := callOnce(t, relayAddr, asked)
		assert.NotEqual(t, remoting.Success, reply.Code)
		assert.Contains(t, reply.Remark, "ask the broker itself")
	}
	var diagnosis api.Diagnosis
	require.NoError(t, json.Unmarshal([]byte(s.ctl(t, "group", "doctor", group, "-o", "json").Stdout), &diagnosis))
	assert.NotContains(t, asJSON(diagnosis), "gives no answer")
	require.True(t, slices.ContainsFunc(direct.seen(), func(c remoting.Command) bool { return c.Code == remoting.GetClientConsumerStatus }))

	for _, c := range append(relayed.seen(), direct.seen()...) {
		assert.Empty(t, c.Fields.Get("AccessKey")+c.Fields.Get("Signature"), "request %d", c.Code)
	}
}
