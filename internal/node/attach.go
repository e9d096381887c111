package node

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/internal/serve/relay/ports"
)

const minAttachInterval = 100 * time.Millisecond

func (c Config) nameServers() []string { return itemsOf(c.Attach) }

func itemsOf(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ';' || r == ',' || r == ' ' })
}

func (c Config) checkAttach() error {
	addresses := c.nameServers()
	for _, address := range addresses {
		if err := cluster.CheckAddress(address); err != nil {
			return fmt.Errorf("--attach: %w", err)
		}
	}
	for _, address := range itemsOf(c.Proxies) {
		if err := cluster.CheckAddress(address); err != nil {
			return fmt.Errorf("--proxies: %w", err)
		}
	}
	relayPorts, err := ports.ParseRange(c.RelayPorts)
	switch {
	case err != nil:
		return fmt.Errorf("--relay-ports: %w", err)
	case len(addresses) == 0 && (c.Attach != "" || c.Manage || c.RelayPorts != "" || c.Proxies != ""):
		return errors.New("--attach names no name server, and --manage, --relay-ports and --proxies need one")
	case slices.ContainsFunc(addresses, c.isOwn):
		return errors.New("--attach names Gantry's own address; give it the real name servers, and --listen another port")
	case c.AttachInterval != 0 && c.AttachInterval < minAttachInterval:
		return fmt.Errorf("--attach-interval is %s; the least is %s", c.AttachInterval, minAttachInterval)
	case c.Manage && c.Balancer != "" && relayPorts.First == 0:
		return errors.New("--balancer needs --relay-ports, so that the balancer knows each broker name's port")
	default:
		return nil
	}
}

func (c Config) isOwn(address string) bool {
	return leadsTo(address, c.Client.Listen) || leadsTo(address, c.Client.Advertise) || leadsTo(address, c.Balancer)
}

// leadsTo reports whether dialling one address is sure to reach another, which may stand for
// all interfaces. It looks no name up: a name server's need not resolve yet when a node starts.
func leadsTo(dialled, own string) bool {
	host, port, _ := net.SplitHostPort(dialled)
	ownHost, ownPort, err := net.SplitHostPort(own)
	if err != nil || strings.TrimLeft(port, "0") != strings.TrimLeft(ownPort, "0") {
		return false
	}
	everywhere := ownHost == "" || net.ParseIP(ownHost).IsUnspecified()
	return strings.EqualFold(host, ownHost) || slices.ContainsFunc(knownIPs(host), func(ip net.IP) bool {
		return everywhere && ip.IsLoopback() || slices.ContainsFunc(knownIPs(ownHost), ip.Equal)
	})
}

// knownIPs returns none for a host that would have to be looked up.
func knownIPs(host string) []net.IP {
	if ip := net.ParseIP(host); ip != nil {
		return []net.IP{ip}
	}
	if strings.EqualFold(strings.TrimSuffix(host, "."), "localhost") {
		return []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback}
	}
	return nil
}
