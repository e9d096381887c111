package serve

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/internal/security/auth"
	"github.com/gantrymq/gantry/remoting"
)

const accounts = `
accounts:
  - accessKey: billing-app
    secretKey: s3cret
    topicPerms: [orders=SUB, audit=PUB]
    groupPerms: [billing=SUB]
  - accessKey: open
    secretKey: s3cret
    defaultTopicPerm: PUB|SUB
    defaultGroupPerm: SUB
    topicPerms: [secret=DENY]
    groupPerms: [other=DENY]
  - {accessKey: ops, secretKey: s3cret, admin: true}
`

func account(t *testing.T, key string) *auth.Account {
	t.Helper()
	path := filepath.Join(t.TempDir(), "acl.yml")
	require.NoError(t, os.WriteFile(path, []byte(accounts), 0o600))
	guard, err := auth.NewGuard(path, &auth.Auditor{})
	require.NoError(t, err)
	found, err := guard.Caller(auth.HTTP, "").Authenticate(t.Context(), auth.Credentials{AccessKey: key, SecretKey: "s3cret"})
	require.NoError(t, err)
	return found
}

func request(code remoting.Code, fields ...string) *remoting.Command {
	c := &remoting.Command{Code: code}
	for i := 0; i+1 < len(fields); i += 2 {
		c.Fields = append(c.Fields, remoting.Field{Key: fields[i], Value: fields[i+1]})
	}
	return c
}

func TestEachRequestNeedsItsOwnPermission(t *testing.T) {
	beat := `{"clientID":"c","consumerDataSet":[{"groupName":"%s","subscriptionDataSet":[{"topic":"%s"},{"topic":"%%RETRY%%billing"}]}]}`
	lock := `{"consumerGroup":"%s","mqSet":[{"topic":"%s","brokerName":"b","queueId":0}]}`
	for i, c := range []struct {
		request *remoting.Command
		lacks   string
	}{
		{request(105, "topic", "any"), ""},
		{request(310, "b", "audit"), ""},
		{request(310, "b", "orders"), `PUB on topic "orders"`},
		{request(10, "b", "audit", "topic", "orders"), `PUB on topic "orders"`},
		{request(320, "b", "orders", "topic", "audit"), `PUB on topic "orders"`},
		{request(10), "PUB on topic"},
		{request(10, "topic", "%RETRY%billing"), ""},
		{request(10, "topic", "%RETRY%other"), "PUB on topic"},
		{request(11, "consumerGroup", "billing", "topic", "orders"), ""},
		{request(11, "consumerGroup", "billing", "topic", "audit"), `SUB on topic "audit"`},
		{request(361, "consumerGroup", "billing", "topic", "%RETRY%other"), "SUB on topic"},
		{request(15, "consumerGroup", "other", "topic", "orders"), `SUB on group "other"`},
		{request(14, "consumerGroup", "billing", "topic", "orders", "consumerGroup", "other"), `SUB on group "other"`},
		{withBody(34, fmt.Sprintf(beat, "billing", "orders")), ""},
		{withBody(34, fmt.Sprintf(beat, "other", "orders")), `SUB on group "other"`},
		{withBody(34, fmt.Sprintf(beat, "billing", "audit")), `SUB on topic "audit"`},
		{withBody(34, "{"), "cannot be read"},
		{withBody(41, fmt.Sprintf(lock, "billing", "orders")), ""},
		{withBody(42, fmt.Sprintf(lock, "other", "orders")), `SUB on group "other"`},
		{request(208, "consumerGroup", "billing"), ""},
		{request(208, "consumerGroup", "billing", "topic", "hidden"), `on topic "hidden"`},
		{request(208, "consumerGroup", "billing", "topicList", "orders;hidden"), `on topic "hidden"`},
		{request(223, "group", "billing"), ""},
		{request(307, "consumerGroup", "other"), `SUB on group "other"`},
		{request(200050, "consumerGroup", "billing", "topic", "orders"), ""},
		{request(200050, "consumerGroup", "other", "topic", "orders"), `SUB on group "other"`},
		{request(200070, "consumerGroup", "billing", "topic", "audit"), `SUB on topic "audit"`},
		{request(200051, "consumerGroup", "billing", "topic", "%RETRY%billing_orders"), ""},
		{request(200053, "consumerGroup", "billing", "topic", "%RETRY%billing+audit"), `SUB on topic "audit"`},
		{request(200051, "consumerGroup", "billing", "topic", "%RETRY%other_orders"), "SUB on topic"},
		{withBody(200151, `{"acks":[{"c":"billing","t":"orders"}]}`), ""},
		{withBody(200151, `{"acks":[{"c":"billing","t":"orders"},{"c":"other","t":"orders"}]}`), `SUB on group "other"`},
		{withBody(400, `{"consumerGroup":"billing","topic":"audit"}`), `SUB on topic "audit"`},
		{withBody(200071, `{"subscriptionSet":[{"group":"other","topic":"orders"}]}`), `SUB on group "other"`},
	} {
		if err := new(guarded).authorize(account(t, "billing-app"), c.request); c.lacks == "" {
			require.NoError(t, err, "case %d", i)
		} else {
			require.ErrorContains(t, err, c.lacks, "case %d", i)
		}
	}
	open := account(t, "open")
	require.True(t, open.MayUseTopic("unlisted", auth.Pub) && open.MayUseGroup("unlisted"))
	require.False(t, open.MayUseTopic("secret", auth.Pub|auth.Sub) || open.MayUseGroup("other"))
}

