//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
)

func accountsHoldThroughTheRelay(t *testing.T, r release) { //nolint:thelper // It is the test.
	s := startLockedSite(t, r)
	require.NotEqual(t, remoting.Success, s.master.Call(t, sendRequest("closed", 0)).Code, "the broker has no ACL")
	t.Run("mqadmin", s.admitsOnlyAdmins)
	t.Run("secrets", s.showsNoSecret)
	t.Run("clients", perLibrary(s.servesWhatIsPermitted))
}

func writeAt(t *testing.T, path, text string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s lockedSite) admitsOnlyAdmins(t *testing.T) {
	for _, r := range releases {
		topic := "made-by-" + string(r)[:1]
		update := func(account string) output {
			text, err := toolDrivers[r].do("mqadmin-as", account, "updateTopic", "-c", clusterName, "-t", topic, "-n", s.node.Addr)
			require.NoError(t, err)
			return output(text)
		}
		require.Contains(t, update(asApplication), "CODE: 16")
		require.Contains(t, update("ops:a-guess"), "signature is wrong")
		require.NotContains(t, s.ctl(t, "topic", "list").OK(), topic)
		require.Contains(t, update(asOperator), "success")
		var history api.History
		s.ctl(t, "history", "--topic", topic, "--kind", "put-topic", "-o", "json").Decode(&history)
		require.Equal(t, "ops", history.Records[0].Actor)
	}
}

func (s lockedSite) servesWhatIsPermitted(t *testing.T, library *driver) { //nolint:thelper // It is the test.
	const poison = 2
	topic, group := "open-"+library.name, "readers-"+library.name
	s.createTopic(t, topic, "4")
	s.createTopic(t, "%RETRY%"+group, "1")
	start := func(verb, topic string, settings ...string) *application {
		return startApplication(t, library, verb, append(settings, "nameServer="+s.node.Addr, "topic="+topic, "tls=true", "account="+asApplication)...)
	}
	filtered := start("consume", topic, "group="+group, "tag=even", "fail=2")
	orderly := start("consume", topic, "group=orderly-"+library.name, "orderly=true", "sql=n >= 0")
	p := start("produce", topic)
	p.send(t, "normal", 0, 8)
	p.send(t, "batch", 8, 12)
	p.send(t, "committed", 12, 14)
	awaitReceived(t, span(0, 14), orderly)
	awaitReceived(t, []int{0, 2, 4, 6, 8, 10, 12}, filtered)
	eventually(t, func(c *assert.CollectT) {
		assert.True(c, slices.ContainsFunc(filtered.receipts(c), func(r receipt) bool { return r.number == poison && r.retries > 0 }), "it was sent back")
		if library != golang { // It has no such call.
			assert.Equal(c, "4", p.must(c, "query", "4"))
		}
	})

	_, err := start("produce", "closed").try("send", "normal", "0", "1")
	require.ErrorContains(t, err, `needs PUB on topic`)
	_, err = startProducer(t, library, s.node.Addr, topic).try("send", "normal", "0", "1")
	require.Error(t, err, "without an account")
}
