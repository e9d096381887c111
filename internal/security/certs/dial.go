package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"
)

// Check says how much of a server's certificate is checked.
type Check string

// The checks.
const (
	// VerifyName requires a trusted chain and a known name.
	VerifyName Check = "verify-name"
	// VerifyCA requires only the chain, which is the most that RocketMQ's own clients check.
	VerifyCA Check = "verify-ca"
	// Unverified takes any certificate. In its default test mode, RocketMQ makes one up at each start.
	Unverified Check = "unverified"
)

// The reasons for which a server's certificate is refused, besides its dates.
var (
	ErrUntrusted = errors.New("no trusted CA has signed the server's certificate")
	ErrWrongName = errors.New("the server's certificate is for another name")
)

// ClientConfig describes a Client.
type ClientConfig struct {
	Check Check
	// CAFile may also hold servers' own certificates. Blank means the system's CAs.
	CAFile string
	// Names are accepted besides the host that was dialled.
	Names []string
	// CertFile and KeyFile are blank if there is nothing to show a server that asks.
	CertFile, KeyFile string
}

// Client secures connections to servers that are not Gantry's.
type Client struct {
	cfg   ClientConfig
	roots *renewable[x509.CertPool]   // nil for the system's
	pair  *renewable[tls.Certificate] // nil without one
}

// NewClient loads the files.
func NewClient(cfg ClientConfig, log hclog.Logger) (c *Client, err error) {
	c = &Client{cfg: cfg}
	if cfg.CAFile != "" {
		c.roots, err = newRenewable(log, func(contents [][]byte) (*x509.CertPool, []Expiry, error) {
			authorities, err := parseCertificates(cfg.CAFile, contents[0])
			if err != nil {
				return nil, nil, err
			}
			return poolOf(authorities), []Expiry{firstToExpire(BrokerCA, cfg.CAFile, authorities)}, nil
		}, cfg.CAFile)
	}
	if err == nil && cfg.CertFile != "" {
		c.pair, err = newRenewable(log, func(contents [][]byte) (*tls.Certificate, []Expiry, error) {
			pair, chain, err := parsePair(cfg.CertFile, cfg.KeyFile, contents[0], contents[1])
			if err != nil {
				return nil, nil, err
			}
			return pair, []Expiry{firstToExpire(BrokerCert, cfg.CertFile, chain)}, nil
		}, cfg.CertFile, cfg.KeyFile)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Expiries are those of the files in use.
func (c *Client) Expiries() (all []Expiry) {
	if c.roots != nil {
		all = append(all, c.roots.expiries()...)
	}
	if c.pair != nil {
		all = append(all, c.pair.expiries()...)
	}
	return all
}

// HasCertificate reports whether it has one to show.
func (c *Client) HasCertificate() bool { return c.pair != nil }

// Connect does the handshake with a host. asked reports whether the server asked for a certificate.
// Under TLS 1.3, its verdict on that comes only with the first Read.
func (c *Client) Connect(ctx context.Context, socket net.Conn, host string) (_ net.Conn, asked bool, _ error) {
	conn := tls.Client(socket, &tls.Config{
		MinVersion:         tls.VersionTLS12,
		ServerName:         host,
		InsecureSkipVerify: true, // VerifyConnection checks the chain against the CAs of the moment, and more names than one.
		VerifyConnection:   func(state tls.ConnectionState) error { return c.verify(state.PeerCertificates, host) },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			if asked = true; c.pair == nil {
				return new(tls.Certificate), nil
			}
			return c.pair.current(), nil
		},
	})
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, asked, err
	}
	return abruptConn{conn}, asked, nil
}

// verify is given at least one certificate.
func (c *Client) verify(chain []*x509.Certificate, host string) error {
	if c.cfg.Check == Unverified {
		return nil
	}
	leaf, options := chain[0], x509.VerifyOptions{Intermediates: poolOf(chain[1:])}
	if c.roots != nil {
		options.Roots = c.roots.current()
	}
	_, err := leaf.Verify(options)
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return fmt.Errorf("%w: it is for %.100q, from %.100q (%w)", ErrUntrusted, leaf.Subject, leaf.Issuer, err)
	} else if err != nil {
		return fmt.Errorf("the server's certificate for %.100q: %w", leaf.Subject, err)
	}
	if c.cfg.Check == VerifyCA || slices.ContainsFunc(append([]string{host}, c.cfg.Names...), func(name string) bool { return bears(leaf, name) }) {
		return nil
	}
	return fmt.Errorf("%w: %.200q, and not %s", ErrWrongName, strings.Join(namesOf(leaf), ","), host)
}

func bears(leaf *x509.Certificate, name string) bool {
	return leaf.VerifyHostname(name) == nil || slices.ContainsFunc(namesOf(leaf), func(own string) bool { return strings.EqualFold(own, name) })
}

// namesOf counts the common name only where there is no other, as in a certificate made by RocketMQ's guide.
func namesOf(leaf *x509.Certificate) []string {
	names := slices.Clone(leaf.DNSNames)
	for _, ip := range leaf.IPAddresses {
		names = append(names, ip.String())
	}
	if len(names)+len(leaf.URIs) == 0 {
		return []string{leaf.Subject.CommonName}
	}
	return names
}
