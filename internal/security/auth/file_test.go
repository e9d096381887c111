package auth

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAddressesAreNoticedAsAValueOrAsAList(t *testing.T) {
	const account = "accounts:\n- accessKey: ops\n  secretKey: hunter2hunter2\n"
	for text, want := range map[string]bool{
		"  whiteRemoteAddress: 10.1.*":               true,
		"  whiteRemoteAddress:\n  - 10.1.*\n  - ::1": true,
		"  whiteRemoteAddress: []":                   false,
		"  whiteRemoteAddress: ''":                   false,
		"globalWhiteRemoteAddresses: 10.1.*":         true,
		"globalWhiteRemoteAddresses: [10.1.*]":       true,
	} {
		set, err := parseAccounts([]byte(account + text))
		require.NoError(t, err, text)
		require.Equal(t, want, set.listsAddresses, text)
	}
}
