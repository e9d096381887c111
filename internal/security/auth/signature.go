package auth

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/remoting"
)

const (
	accessKeyField = "AccessKey"
	signatureField = "Signature"
	tokenField     = "SecurityToken"
	// uniqueKeyField is signed by some releases and not by others.
	uniqueKeyField = "_UNIQUE_KEY_QUERY"
)

// signature is RocketMQ's: HMAC-SHA1 over the fields' values in the order of their keys, and
// then the body. Of a repeated key the last value counts, as it does for every reader.
func signature(secret Secret, fields remoting.Fields, body []byte, unsigned ...string) string {
	sorted := slices.Clone(fields)
	slices.SortStableFunc(sorted, func(a, b remoting.Field) int { return strings.Compare(a.Key, b.Key) })
	values := make([]byte, 0, 256)
	for i, field := range sorted {
		superseded := i+1 < len(sorted) && sorted[i+1].Key == field.Key
		if !superseded && field.Key != signatureField && !slices.Contains(unsigned, field.Key) {
			values = append(values, field.Value...)
		}
	}
	mac := hmac.New(sha1.New, []byte(secret))
	mac.Write(values)
	mac.Write(body)
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// verify allows for the fields that some stock client sends and does not sign. None of them
// bears on a permission.
func verify(secret Secret, request *remoting.Command) bool {
	given := []byte(request.Fields.Get(signatureField))
	for _, unsigned := range [][]string{nil, {tokenField}, {uniqueKeyField}, {"__ZONE_NAME", "__ZONE_MODE"}} {
		applies := unsigned == nil || request.Fields.Get(unsigned[0]) != ""
		if applies && hmac.Equal(given, []byte(signature(secret, request.Fields, request.Body, unsigned...))) {
			return true
		}
	}
	return false
}

// Sign returns a copy of request, signed by c in place of whoever signed it before.
func (c Credentials) Sign(request *remoting.Command) *remoting.Command { return c.sign(request) }

func (c Credentials) sign(request *remoting.Command, unsigned ...string) *remoting.Command {
	signed := Unsigned(request)
	// Java reads an empty value in a binary header as null, and signs the word.
	signed.Fields = slices.DeleteFunc(signed.Fields, func(f remoting.Field) bool { return f.Value == "" && request.Encoding == remoting.Binary })
	signed.Fields = append(signed.Fields, remoting.Field{Key: accessKeyField, Value: c.AccessKey})
	signed.Fields = append(signed.Fields, remoting.Field{Key: signatureField, Value: signature(c.SecretKey, signed.Fields, signed.Body, unsigned...)})
	return signed
}

// Unsigned returns a copy of request that says nothing of its signer.
func Unsigned(request *remoting.Command) *remoting.Command {
	bare := *request
	bare.Fields = slices.DeleteFunc(slices.Clone(request.Fields), func(f remoting.Field) bool {
		return f.Key == accessKeyField || f.Key == signatureField || f.Key == tokenField
	})
	return &bare
}
