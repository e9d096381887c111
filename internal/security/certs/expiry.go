package certs

import (
	"crypto/x509"
	"slices"
	"time"
)

// Use says what a file of certificates is for. It is the name of the node's flag for that file.
type Use string

// The uses.
const (
	ServedCert Use = "tls-cert"
	PeerCert   Use = "peer-cert"
	PeerCA     Use = "peer-ca"
	BrokerCert Use = "broker-cert"
	BrokerCA   Use = "broker-ca"
)

// Expiry is the end of the certificate that ends first in a file. That may be an intermediate CA's.
type Expiry struct {
	Use           Use
	File, Subject string
	At            time.Time
}

func firstToExpire(use Use, file string, certificates []*x509.Certificate) Expiry {
	first := slices.MinFunc(certificates, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	return Expiry{Use: use, File: file, Subject: first.Subject.String(), At: first.NotAfter}
}
