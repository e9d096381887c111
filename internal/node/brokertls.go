package node

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/internal/security/certs"
)

// BrokerTLS holds the flags for TLS to brokers, name servers and proxies. Any of them turns it on.
type BrokerTLS struct {
	// Check is a certs.Check. Blank means the strictest.
	Check string
	CA    string
	// Names are between commas.
	Names     string
	Cert, Key string
}

func (b BrokerTLS) on() bool { return b != BrokerTLS{} }

func (b BrokerTLS) level() certs.Check { return cmp.Or(certs.Check(b.Check), certs.VerifyName) }

func (c Config) checkBrokerTLS() error {
	switch b, level := c.BrokerTLS, c.BrokerTLS.level(); {
	case !slices.Contains([]certs.Check{certs.VerifyName, certs.VerifyCA, certs.Unverified}, level):
		return fmt.Errorf("--broker-tls is %q; it must be %s, %s or %s", b.Check, certs.VerifyName, certs.VerifyCA, certs.Unverified)
	case b.on() && c.Attach == "":
		return errors.New("--broker-tls, --broker-ca, --broker-tls-names, --broker-cert and --broker-key need --attach")
	case (b.Cert == "") != (b.Key == ""):
		return errors.New("--broker-cert and --broker-key go together")
	case level == certs.VerifyCA && b.CA == "":
		return errors.New("--broker-tls verify-ca needs --broker-ca, since anybody can get a certificate from the system's CAs")
	case level == certs.Unverified && b.CA != "":
		return errors.New("--broker-tls unverified would ignore --broker-ca; drop one of them")
	case level != certs.VerifyName && b.Names != "":
		return fmt.Errorf("--broker-tls %s would ignore --broker-tls-names; drop one of them", level)
	case b.Cert != "" && c.Manage && c.ACLFile == "" && !c.Insecure:
		return errors.New("--broker-cert with --manage would lend that certificate to every client; add --acl-file, or --insecure")
	default:
		return nil
	}
}

func (b BrokerTLS) load(log hclog.Logger) (*certs.Client, error) {
	if b.level() == certs.Unverified {
		log.Warn("with --broker-tls unverified, whoever can intercept a connection can pose as a broker or a name server")
	}
	return certs.NewClient(certs.ClientConfig{Check: b.level(), CAFile: b.CA, Names: itemsOf(b.Names), CertFile: b.Cert, KeyFile: b.Key}, log)
}
