package rocketmq

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/internal/security/certs"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// serveTLS answers every request with NOT_SUPPORTED. With a nil config it speaks no TLS.
func serveTLS(t *testing.T, config *tls.Config) (address string) {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	if config != nil {
		l = certs.Listen(l, config, false)
	}
	server := remoting.NewServer(l, remoting.ServerOptions{})
	t.Cleanup(func() { server.Close() })
	return l.Addr().String()
}

func showing(c harness.Certificate) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{c.Certificate}}
}

func reach(t *testing.T, address string, cfg *certs.ClientConfig) (err error) {
	t.Helper()
	var access Access
	if cfg != nil {
		access.TLS, err = certs.NewClient(*cfg, hclog.NewNullLogger())
		require.NoError(t, err)
	}
	pool := NewPool(hclog.NewNullLogger(), access)
	defer pool.Close()
	client, err := pool.Get(t.Context(), address)
	if err == nil {
		_, err = client.Exchange(t.Context(), request(remoting.GetClusterInfo))
	}
	return err
}

func TestAServersCertificateMustBeTrustedAndNamed(t *testing.T) {
	ca, own := harness.NewAuthority(t, "CA"), harness.Certificate{}.Issue(t, harness.Named("mq.test"))
	issue := func(change func(*x509.Certificate)) harness.Certificate {
		template := harness.Named("mq.test")
		change(template)
		return ca.Issue(t, template)
	}
	bare := issue(func(*x509.Certificate) {})
	byIP := issue(func(c *x509.Certificate) { c.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)} })
	wildcard := issue(func(c *x509.Certificate) { c.DNSNames = []string{"*.brokers.test"} })
	expired := issue(func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) })
	named := func(names ...string) certs.ClientConfig {
		return certs.ClientConfig{Check: certs.VerifyName, CAFile: ca.File, Names: names}
	}
	anyName := certs.ClientConfig{Check: certs.VerifyCA, CAFile: ca.File}
	for name, c := range map[string]struct {
		shown   harness.Certificate
		cfg     certs.ClientConfig
		failure string
	}{
		"its address":               {byIP, named(), ""},
		"a listed common name":      {bare, named("other", "MQ.test"), ""},
		"a name under its wildcard": {wildcard, named("a.brokers.test"), ""},
		"its wildcard, as printed":  {wildcard, named("*.brokers.test"), ""},
		"any name":                  {bare, anyName, ""},
		"its own, as the CA":        {own, certs.ClientConfig{Check: certs.VerifyCA, CAFile: own.File}, ""},
		"unverified":                {expired, certs.ClientConfig{Check: certs.Unverified}, ""},
		"an unlisted name":          {bare, named("other"), `"mq.test", and not 127.0.0.1; add that name to --broker-tls-names`},
		"a common name beside SANs": {wildcard, named("mq.test"), `"*.brokers.test", and not`},
		"another CA":                {own, named("mq.test"), "--broker-ca"},
		"another CA, any name":      {own, anyName, "--broker-ca"},
		"not the system's":          {byIP, certs.ClientConfig{}, "--broker-ca"},
		"expired":                   {expired, anyName, "has expired"},
	} {
		if err := reach(t, serveTLS(t, showing(c.shown)), &c.cfg); c.failure == "" {
			require.NoError(t, err, name)
		} else {
			require.ErrorContains(t, err, c.failure, name)
		}
	}
}

func TestAServerThatHangsUpIsExplained(t *testing.T) {
	ca := harness.NewAuthority(t, "CA")
	member, stranger := ca.Issue(t, harness.Named("member")), harness.NewAuthority(t, "another")
	as := func(c harness.Certificate) *certs.ClientConfig {
		return &certs.ClientConfig{Check: certs.Unverified, CertFile: c.File, KeyFile: c.KeyFile}
	}
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		config := showing(member)
		config.MaxVersion, config.ClientAuth, config.ClientCAs = version, tls.RequireAndVerifyClientCert, x509.NewCertPool()
		config.ClientCAs.AddCert(ca.Leaf)
		address := serveTLS(t, config)
		require.NoError(t, reach(t, address, as(member)))
		require.ErrorContains(t, reach(t, address, as(stranger)), hintRefusesCert)
		require.ErrorContains(t, reach(t, address, as(harness.Certificate{})), hintWantsCert)
		require.ErrorContains(t, reach(t, address, nil), hintWantsTLS)
	}
	require.ErrorContains(t, reach(t, serveTLS(t, nil), as(member)), hintLacksTLS)
}

func TestATLSFailureIsLoggedOnceForEachServer(t *testing.T) {
	var log strings.Builder
	secured, err := certs.NewClient(certs.ClientConfig{Check: certs.Unverified}, hclog.NewNullLogger())
	require.NoError(t, err)
	pool := NewPool(hclog.New(&hclog.LoggerOptions{Output: &log}), Access{TLS: secured})
	for _, address := range slices.Repeat([]string{serveTLS(t, nil), serveTLS(t, nil)}, 3) {
		_, err := pool.Get(t.Context(), address)
		require.Error(t, err)
	}
	require.Equal(t, 2, strings.Count(log.String(), hintLacksTLS), log.String())
}

func TestAnEncryptedKeyIsCalledThat(t *testing.T) {
	key := filepath.Join(t.TempDir(), "client.key")
	require.NoError(t, os.WriteFile(key, []byte("-----BEGIN ENCRYPTED PRIVATE KEY-----\nAAAA\n-----END ENCRYPTED PRIVATE KEY-----\n"), 0o600))
	_, err := certs.NewClient(certs.ClientConfig{CertFile: harness.NewAuthority(t, "any").File, KeyFile: key}, hclog.NewNullLogger())
	require.ErrorContains(t, err, "client.key is encrypted")
}
