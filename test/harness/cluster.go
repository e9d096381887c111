package harness

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Node is one member. Its Process is that of the latest Start.
type Node struct {
	*Process
	ID       string
	DataDir  string
	Addr     string // RocketMQ clients connect here
	PeerAddr string
	HTTPAddr string
	Peers    string   // the value of --peers
	Flags    []string // of two with one name the later counts, also against the fields above
	Binary   string   // the gantry-node to run, by default the one that Main built
	// Launcher is a command that runs the rest of its arguments, under some limit.
	Launcher []string

	tb      testing.TB
	logPath string
}

// Cluster is a set of nodes that list each other as peers.
type Cluster struct {
	Nodes []*Node
	Dir   string // holds data directories and logs

	tb testing.TB
}

// NewCluster lays out nodes n1, n2, … without starting them.
func NewCluster(tb testing.TB, size int, flags ...string) *Cluster {
	tb.Helper()
	c := &Cluster{tb: tb, Dir: tb.TempDir()}
	var peers []string
	for i := range size {
		n := c.NewNode(fmt.Sprintf("n%d", i+1))
		peers = append(peers, n.ID+"="+n.PeerAddr)
	}
	for _, n := range c.Nodes {
		n.Peers, n.Flags = strings.Join(peers, ","), append([]string(nil), flags...)
	}
	return c
}

// StartCluster starts size nodes and waits until all are ready.
func StartCluster(tb testing.TB, size int, flags ...string) *Cluster {
	tb.Helper()
	c := NewCluster(tb, size, flags...)
	c.Start()
	return c
}

// NewNode adds a stopped node with fresh addresses and no Peers.
func (c *Cluster) NewNode(id string) *Node {
	c.tb.Helper()
	n := &Node{
		ID: id, DataDir: filepath.Join(c.Dir, id), Binary: Program("gantry-node"),
		Addr: FreeAddress(c.tb), PeerAddr: FreeAddress(c.tb), HTTPAddr: FreeAddress(c.tb),
		tb: c.tb, logPath: filepath.Join(c.Dir, id+".log"),
	}
	LogOnFailure(c.tb, n.logPath)
	c.Nodes = append(c.Nodes, n)
	return n
}

// Start starts every stopped node and waits until all are ready.
func (c *Cluster) Start() {
	c.tb.Helper()
	for _, n := range c.Nodes {
		if !n.Running() {
			n.Start()
		}
	}
	for _, n := range c.Nodes {
		n.AwaitReady()
	}
}

// Leader waits for a running node that says it leads.
func (c *Cluster) Leader() *Node {
	c.tb.Helper()
	var leader *Node
	require.Eventually(c.tb, func() bool {
		for _, n := range c.Nodes {
			if n.Running() && n.KnownLeader() == n.ID {
				leader = n
				return true
			}
		}
		return false
	}, Patience, Poll, "no leader")
	return leader
}

// Followers returns the running nodes other than the leader.
func (c *Cluster) Followers() []*Node {
	c.tb.Helper()
	leader := c.Leader()
	var followers []*Node
	for _, n := range c.Nodes {
		if n != leader && n.Running() {
			followers = append(followers, n)
		}
	}
	return followers
}

// NameServers returns every node's client address as RocketMQ lists them.
func (c *Cluster) NameServers() string {
	var addrs []string
	for _, n := range c.Nodes {
		addrs = append(addrs, n.Addr)
	}
	return strings.Join(addrs, ";")
}

// Start launches the node without waiting for it.
func (n *Node) Start() {
	n.tb.Helper()
	args := slices.Concat(n.Launcher, []string{n.Binary}, lastOfEach(append([]string{
		"--id", n.ID, "--data-dir", n.DataDir, "--listen", n.Addr,
		"--peer-listen", n.PeerAddr, "--http-listen", n.HTTPAddr, "--peers", n.Peers,
	}, n.Flags...)))
	n.Process = StartProcess(n.tb, exec.Command(args[0], args[1:]...), n.logPath)
}

// lastOfEach drops each flag that is given again later, with its value, since a node refuses that.
func lastOfEach(args []string) (kept []string) {
	keep := true
	for i, arg := range args {
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "--") {
			keep = !slices.ContainsFunc(args[i+1:], func(later string) bool { return later == name || strings.HasPrefix(later, name+"=") })
		}
		if keep {
			kept = append(kept, arg)
		}
	}
	return kept
}

// Running reports whether the node was started and has not exited.
func (n *Node) Running() bool { return n.Process != nil && n.Process.Running() }

// URL returns the address of an HTTP path on this node.
func (n *Node) URL(path string) string { return "http://" + n.HTTPAddr + path }

// Get returns the HTTP status of path, or 0 if the node does not answer.
// A JSON reply is decoded into reply, unless that is nil.
func (n *Node) Get(path string, reply any) int {
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Get(n.URL(path))
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	if reply != nil && json.NewDecoder(resp.Body).Decode(reply) != nil {
		return 0
	}
	return resp.StatusCode
}

// AwaitReady waits for /readyz.
func (n *Node) AwaitReady() {
	n.tb.Helper()
	require.Eventually(n.tb, func() bool { return n.Get("/readyz", nil) == http.StatusOK },
		Patience, Poll, "%s never became ready", n.ID)
}

// KnownLeader returns the id of the node this one takes for the leader.
func (n *Node) KnownLeader() string {
	var status struct{ Leader string }
	n.Get("/v1/cluster", &status)
	return status.Leader
}