func TestChangesAndDumpsNeedAnAdminAndUnlistedCodesAreDeniedToAll(t *testing.T) {
	for _, code := range []remoting.Code{17, 18, 200, 207, 215, 216, 222, 225, 314, 100, 102, 21, 43, 201, 206, 317, 26, 33} {
		r := request(code, "topic", "t", "group", "g", "consumerGroup", "g")
		require.ErrorIs(t, new(guarded).authorize(account(t, "open"), r), auth.ErrNotAdmin, "code %d", code)
		require.NoError(t, new(guarded).authorize(account(t, "ops"), r))
	}
	for _, code := range []remoting.Code{25, 50, 103, 906, 200056, -1} {
		require.ErrorIs(t, new(guarded).authorize(account(t, "ops"), request(code)), errNoRule, "code %d", code)
	}
	tool, commit := new(guarded), request(15, "consumerGroup", "g", "topic", "t")
	require.NoError(t, tool.authorize(account(t, "open"), commit))
	require.NoError(t, tool.authorize(account(t, "open"), request(208, "consumerGroup", "g")))
	require.ErrorIs(t, tool.authorize(account(t, "open"), commit), auth.ErrNotAdmin, "mqadmin clones with plain commits")
}

func TestABrokerGetsOnlyWhatWasChecked(t *testing.T) {
	beat := withBody(34, `{"clientID":"c","consumer_data_set":[{"groupName":"other"}]}`)
	require.NoError(t, new(guarded).authorize(account(t, "billing-app"), beat))
	require.NotContains(t, string(beat.Body), "other")
}

func TestABrokerGetsAllOfABatchOfAcks(t *testing.T) {
	const acks = `{"brokerName":"b","acks":[{"c":"billing","t":"orders","r":"1","so":5,"q":2,"rq":3,"pt":1700000000000,"it":60000,"b":"Bw=="}]}`
	batch := withBody(200151, acks)
	require.NoError(t, new(guarded).authorize(account(t, "billing-app"), batch))
	require.JSONEq(t, acks, string(batch.Body))
}

func TestABrokerGetsNoOrdinalInQuotes(t *testing.T) {
	beat := withBody(34, `{"clientID":"c","consumerDataSet":[{"groupName":"billing","messageModel":0}]}`)
	require.NoError(t, new(guarded).authorize(account(t, "billing-app"), beat))
	require.Contains(t, string(beat.Body), `"messageModel":"BROADCASTING"`)
}

func withBody(code remoting.Code, body string) *remoting.Command {
	return &remoting.Command{Code: code, Body: []byte(body)}
}
