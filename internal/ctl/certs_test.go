package ctl

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		files[entry.Name()] = string(data)
		if info, _ := entry.Info(); strings.Contains(string(data), "PRIVATE") {
			require.EqualValues(t, 0o600, info.Mode(), entry.Name())
		}
	}
	return files
}

func TestCertificatesCanBeMadeWhileTheCAFileIsAlreadyNamed(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("GANTRY_CA_FILE", filepath.Join(dir, "ca.pem"))
	require.Equal(t, exitUsage, run(t, nil, "history").code)
	require.Zero(t, run(t, nil, "certs", "create", dir, "n1=10.0.0.1").code)
}

func TestCertificatesAreAddedAndRenewedUnderOneCA(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "certs")
	require.Zero(t, run(t, nil, "certs", "create", dir, "n1=10.0.0.1").code)
	first := filesIn(t, dir)
	require.Len(t, first, 6)

	refused := run(t, nil, "certs", "create", dir, "n2=b", "n1=a")
	require.Equal(t, exitFailure, refused.code)
	require.Contains(t, refused.err, "--force")
	require.Equal(t, first, filesIn(t, dir))

	require.Contains(t, run(t, nil, "certs", "create", dir, "n2=b").out, "n2-peer-key.pem")
	require.Subset(t, filesIn(t, dir), first)

	require.Zero(t, run(t, nil, "certs", "create", dir, "n1=::1,mq.example.com", "--force").code)
	renewed := filesIn(t, dir)
	require.Equal(t, first["ca-key.pem"], renewed["ca-key.pem"])
	pair, err := tls.X509KeyPair([]byte(renewed["n1.pem"]), []byte(renewed["n1-key.pem"]))
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(first["ca.pem"]))
	for host, valid := range map[string]bool{"::1": true, "mq.example.com": true, "10.0.0.1": false} {
		_, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host})
		require.Equal(t, valid, err == nil, "%s: %v", host, err)
	}

	require.NoError(t, os.Remove(filepath.Join(dir, "ca-key.pem")))
	require.Contains(t, run(t, nil, "certs", "create", dir, "n3=c", "--force").err, "both of the CA's files")
	require.Equal(t, first["ca.pem"], filesIn(t, dir)["ca.pem"])
}

func TestBadCertificateArgumentsWriteNothing(t *testing.T) {
	dir := t.TempDir()
	for _, args := range []string{"", "n1", "n1=", "=a", "../n1=a", "ca=a", "n1-peer=a", "n1-key=a", "n1=a:9876", "n1=a,", "n1=0.0.0.0", "n1=a n1=b", "n1=a --days 0"} {
		o := run(t, nil, append([]string{"certs", "create", dir, "--force"}, strings.Fields(args)...)...)
		require.Equal(t, exitUsage, o.code, "%s: %s", args, o.err)
		require.Empty(t, filesIn(t, dir), args)
	}
}

func TestRenewingInAMistypedFolderMakesNoNewCA(t *testing.T) {
	dir := t.TempDir()
	require.Contains(t, run(t, nil, "certs", "create", dir, "n1=a", "--force").err, "no CA to renew with")
	require.Empty(t, filesIn(t, dir))
}
