//go:build interop

package interop

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/harness"
)

// lastSetting checks the newest recorded setting, given as "NAMESPACE/KEY: OLD -> NEW", and returns its change.
func (b *bench) lastSetting(t *testing.T, want string) (id string) {
	t.Helper()
	var history api.History
	b.d.cluster.Leader().Get("/v1/history?kind=setting", &history)
	require.NotEmpty(t, history.Records)
	id = fmt.Sprint(history.Records[0].ID)
	require.Contains(t, b.d.cluster.Ctl("history", id).OK(), b.names.Replace(want))
	return id
}

func (b *bench) undo(id string) harness.Output { return b.d.cluster.Ctl("undo", id, "--yes") }

func (b *bench) recordsKVConfig(t *testing.T) {
	held := func(namespace, key string) string {
		return callOnce(t, b.d.nameServer, request(remoting.GetKVConfig, "namespace", namespace, "key", key)).Fields.Get("value")
	}
	b.direct().run(t, "updateKvConfig -s site -k zone -v north")
	b.works(t, "updateKvConfig -s site -k zone -v south", "success")
	require.Equal(t, "south", held("site", "zone"))
	b.undo(b.lastSetting(t, `site/zone: "north" -> "south"`)).OK()
	require.Equal(t, "north", held("site", "zone"))

	b.works(t, "deleteKvConfig -s site -k zone", "success")
	require.Empty(t, held("site", "zone"))
	b.undo(b.lastSetting(t, `site/zone: "north" -> null`)).OK()
	require.Equal(t, "north", held("site", "zone"))

	b.works(t, "updateOrderConf -m put -t ordered -v broker-a:2", "success")
	b.undo(b.lastSetting(t, `ORDER_TOPIC_CONFIG/ordered: null -> "broker-a:2"`)).OK()
	require.Empty(t, held("ORDER_TOPIC_CONFIG", "ordered"))
}

// recordsWritePerm uses a broker name that no consumer makes register again.
func (b *bench) recordsWritePerm(t *testing.T) {
	b.d.newFeed(t, "closing", brokerC)
	perm := func() int32 { return routeOf(t, b.d.nameServer, "closing").Queues[0].Perm }
	b.works(t, "wipeWritePerm -b broker-c", "OK")
	require.EqualValues(t, 4, perm())
	wipe := b.lastSetting(t, `writePerm:broker-c: "writable" -> "wiped"`)
	b.works(t, "addWritePerm -b broker-c", "OK")
	require.EqualValues(t, 6, perm())
	b.undo(b.lastSetting(t, `writePerm:broker-c: "wiped" -> "writable"`)).OK()
	require.EqualValues(t, 4, perm())
	b.undo(wipe).OK()
	require.EqualValues(t, 6, perm())
	b.attempt(t, "wipeWritePerm -b broker-z", "no route to broker broker-z")
}

func (b *bench) recordsConsumeMode(t *testing.T) {
	set := withBody(request(remoting.SetRequestMode), body.RequestMode{Topic: b.topic, Group: "poppers", Mode: "POP"})
	if b.release == v4 {
		require.Equal(t, remoting.NotSupported, callOnce(t, b.broker, set).Code, "as from the broker")
		return
	}
	held := func() string {
		var modes body.RequestModes
		require.NoError(t, fastjson.Unmarshal(succeed(t, b.d.broker(brokerA).Addr, request(remoting.GetAllRequestModes)).Body, &modes))
		mode := modes.Topics[b.topic]["poppers"]
		return fmt.Sprint(mode.Mode, " ", mode.SharedQueues)
	}
	const first = `consumeMode:$TOPIC@poppers:broker-a: "PULL popShareQueueNum=0" -> "POP popShareQueueNum=2"`
	b.works(t, "setConsumeMode -b $RELAY -t $TOPIC -g poppers -m POP -q 2", "success")
	require.Equal(t, "POP 2", held())
	b.attempt(t, "setConsumeMode -b $RELAY -t missing -g poppers -m POP", "CODE: 17")
	b.undo(b.lastSetting(t, first)).OK()
	require.Equal(t, "PULL 0", held())

	b.works(t, "setConsumeMode -b $RELAY -t $TOPIC -g poppers -m POP -q 2", "success")
	succeed(t, b.d.broker(brokerA).Addr, commitRequest("poppers", b.topic, 0, 1)) // As a delivery does.
	require.Contains(t, b.undo(b.lastSetting(t, first)).Stderr, "would never get what it has not acknowledged")
	require.Equal(t, "POP 2", held())
}

func (b *bench) recordsForbiddenTopics(t *testing.T) {
	const group = "barred"
	call := func(address string, args ...string) (string, error) {
		readable, err := tools{b.target, v5}.api("updateAndGetGroupReadForbidden", append([]string{address, group}, args...)...)
		return strings.Join(readable, ""), err
	}
	if b.release == v4 {
		_, err := call(b.broker, "one", "false")
		require.ErrorContains(t, err, "CODE: 3", "as from the broker")
		return
	}
	must := func(address string, args ...string) string {
		readable, err := call(address, args...)
		require.NoError(t, err)
		return readable
	}
	master := b.d.broker(brokerA).Addr
	forbidden := func() []string {
		return slices.DeleteFunc([]string{"one", "two"}, func(topic string) bool {
			return strings.Contains(string(succeed(t, master, request(remoting.UpdateGroupForbidden, "group", group, "topic", topic)).Body), `"readable":true`)
		})
	}
	must(master, "one", "false")
	require.Equal(t, "false", must(b.broker, "two", "false"))
	require.Equal(t, "false", must(b.broker, "one"))
	succeed(t, b.broker, groupRequest(group))
	require.Equal(t, []string{"one", "two"}, forbidden(), "they outlast a group's config that comes later")
	b.undo(b.lastSetting(t, `forbidden:two@barred:broker-a: null -> "true"`)).OK()
	require.Equal(t, []string{"one"}, forbidden(), "a broker by itself would lift both")

	require.Equal(t, "true", must(b.broker, "one", "true"))
	require.Empty(t, forbidden())
	b.undo(b.lastSetting(t, `forbidden:one@barred:broker-a: "true" -> null`)).OK()
	require.Equal(t, []string{"one"}, forbidden())

	deleted := b.d.change(t, "group delete %s", group)
	require.Empty(t, forbidden())
	b.d.change(t, "undo %d", deleted.ID)
	require.Equal(t, []string{"one"}, forbidden(), "they come back with the group")
}
