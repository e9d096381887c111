package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadAuthorities reads a file of CAs once.
func ReadAuthorities(path string) (*x509.CertPool, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	authorities, err := parseCertificates(path, data)
	return poolOf(authorities), err
}

// asText obeys a byte order mark, behind which pem would pass over the first block.
func asText(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // What it cannot decode is no PEM either.
	return text
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

// parseCertificates returns at least one, and refuses a file that is half written.
func parseCertificates(path string, data []byte) ([]*x509.Certificate, error) {
	var certificates []*x509.Certificate
	data = asText(data)
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		certificates = append(certificates, certificate)
	}
	if len(certificates) == 0 || len(certificates) != bytes.Count(data, []byte("-----BEGIN CERTIFICATE-")) {
		return nil, fmt.Errorf("%s must hold whole PEM certificates", path)
	}
	return certificates, nil
}

func parsePair(certFile, keyFile string, certPEM, keyPEM []byte) (*tls.Certificate, []*x509.Certificate, error) {
	certPEM, keyPEM = asText(certPEM), asText(keyPEM)
	// X509KeyPair would take a chain that is cut short for a shorter one.
	chain, err := parseCertificates(certFile, certPEM)
	if err != nil {
		return nil, nil, err
	}
	if bytes.Contains(keyPEM, []byte("ENCRYPTED PRIVATE KEY-")) || bytes.Contains(keyPEM, []byte("Proc-Type: 4,ENCRYPTED")) {
		return nil, nil, fmt.Errorf("%s is encrypted; write a copy without a password with openssl pkey", keyFile)
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, nil, fmt.Errorf("%s with %s: %w", certFile, keyFile, err)
	}
	pair.Leaf = chain[0]
	if now := time.Now(); now.Before(pair.Leaf.NotBefore) || now.After(pair.Leaf.NotAfter) {
		return nil, nil, fmt.Errorf("%s is valid only from %s to %s", certFile, pair.Leaf.NotBefore.Format(time.RFC3339), pair.Leaf.NotAfter.Format(time.RFC3339))
	}
	return &pair, chain, nil
}
