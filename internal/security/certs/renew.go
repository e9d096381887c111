// Package certs makes, loads and checks TLS certificates.
//
// Files are read again when a connection needs them, so a renewal takes no
// restart and no goroutine. Files that do not load leave the last good ones in
// use. A peer certificate names a node id and no host, so addresses may change.
package certs

import (
	"crypto/tls"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/internal/security/reload"
)

const (
	// reloadInterval keeps a storm of handshakes away from the disk.
	reloadInterval = time.Second
	// expiryNotice is how long before its end a certificate is warned of, daily.
	expiryNotice = 30 * 24 * time.Hour
)

// renewable is a certificate that is read again when a connection needs it.
type renewable[T any] struct {
	files *reload.Files[T]
	path  string
	log   hclog.Logger

	mu              sync.Mutex // Guards the fields below.
	expires         time.Time
	checked, warned time.Time
	failure         string // The last one logged.
}

func newRenewable[T any](log hclog.Logger, parse func([][]byte) (_ *T, expires time.Time, _ error), paths ...string) (r *renewable[T], err error) {
	r = &renewable[T]{path: paths[0], log: log, checked: time.Now()}
	r.files, err = reload.Load(func(contents [][]byte) (*T, error) {
		value, expires, err := parse(contents)
		if err == nil {
			r.expires = expires
		}
		return value, err
	}, paths...)
	if err != nil {
		return nil, err
	}
	r.warnOfExpiry()
	return r, nil
}

func (r *renewable[T]) current() *T {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.checked) < reloadInterval {
		return r.files.Current()
	}
	r.checked = time.Now()
	changed, err := r.files.Refresh()
	switch {
	case err == nil:
		r.failure = ""
	case err.Error() != r.failure:
		r.failure = err.Error()
		r.log.Error("keeping the old certificate", "error", err)
	}
	if changed {
		r.log.Info("reloaded the certificate", "file", r.path, "expires", r.expires)
	}
	r.warnOfExpiry()
	return r.files.Current()
}

func (r *renewable[T]) warnOfExpiry() {
	if time.Until(r.expires) < expiryNotice && time.Since(r.warned) > 24*time.Hour {
		r.warned = time.Now()
		r.log.Warn("renew the certificate", "file", r.path, "expires", r.expires)
	}
}

func parsePair(certFile, keyFile string, certPEM, keyPEM []byte) (*tls.Certificate, error) {
	// X509KeyPair would take a chain that is cut short for a shorter one.
	chain, err := parseCertificates(certFile, certPEM)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("%s with %s: %w", certFile, keyFile, err)
	}
	pair.Leaf = chain[0]
	if now := time.Now(); now.Before(pair.Leaf.NotBefore) || now.After(pair.Leaf.NotAfter) {
		return nil, fmt.Errorf("%s is valid only from %s to %s", certFile, pair.Leaf.NotBefore.Format(time.RFC3339), pair.Leaf.NotAfter.Format(time.RFC3339))
	}
	return &pair, nil
}

// Server returns the configuration of a port whose clients show no certificate.
func Server(certFile, keyFile string, log hclog.Logger) (*tls.Config, error) {
	files, err := newRenewable(log, func(contents [][]byte) (*tls.Certificate, time.Time, error) {
		pair, err := parsePair(certFile, keyFile, contents[0], contents[1])
		if err != nil {
			return nil, time.Time{}, err
		}
		if leaf := pair.Leaf; len(leaf.URIs) > 0 && len(leaf.DNSNames)+len(leaf.IPAddresses) == 0 {
			return nil, time.Time{}, fmt.Errorf("%s is a peer certificate, which names no host for clients to check", certFile)
		}
		return pair, pair.Leaf.NotAfter, nil
	}, certFile, keyFile)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return files.current(), nil },
	}, nil
}
