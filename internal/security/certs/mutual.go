package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/hashicorp/go-hclog"
)

// peerURI is the subject alternative name that makes a certificate a node's peer certificate.
func peerURI(id string) *url.URL { return &url.URL{Scheme: "gantry", Host: "peer", Path: "/" + id} }

// Mutual secures connections between nodes, on which both ends prove their id.
type Mutual struct {
	files *renewable[credentials]
	id    string
}

type credentials struct {
	pair  *tls.Certificate
	roots *x509.CertPool
}

// Peer loads a node's peer certificate and the CAs that it trusts, one of which
// must have signed it. A reload cannot change the node's id.
func Peer(certFile, keyFile, caFile string, log hclog.Logger) (*Mutual, error) {
	m := new(Mutual)
	var err error
	m.files, err = newRenewable(log, func(contents [][]byte) (*credentials, []Expiry, error) {
		pair, chain, err := parsePair(certFile, keyFile, contents[0], contents[1])
		if err != nil {
			return nil, nil, err
		}
		authorities, err := parseCertificates(caFile, contents[2])
		if err != nil {
			return nil, nil, err
		}
		loaded := &credentials{pair: pair, roots: poolOf(authorities)}
		switch id, err := loaded.identify(chain); {
		case err != nil:
			return nil, nil, fmt.Errorf("%s with CA %s: %w", certFile, caFile, err)
		case m.id == "":
			m.id = id
		case id != m.id:
			return nil, nil, fmt.Errorf("%s is for node %s, not %s", certFile, id, m.id)
		}
		return loaded, []Expiry{firstToExpire(PeerCert, certFile, chain), firstToExpire(PeerCA, caFile, authorities)}, nil
	}, certFile, keyFile, caFile)
	if err != nil {
		return nil, err
	}
	return m, nil
}

// ID returns the node that this end's certificate names.
func (m *Mutual) ID() string { return m.id }

// Expiries are those of the files in use.
func (m *Mutual) Expiries() []Expiry { return m.files.expiries() }

// Accept does the listening end's handshake, and returns the id that the other
// end proved. The caller bounds the wait, by closing the socket.
func (m *Mutual) Accept(socket net.Conn) (_ net.Conn, id string, _ error) {
	return m.handshake(tls.Server, socket, "")
}

// Connect is Accept for the dialling end. The other must prove the id want, or if that is blank any id.
func (m *Mutual) Connect(socket net.Conn, want string) (net.Conn, error) {
	conn, _, err := m.handshake(tls.Client, socket, want)
	return conn, err
}

func (m *Mutual) handshake(end func(net.Conn, *tls.Config) *tls.Conn, socket net.Conn, want string) (_ net.Conn, id string, _ error) {
	ours := m.files.current()
	conn := end(socket, &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{*ours.pair},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // VerifyConnection checks the chain, and an id in place of a host.
		VerifyConnection: func(state tls.ConnectionState) (err error) {
			if id, err = ours.identify(state.PeerCertificates); err == nil && want != "" && id != want {
				return fmt.Errorf("the certificate is for node %.64s, not %s", id, want)
			}
			return err
		},
	})
	if err := conn.Handshake(); err != nil {
		return nil, "", fmt.Errorf("TLS handshake: %w", err)
	}
	return abruptConn{conn}, id, nil
}

// abruptConn closes without a farewell, which could wait 5 s for a frozen peer.
type abruptConn struct{ *tls.Conn }

func (c abruptConn) Close() error { return c.NetConn().Close() }

// identify returns the node that a chain proves its holder to be.
func (c *credentials) identify(chain []*x509.Certificate) (string, error) {
	if len(chain) == 0 {
		return "", errors.New("no certificate")
	}
	var ids []string
	for _, uri := range chain[0].URIs {
		if id, ok := strings.CutPrefix(uri.String(), peerURI("").String()); ok && id != "" {
			ids = append(ids, id)
		}
	}
	if len(ids) != 1 {
		return "", fmt.Errorf("not a peer certificate: it must have one URI name of the form %sID", peerURI(""))
	}
	// Verify is content with any one of the usages it is given, and a node needs both.
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		options := x509.VerifyOptions{Roots: c.roots, Intermediates: poolOf(chain[1:]), KeyUsages: []x509.ExtKeyUsage{usage}}
		if _, err := chain[0].Verify(options); err != nil {
			return "", err
		}
	}
	return ids[0], nil
}
