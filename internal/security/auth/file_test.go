package auth

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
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

func TestAccountsAreReadAsWindowsSavesThem(t *testing.T) {
	for _, saved := range []encoding.Encoding{unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		data, err := saved.NewEncoder().Bytes([]byte("accounts:\r\n- accessKey: ops\r\n  secretKey: hunter2hunter2 \r\n"))
		require.NoError(t, err)
		set, err := parseAccounts(data)
		require.NoError(t, err, saved)
		require.Equal(t, Secret("hunter2hunter2"), set.byKey["ops"].SecretKey)
	}
}
