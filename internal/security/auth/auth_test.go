package auth

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
)

const sample = `
globalWhiteRemoteAddresses:
  - 10.10.103.*
accounts:
  - accessKey: billing-app
    secretKey: 00123456
    whiteRemoteAddress:
    admin: false
    defaultTopicPerm: DENY
    defaultGroupPerm: DENY
    topicPerms:
      - orders=SUB
      - invoices = PUB|SUB
      - audit=PUB
    groupPerms:
      - billing=SUB
  - accessKey: open
    secretKey: hunter2hunter2
    defaultTopicPerm: PUB|SUB
    defaultGroupPerm: SUB
    topicPerms: [secret=DENY]
    groupPerms: [other=DENY]
  - {accessKey: ops, secretKey: hunter2hunter2, admin: true}
`

func account(t *testing.T, key string) *Account {
	t.Helper()
	set, err := parseAccounts([]byte(sample))
	require.NoError(t, err)
	return set.byKey[key]
}

func request(code remoting.Code, fields ...string) *remoting.Command {
	c := &remoting.Command{Code: code}
	for i := 0; i+1 < len(fields); i += 2 {
		c.Fields = append(c.Fields, remoting.Field{Key: fields[i], Value: fields[i+1]})
	}
	return c
}

func withBody(code remoting.Code, body string) *remoting.Command {
	return &remoting.Command{Code: code, Body: []byte(body)}
}

func TestTheSignatureCoversEveryFieldAndTheBody(t *testing.T) {
	signed := Credentials{"ak", "secret"}.Sign(request(14, "topic", "T", "queueId", "0", "consumerGroup", "G"))
	require.Equal(t, "xgBOtWPjRbnuWjTMZWY11RBHNBA=", signed.Fields.Get("Signature"), "as Java 4.9.7 and 5.5.0 sign it")
	require.True(t, verify("secret", signed))
	require.False(t, verify("Secret", signed))
	for _, added := range []remoting.Field{{Key: "topic", Value: "U"}, {Key: "b", Value: "U"}, {Key: "Signature"}} {
		changed := *signed
		changed.Fields = append(changed.Fields[:len(changed.Fields):len(changed.Fields)], added)
		require.False(t, verify("secret", &changed), added.Key)
	}
	signed.Fields = append(signed.Fields, remoting.Field{Key: "SecurityToken", Value: "which Go does not sign"})
	require.True(t, verify("secret", signed))
	signed.Body = []byte("x")
	require.False(t, verify("secret", signed))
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
	} {
		if err := new(guarded).authorize(account(t, "billing-app"), c.request); c.lacks == "" {
			require.NoError(t, err, "case %d", i)
		} else {
			require.ErrorContains(t, err, c.lacks, "case %d", i)
		}
	}
	open := account(t, "open")
	require.True(t, open.MayUseTopic("unlisted", Pub) && open.MayUseGroup("unlisted"))
	require.False(t, open.MayUseTopic("secret", Pub|Sub) || open.MayUseGroup("other"))
}

func TestChangesAndDumpsNeedAnAdminAndUnlistedCodesAreDeniedToAll(t *testing.T) {
	for _, code := range []remoting.Code{17, 18, 200, 207, 215, 216, 222, 225, 314, 100, 102, 21, 43, 201, 206, 317, 26, 33} {
		r := request(code, "topic", "t", "group", "g", "consumerGroup", "g")
		require.ErrorIs(t, new(guarded).authorize(account(t, "open"), r), ErrNotAdmin, "code %d", code)
		require.NoError(t, new(guarded).authorize(account(t, "ops"), r))
	}
	for _, code := range []remoting.Code{25, 50, 103, 906, 200050, -1} {
		require.ErrorIs(t, new(guarded).authorize(account(t, "ops"), request(code)), errNoRule, "code %d", code)
	}
	tool, commit := new(guarded), request(15, "consumerGroup", "g", "topic", "t")
	require.NoError(t, tool.authorize(account(t, "open"), commit))
	require.NoError(t, tool.authorize(account(t, "open"), request(208, "consumerGroup", "g")))
	require.ErrorIs(t, tool.authorize(account(t, "open"), commit), ErrNotAdmin, "mqadmin clones with plain commits")
}

func TestABrokerGetsOnlyWhatWasChecked(t *testing.T) {
	beat := withBody(34, `{"clientID":"c","consumer_data_set":[{"groupName":"other"}]}`)
	require.NoError(t, new(guarded).authorize(account(t, "billing-app"), beat))
	require.NotContains(t, string(beat.Body), "other")
}

func TestABrokerGetsNoOrdinalInQuotes(t *testing.T) {
	beat := withBody(34, `{"clientID":"c","consumerDataSet":[{"groupName":"billing","messageModel":0}]}`)
	require.NoError(t, new(guarded).authorize(account(t, "billing-app"), beat))
	require.Contains(t, string(beat.Body), `"messageModel":"BROADCASTING"`)
}

func TestAFaultyFileIsLocatedAndNeverQuoted(t *testing.T) {
	const first = "accounts:\n  - accessKey: a\n"
	for text, message := range map[string]string{
		"":                                 "it is empty",
		"accounts: []":                     "no accounts",
		"hunter2":                          "line 1: expected the keys",
		first:                              "line 2: an account needs both",
		first + "    secretKey: *hunter2":  "not valid YAML",
		first + "    secretKey: [hunter2]": "line 3: secretKey must be a single value",
		first + "    hunter2: x":           "line 3: unknown key",
		first + "    secretKey: s\n    admin: hunter2":                        "line 4: admin must be",
		first + "    secretKey: s\n    secretKey: hunter2":                    "line 4: secretKey is given twice",
		first + "    secretKey: s\n    defaultTopicPerm: hunter2":             "line 4: a permission must be",
		first + "    secretKey: s\n    topicPerms: [hunter2]":                 "line 4: each of topicPerms",
		first + "    secretKey: s\n    topicPerms: [\"pay*=DENY\"]":           "no wildcard",
		first + "    secretKey: s\n  - {accessKey: a, secretKey: hunter2}":    "line 4: an earlier account",
		first + "    secretKey: s\n---\naccounts: [{secretKey: \"hunter2\"}]": "more than one",
	} {
		_, err := parseAccounts([]byte(text))
		require.ErrorContains(t, err, message, text)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestASecretKeepsItsDigitsAndIsNeverPrinted(t *testing.T) {
	a := account(t, "billing-app")
	require.Equal(t, "00123456", string(a.SecretKey))
	asJSON, err := json.Marshal(a)
	require.NoError(t, err)
	require.NotContains(t, fmt.Sprintf("%v %+v %#v %s", a, a, a, asJSON), "123456")
}

func TestGantrySignsNothingThatABrokerHandsToAConsumer(t *testing.T) {
	path := filepath.Join(t.TempDir(), "broker.yml")
	require.NoError(t, os.WriteFile(path, []byte("accessKey: gantry\nsecretKey: broker-secret\n"), 0o600))
	signer, err := NewSigner(path)
	require.NoError(t, err)
	byOperator := func(code remoting.Code) *remoting.Command {
		return Credentials{"ops", "secret"}.Sign(request(code, "clientId", "c1"))
	}
	for _, code := range []remoting.Code{remoting.GetConsumerRunningInfo, remoting.ConsumeMessageDirectly} {
		require.Equal(t, request(code, "clientId", "c1"), signer.Sign(byOperator(code)))
	}
	require.True(t, verify("broker-secret", signer.Sign(byOperator(remoting.GetConsumerStatus))))
}
