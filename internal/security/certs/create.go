package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gantrymq/gantry/internal/atomicfile"
)

const (
	authorityName     = "ca"
	authorityLifetime = 20 * 365 * 24 * time.Hour
	// clockSkew lets a machine whose clock is behind accept a new certificate.
	clockSkew = time.Hour
)

// Node is one node of a Set. Hosts are the names and IP addresses that its clients dial.
type Node struct {
	ID    string
	Hosts []string
}

// Set describes certificates to make.
type Set struct {
	Dir      string
	Nodes    []Node
	Lifetime time.Duration
	// Renew allows replacing the nodes' files. The CA is never replaced.
	Renew bool
	// NeedsCA refuses to make a CA: a mistyped folder would yield certificates that nobody trusts.
	NeedsCA bool
}

type file struct {
	path string
	data []byte
	mode fs.FileMode
}

// Create writes the set, with a new CA unless Dir has one, and returns the paths
// written. It checks everything before it writes anything.
func (s Set) Create() ([]string, error) {
	authority, files, err := s.authority()
	if err != nil {
		return nil, err
	}
	isNew := len(files) > 0
	for _, node := range s.Nodes {
		if err := CheckName(node.ID); err != nil {
			return nil, err
		}
		for _, request := range s.requests(node) {
			_, pair, err := s.issue(request.name, request.template, authority)
			if err != nil {
				return nil, fmt.Errorf("certificate of %s: %w", node.ID, err)
			}
			files = append(files, pair...)
		}
	}
	if err := s.checkPaths(files); err != nil {
		return nil, err
	}
	if s.NeedsCA && isNew {
		return nil, fmt.Errorf("%s holds no CA to renew with", s.Dir)
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, err
	}
	var written []string
	for _, f := range files {
		if err := atomicfile.WriteBytes(f.path, f.data, f.mode); err != nil { // A running node must never read half of it.
			return written, err
		}
		written = append(written, f.path)
	}
	return written, nil
}

func (s Set) paths(name string) (certFile, keyFile string) {
	return filepath.Join(s.Dir, name+".pem"), filepath.Join(s.Dir, name+"-key.pem")
}

// authority returns the CA, and its files if it is new.
func (s Set) authority() (*tls.Certificate, []file, error) {
	certFile, keyFile := s.paths(authorityName)
	certPEM, certErr := os.ReadFile(certFile)
	keyPEM, keyErr := os.ReadFile(keyFile)
	if errors.Is(certErr, fs.ErrNotExist) && errors.Is(keyErr, fs.ErrNotExist) {
		return s.issue(authorityName, &x509.Certificate{
			// The suffix tells two CAs apart while one replaces the other.
			Subject:  pkix.Name{CommonName: "Gantry CA " + rand.Text()[:8]},
			NotAfter: time.Now().Add(authorityLifetime),
			KeyUsage: x509.KeyUsageCertSign, IsCA: true, MaxPathLenZero: true,
		}, nil)
	}
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, nil, fmt.Errorf("signing needs both of the CA's files: %w", err)
	}
	authority, _, err := parsePair(certFile, keyFile, certPEM, keyPEM)
	if err == nil && !authority.Leaf.IsCA {
		err = fmt.Errorf("%s is not a CA's certificate", certFile)
	}
	return authority, nil, err
}

type request struct {
	name     string
	template *x509.Certificate
}

func (s Set) requests(node Node) []request {
	server := x509.Certificate{
		Subject: pkix.Name{CommonName: node.ID}, NotAfter: time.Now().Add(s.Lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	peer := server
	peer.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	peer.URIs = append(peer.URIs, peerURI(node.ID))
	for _, host := range node.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			server.IPAddresses = append(server.IPAddresses, ip)
		} else {
			server.DNSNames = append(server.DNSNames, host)
		}
	}
	return []request{{node.ID, &server}, {node.ID + "-peer", &peer}}
}

// issue makes a key and its certificate, which signs itself if there is no authority.
func (s Set) issue(name string, template *x509.Certificate, authority *tls.Certificate) (*tls.Certificate, []file, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if authority == nil {
		authority = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.BasicConstraintsValid = time.Now().Add(-clockSkew), true
	if template.NotAfter.After(authority.Leaf.NotAfter) {
		template.NotAfter = authority.Leaf.NotAfter
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, key.Public(), authority.PrivateKey)
	if err != nil {
		return nil, nil, err
	}
	leaf, err := x509.ParseCertificate(certDER)
	if err != nil {
		return nil, nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, nil, err
	}
	certFile, keyFile := s.paths(name)
	return &tls.Certificate{Leaf: leaf, PrivateKey: key}, []file{
		{certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o644},
		{keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600},
	}, nil
}

func (s Set) checkPaths(files []file) error {
	taken := map[string]bool{}
	for _, f := range files {
		folded := strings.ToLower(f.path) // As some file systems do.
		if taken[folded] {
			return fmt.Errorf("%s would be written twice; the node ids must give distinct file names", f.path)
		}
		taken[folded] = true
		if _, err := os.Lstat(f.path); err == nil && !s.Renew {
			return fmt.Errorf("%s: %w", f.path, fs.ErrExist)
		}
	}
	return nil
}

// CheckName reports a node id whose files could be taken for the CA's or another node's.
func CheckName(id string) error {
	if name := strings.ToLower(id); name == authorityName || strings.HasSuffix(name, "-key") || strings.HasSuffix(name, "-peer") {
		return fmt.Errorf("the files of node %s would clash with others: an id must not be %s, or end in -key or -peer", id, authorityName)
	}
	return nil
}
