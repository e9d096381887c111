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
