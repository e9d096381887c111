// Package certs makes, loads and checks TLS certificates.
//
// Files are read again when a connection needs them, so a renewal takes no
// restart and no goroutine. Files that do not load leave the last good ones in
// use. A peer certificate names a node id and no host, so addresses may change.
package certs

import (
	"crypto/tls"
	"fmt"
	"slices"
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
	log   hclog.Logger

	mu              sync.Mutex // Guards the fields below.
	ends            []Expiry
	checked, warned time.Time
	failure         string // The last one logged.
}

func newRenewable[T any](log hclog.Logger, parse func([][]byte) (*T, []Expiry, error), paths ...string) (r *renewable[T], err error) {
	r = &renewable[T]{log: log, checked: time.Now()}
	r.files, err = reload.Load(func(contents [][]byte) (*T, error) {
		value, ends, err := parse(contents)
		if err == nil {
			r.ends = ends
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
		r.log.Info("reloaded the certificate", "file", r.ends[0].File, "expires", r.ends[0].At)
	}
	r.warnOfExpiry()
	return r.files.Current()
}

// expiries reads the files too, so that a renewal shows without a new connection.
func (r *renewable[T]) expiries() []Expiry {
	r.current()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.ends)
}

func (r *renewable[T]) warnOfExpiry() {
	if time.Since(r.warned) <= 24*time.Hour {
		return
	}
	for _, end := range r.ends {
		if time.Until(end.At) < expiryNotice {
			r.warned = time.Now()
			r.log.Warn("renew the certificate", "file", end.File, "subject", end.Subject, "expires", end.At)
		}
	}
}

// Served is the certificate of ports whose clients show none.
type Served struct {
	Config *tls.Config
	files  *renewable[tls.Certificate]
}

// Expiries are those of the files in use.
func (s *Served) Expiries() []Expiry { return s.files.expiries() }

// Server loads a certificate to serve.
func Server(certFile, keyFile string, log hclog.Logger) (*Served, error) {
	files, err := newRenewable(log, func(contents [][]byte) (*tls.Certificate, []Expiry, error) {
		pair, chain, err := parsePair(certFile, keyFile, contents[0], contents[1])
		if err != nil {
			return nil, nil, err
		}
		if leaf := pair.Leaf; len(leaf.URIs) > 0 && len(leaf.DNSNames)+len(leaf.IPAddresses) == 0 {
			return nil, nil, fmt.Errorf("%s is a peer certificate, which names no host for clients to check", certFile)
		}
		return pair, []Expiry{firstToExpire(ServedCert, certFile, chain)}, nil
	}, certFile, keyFile)
	if err != nil {
		return nil, err
	}
	return &Served{files: files, Config: &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return files.current(), nil },
	}}, nil
}
