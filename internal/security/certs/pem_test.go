package certs

import (
	"bytes"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

func TestFilesAreReadAsWindowsSavesThem(t *testing.T) {
	for _, saved := range []encoding.Encoding{unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		f := newFolder(t)
		f.write(t, "ca", f.read(t, "ca"), newFolder(t).read(t, "ca"))
		want, err := ReadAuthorities(f.path("ca"))
		require.NoError(t, err)
		for _, name := range []string{"ca", "n1", "n1-key"} {
			data, err := saved.NewEncoder().Bytes(bytes.ReplaceAll(f.read(t, name), []byte("\n"), []byte("\r\n")))
			require.NoError(t, err)
			f.write(t, name, data)
		}
		got, err := ReadAuthorities(f.path("ca"))
		require.NoError(t, err, saved)
		require.True(t, want.Equal(got), saved)
		_, err = Server(f.path("n1"), f.path("n1-key"), hclog.NewNullLogger())
		require.NoError(t, err, saved)
	}
}
