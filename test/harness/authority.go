package harness

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Certificate is an RSA certificate and its key, in files that both Java and Go read.
type Certificate struct {
	tls.Certificate
	File, KeyFile string
}

// Named returns the template of a certificate with only a common name, as RocketMQ's guide makes them.
func Named(commonName string) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: commonName}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0)}
}

// NewAuthority makes a CA.
func NewAuthority(tb testing.TB, commonName string) Certificate {
	tb.Helper()
	template := Named(commonName)
	template.IsCA, template.BasicConstraintsValid, template.KeyUsage = true, true, x509.KeyUsageCertSign
	return Certificate{}.Issue(tb, template)
}

// Issue signs a certificate for a new key. With the zero Certificate, that key signs it.
func (ca Certificate) Issue(tb testing.TB, template *x509.Certificate) Certificate {
	tb.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(tb, err)
	if ca.Leaf == nil {
		ca.Leaf, ca.PrivateKey = template, key
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	require.NoError(tb, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(tb, err)
	dir := tb.TempDir()
	c := Certificate{File: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")}
	require.NoError(tb, os.WriteFile(c.File, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600))
	require.NoError(tb, os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	c.Certificate, err = tls.LoadX509KeyPair(c.File, c.KeyFile)
	require.NoError(tb, err)
	return c
}
