// Package certs makes, loads and checks TLS certificates.
//
// Files are read again when a connection needs them, so a renewal takes no
// restart and no goroutine. Files that do not load leave the last good ones in
// use. A peer certificate names a node id and no host, so addresses may change.
package certs

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	// reloadInterval keeps a storm of handshakes away from the disk.
	reloadInterval = time.Second
	// expiryNotice is how long before its end a certificate is warned of, daily.
	expiryNotice = 30 * 24 * time.Hour
)

// reloader holds what a set of files last parsed to.
type reloader[T any] struct {
	paths []string
	parse func(contents [][]byte) (value *T, expires time.Time, err error)
	log   hclog.Logger

	mu              sync.Mutex // Guards the fields below.
	value           *T
	contents        [][]byte
	expires         time.Time
	checked, warned time.Time
	failure         string // The last one logged.
}

func newReloader[T any](log hclog.Logger, parse func([][]byte) (*T, time.Time, error), paths ...string) (*reloader[T], error) {
	r := &reloader[T]{paths: paths, parse: parse, log: log, checked: time.Now()}
	if _, err := r.load(); err != nil {
		return nil, err
	}
	r.warnOfExpiry()
	return r, nil
}

func (r *reloader[T]) current() *T {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.checked) < reloadInterval {
		return r.value
	}
	r.checked = time.Now()
	changed, err := r.load()
	switch {
	case err == nil:
		r.failure = ""
	case err.Error() != r.failure:
		r.failure = err.Error()
		r.log.Error("keeping the old certificate", "error", err)
	}
	if changed {
		r.log.Info("reloaded the certificate", "file", r.paths[0], "expires", r.expires)
	}
	r.warnOfExpiry()
	return r.value
}

// load compares contents, since copying and swapping links can preserve a file's time.
func (r *reloader[T]) load() (changed bool, err error) {
	contents := make([][]byte, len(r.paths))
	for i, path := range r.paths {
		if contents[i], err = os.ReadFile(path); err != nil {
			return false, err
		}
	}
	if slices.EqualFunc(contents, r.contents, bytes.Equal) {
		return false, nil
	}
	value, expires, err := r.parse(contents)
	if err != nil {
		return false, err
	}
	r.value, r.contents, r.expires = value, contents, expires
	return true, nil
}

func (r *reloader[T]) warnOfExpiry() {
	if time.Until(r.expires) < expiryNotice && time.Since(r.warned) > 24*time.Hour {
		r.warned = time.Now()
		r.log.Warn("renew the certificate", "file", r.paths[0], "expires", r.expires)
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
	files, err := newReloader(log, func(contents [][]byte) (*tls.Certificate, time.Time, error) {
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
