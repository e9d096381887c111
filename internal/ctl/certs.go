package ctl

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/internal/security/certs"
)

const maxCertificateDays = 3650

const certsHelp = `Makes a cluster's certificates, offline. A HOST is a name or IP address that clients dial.

  ca.pem                        for --peer-ca on every node, and --ca-file here
  ca-key.pem                    signs certificates; no node needs it
  ID.pem, ID-key.pem            for --tls-cert and --tls-key
  ID-peer.pem, ID-peer-key.pem  for --peer-cert and --peer-key

If DIR has a CA, it signs the new certificates and is never replaced.`

func (a *app) certsCommand() *cobra.Command {
	var force bool
	var days int
	create := &cobra.Command{
		Use: "create DIR ID=HOST[,HOST...]...", Short: "Make or renew certificates, offline", Long: certsHelp, Args: cobra.MinimumNArgs(2),
		Example: "  gantryctl certs create certs n1=10.0.0.1 n2=10.0.0.2 n3=10.0.0.3,mq3.example.com\n  gantryctl certs create certs n1=10.0.0.1 --force",
		RunE: func(_ *cobra.Command, args []string) error {
			if days < 1 || days > maxCertificateDays {
				return invalid("--days is %d; it must be 1 to %d", days, maxCertificateDays)
			}
			nodes, err := parseCertificateNodes(args[1:])
			if err != nil {
				return invalid("%v", err)
			}
			files, err := certs.Set{Dir: args[0], Nodes: nodes, Lifetime: time.Duration(days) * 24 * time.Hour, Renew: force, NeedsCA: force}.Create()
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("nothing was written: %w; pass --force to renew it with the same CA", err)
			} else if err != nil {
				return err
			}
			a.showWritten(files)
			return nil
		},
	}
	create.Flags().BoolVar(&force, "force", false, "replace these nodes' certificates and keys, keeping the CA")
	create.Flags().IntVar(&days, "days", 825, "how long the nodes' certificates are valid")
	return noun("certs", "Make TLS certificates", offline(create))
}

func parseCertificateNodes(args []string) ([]certs.Node, error) {
	hostName := regexp.MustCompile(`^(\*\.)?([\w-]{1,63}\.)*[\w-]{1,63}$`)
	var nodes []certs.Node
	for _, arg := range args {
		id, hosts, ok := strings.Cut(arg, "=")
		if !ok {
			return nil, fmt.Errorf("%.80q must have the form ID=HOST[,HOST...]", arg)
		}
		if err := cmp.Or(cluster.CheckID(id), certs.CheckName(id)); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(nodes, func(n certs.Node) bool { return n.ID == id }) {
			return nil, fmt.Errorf("node %s is given twice; separate its hosts with commas", id)
		}
		node := certs.Node{ID: id, Hosts: strings.Split(hosts, ",")}
		for _, host := range node.Hosts {
			if ip := net.ParseIP(host); ip.IsUnspecified() || ip == nil && !hostName.MatchString(host) {
				return nil, fmt.Errorf("host %.80q of node %s must be a name or IP address that clients dial, without a port", host, id)
			}
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}
