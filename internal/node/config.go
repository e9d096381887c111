package node

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gantrymq/gantry/cluster"
)

// Config holds gantry-node's flags, and errors name its fields by them.
type Config struct {
	ID      string
	DataDir string
	Client  Endpoint
	Peer    Endpoint
	HTTP    Endpoint
	// Peers is "id=host:port,…". Blank means a cluster of this node alone.
	Peers    string
	Balancer string
	// Attach is "host:port;…", the real name servers. Blank means standalone.
	Attach string
	// Proxies is "host:port;…", the remoting ports of RocketMQ's proxies. Blank means that they are looked for.
	Proxies        string
	AttachInterval time.Duration
	Manage         bool
	RelayPorts     string
	Security
	// Insecure allows listeners beyond loopback that are not authenticated.
	Insecure bool

	// DrainTimeout is how long relayed clients are served after a signal to stop.
	DrainTimeout    time.Duration
	ElectionTimeout time.Duration
	SnapshotEntries uint64
	SnapshotBytes   uint64

	// A zero among these means the default.
	CheckpointInterval time.Duration
	CheckpointMaxAge   time.Duration
	CheckpointMaxBytes int64
}

// Endpoint is where a listener binds, and what others are told to dial.
type Endpoint struct{ Listen, Advertise string }

const (
	minElectionTimeout    = 50 * time.Millisecond
	minCheckpointInterval = 100 * time.Millisecond
)

// Check reports the first flag that cannot work.
func (c Config) Check() error {
	if err := cluster.CheckID(c.ID); err != nil {
		return fmt.Errorf("--id: %w", err)
	}
	if c.DataDir == "" {
		return errors.New("--data-dir is empty")
	}
	if c.ElectionTimeout != 0 && c.ElectionTimeout < minElectionTimeout {
		return fmt.Errorf("--election-timeout is %s; the least is %s", c.ElectionTimeout, minElectionTimeout)
	}
	if c.CheckpointInterval != 0 && c.CheckpointInterval < minCheckpointInterval {
		return fmt.Errorf("--checkpoint-interval is %s; the least is %s", c.CheckpointInterval, minCheckpointInterval)
	}
	if c.DrainTimeout < 0 {
		return errors.New("--drain-timeout cannot be negative")
	}
	if c.CheckpointMaxAge < 0 || c.CheckpointMaxBytes < 0 {
		return errors.New("--checkpoint-max-age and --checkpoint-max-bytes cannot be negative")
	}
	for _, address := range [][2]string{
		{"--advertise", c.Client.Advertise}, {"--peer-advertise", c.Peer.Advertise},
		{"--http-advertise", c.HTTP.Advertise}, {"--balancer", c.Balancer},
	} {
		if err := cluster.CheckAddress(address[1]); err != nil && address[1] != "" {
			return fmt.Errorf("%s: %w", address[0], err)
		}
	}
	if err := cmp.Or(c.checkAttach(), c.checkSecurity(), c.checkBrokerTLS()); err != nil {
		return err
	}
	peers, err := parsePeers(c.Peers)
	if listed := addressOf(peers, c.ID); listed != "" && c.Peer.Advertise != "" && listed != c.Peer.Advertise {
		return fmt.Errorf("--peer-advertise is %s, but --peers lists %s at %s", c.Peer.Advertise, c.ID, listed)
	}
	return err
}

func parsePeers(text string) ([]cluster.Member, error) {
	var peers []cluster.Member
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		id, address, ok := strings.Cut(strings.TrimSpace(item), "=")
		if !ok {
			return nil, fmt.Errorf("--peers: %q is not id=host:port", item)
		}
		if err := cmp.Or(cluster.CheckID(id), cluster.CheckAddress(address)); err != nil {
			return nil, fmt.Errorf("--peers: %w", err)
		}
		if slices.ContainsFunc(peers, func(m cluster.Member) bool { return m.ID == id || m.Address == address }) {
			return nil, fmt.Errorf("--peers: %q repeats an id or an address", item)
		}
		peers = append(peers, cluster.Member{ID: id, Address: address})
	}
	return peers, nil
}

func addressOf(peers []cluster.Member, id string) string {
	for _, peer := range peers {
		if peer.ID == id {
			return peer.Address
		}
	}
	return ""
}

// listener is a bound Endpoint.
type listener struct {
	net.Listener
	advertised string
}

// listen binds an endpoint whose flags are --<prefix>listen and --<prefix>advertise.
// One that binds all interfaces is advertised under fallbackHost, if there is one.
// unguarded names the flag without which it must stay on loopback, or is blank.
func (e Endpoint) listen(prefix, fallbackHost, unguarded string) (listener, error) {
	address, err := net.ResolveTCPAddr("tcp", e.Listen)
	if err != nil {
		return listener{}, fmt.Errorf("--%slisten: %w", prefix, err)
	}
	if !address.IP.IsLoopback() && unguarded != "" {
		return listener{}, fmt.Errorf("--%slisten %s would let other machines in without authentication; "+
			"add %s, use a loopback address, or pass --insecure on a network that you trust", prefix, e.Listen, unguarded)
	}
	host, _, _ := net.SplitHostPort(e.Listen)
	if address.IP == nil || address.IP.IsUnspecified() {
		host = fallbackHost
	}
	if host == "" && e.Advertise == "" {
		return listener{}, fmt.Errorf("--%slisten %s is no address that others can dial; set --%sadvertise", prefix, e.Listen, prefix)
	}
	bound, err := net.ListenTCP("tcp", address)
	if err != nil {
		return listener{}, fmt.Errorf("--%slisten: %w", prefix, err)
	}
	port := strconv.Itoa(bound.Addr().(*net.TCPAddr).Port)
	return listener{Listener: bound, advertised: cmp.Or(e.Advertise, net.JoinHostPort(host, port))}, nil
}
