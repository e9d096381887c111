package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/cluster/peer"
	"github.com/gantrymq/gantry/internal/security/auth"
	"github.com/gantrymq/gantry/internal/security/certs"
	"github.com/gantrymq/gantry/internal/web/metrics"
)

// Security holds the flags that name files of accounts and certificates.
type Security struct {
	ACLFile           string
	BrokerCredentials string
	BrokerTLS         BrokerTLS
	// HTTPHosts are further names under which the HTTP port is reached, between commas.
	HTTPHosts string

	Cert, Key  string
	AllowPlain bool

	PeerCert, PeerKey, PeerCA string
}

func (c Config) checkSecurity() error {
	switch s := c.Security; {
	case (s.Cert == "") != (s.Key == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case s.AllowPlain && s.Cert == "":
		return errors.New("--tls-allow-plain needs --tls-cert")
	case (s.PeerCert == "") != (s.PeerKey == "") || (s.PeerCert == "") != (s.PeerCA == ""):
		return errors.New("--peer-cert, --peer-key and --peer-ca go together")
	case s.BrokerCredentials != "" && c.Attach == "":
		return errors.New("--broker-credentials needs --attach")
	case s.BrokerCredentials != "" && c.Manage && s.ACLFile == "" && !c.Insecure:
		return errors.New("--broker-credentials with --manage would lend that account to every client; add --acl-file, or --insecure")
	default:
		return nil
	}
}

// hosts returns the names by which browsers may know the HTTP port.
func (c Config) hosts(advertised ...string) []string {
	own, _ := os.Hostname()
	names := append(itemsOf(c.HTTPHosts), own)
	names = append(append(names, advertised...), c.HTTP.Listen, c.Balancer)
	for i, name := range names {
		if host, _, err := net.SplitHostPort(name); err == nil {
			names[i] = host
		}
	}
	return names
}

// defences are what the files of Security hold. Each is nil without its flag.
type defences struct {
	auditor   *auth.Auditor
	guard     *auth.Guard
	signer    *auth.Signer
	brokerTLS *certs.Client
	tls       *certs.Served
	peers     *certs.Mutual
}

func (s Security) load(id string, log hclog.Logger) (d defences, _ error) {
	var errs [5]error
	d.auditor = &auth.Auditor{Logger: log.Named("auth")}
	if s.ACLFile != "" {
		d.guard, errs[0] = auth.NewGuard(s.ACLFile, d.auditor)
	}
	if s.BrokerCredentials != "" {
		d.signer, errs[1] = auth.NewSigner(s.BrokerCredentials)
	}
	if s.Cert != "" {
		d.tls, errs[2] = certs.Server(s.Cert, s.Key, log.Named("tls"))
	}
	if s.PeerCert != "" {
		d.peers, errs[3] = s.loadPeer(id, log)
	}
	if s.BrokerTLS.on() {
		d.brokerTLS, errs[4] = s.BrokerTLS.load(log.Named("tls"))
	}
	return d, cmp.Or(flagError("--acl-file", errs[0]), flagError("--broker-credentials", errs[1]), flagError("--tls-cert", errs[2]),
		flagError("--peer-cert", errs[3]), flagError("TLS to the brokers", errs[4]))
}

// peerTLS is a nil interface without --peer-cert.
func (d defences) peerTLS() peer.MutualTLS {
	if d.peers == nil {
		return nil
	}
	return d.peers
}

func (d defences) expiries() (all []certs.Expiry) {
	if d.tls != nil {
		all = append(all, d.tls.Expiries()...)
	}
	if d.peers != nil {
		all = append(all, d.peers.Expiries()...)
	}
	if d.brokerTLS != nil {
		all = append(all, d.brokerTLS.Expiries()...)
	}
	return all
}

func (s Security) loadPeer(id string, log hclog.Logger) (*certs.Mutual, error) {
	mutual, err := certs.Peer(s.PeerCert, s.PeerKey, s.PeerCA, log.Named("tls"))
	switch {
	case err != nil:
		return nil, err
	case mutual.ID() != id:
		return nil, fmt.Errorf("it is node %s's, and this is node %s", mutual.ID(), id)
	default:
		return mutual, nil
	}
}

func flagError(flag string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", flag, err)
}

// follow reports refusals and expiries, and reloads the accounts until stop is called.
func (d defences) follow(meters *metrics.Metrics) (stop func()) {
	d.auditor.Count = meters.Denied
	meters.WatchCertificates(d.expiries)
	ctx, cancel := context.WithCancel(context.Background())
	var following sync.WaitGroup
	if d.guard != nil {
		meters.ACLReload(true)
		following.Go(func() { d.guard.Follow(ctx, meters.ACLReload) })
	}
	if d.signer != nil {
		following.Go(func() { d.signer.Follow(ctx, d.auditor.Logger) })
	}
	return func() {
		cancel()
		following.Wait()
	}
}

// lacking returns a flag's name if it is needed beyond loopback and was not given.
func (c Config) lacking(flag, value string) string {
	if value != "" || c.Insecure {
		return ""
	}
	return flag
}

// secureHTTP warns where secrets would cross the network in the clear.
func (d defences) secureHTTP(l listener) net.Listener {
	if d.tls != nil {
		return tls.NewListener(l, d.tls.Config)
	}
	if d.guard != nil && !l.Addr().(*net.TCPAddr).IP.IsLoopback() {
		d.auditor.Logger.Warn("without --tls-cert, HTTP carries secret keys in the clear, and signed requests can be replayed")
	}
	return l
}
