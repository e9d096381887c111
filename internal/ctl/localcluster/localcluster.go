// Package localcluster runs three gantry-node processes on loopback, to try Gantry out.
package localcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gantrymq/gantry/internal/wait"
)

// DefaultBasePort is that of a RocketMQ name server.
const DefaultBasePort = 9876

const (
	size         = 3
	startTimeout = 60 * time.Second
)

// Config describes the cluster.
type Config struct {
	Dir      string
	BasePort int
	// Flags go to every node.
	Flags []string
	Out   io.Writer
	// Ready is called once all nodes are. An error of its stops them.
	Ready func(context.Context) error
}

type node struct{ id, clients, peer, http string }

func (n node) url() string { return "http://" + n.http }

func (n node) process(cfg Config) Process { return Process{Name: n.id, Dir: cfg.Dir} }

func layout(basePort int) []node {
	nodes := make([]node, size)
	for i := range nodes {
		address := func(offset int) string { return fmt.Sprintf("127.0.0.1:%d", basePort+10*i+offset) }
		nodes[i] = node{id: fmt.Sprintf("n%d", i+1), clients: address(0), peer: address(1), http: address(2)}
	}
	return nodes
}

func each(nodes []node, field func(node) string) []string {
	values := make([]string, len(nodes))
	for i, n := range nodes {
		values[i] = field(n)
	}
	return values
}

// Endpoints returns the nodes' HTTP URLs.
func Endpoints(basePort int) []string { return each(layout(basePort), node.url) }

// NameServers returns what clients take as their name server address.
func NameServers(basePort int) string {
	return strings.Join(each(layout(basePort), func(n node) string { return n.clients }), ";")
}

// Addresses returns all that the nodes must listen on.
func Addresses(basePort int) (addresses []string) {
	for _, n := range layout(basePort) {
		addresses = append(addresses, n.clients, n.peer, n.http)
	}
	return addresses
}

// Run runs the nodes until ctx ends, or until one of them fails.
func Run(ctx context.Context, cfg Config) error {
	program, err := findNodeProgram()
	if err := cmp.Or(err, CheckPorts(Addresses(cfg.BasePort)...)); err != nil {
		return err
	}
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return err
	}
	nodes := layout(cfg.BasePort)
	peers := strings.Join(each(nodes, func(n node) string { return n.id + "=" + n.peer }), ",")
	running, ctx := errgroup.WithContext(ctx)
	for _, n := range nodes {
		p := n.process(cfg)
		p.Command = append([]string{
			program, "--id", n.id, "--data-dir", filepath.Join(cfg.Dir, n.id), "--peers", peers, "--listen", n.clients, "--peer-listen", n.peer, "--http-listen", n.http,
		}, cfg.Flags...)
		running.Go(func() error { return p.Supervise(ctx, cfg.Out) })
	}
	running.Go(func() error {
		if err := awaitReady(ctx, cfg, nodes); err != nil || ctx.Err() != nil {
			return err
		}
		return cfg.Ready(ctx)
	})
	return running.Wait()
}

// findNodeProgram prefers the gantry-node that was built with this program.
func findNodeProgram() (string, error) {
	if self, err := os.Executable(); err == nil {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), "gantry-node")); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath("gantry-node")
	if err != nil {
		return "", errors.New("gantry-node is neither beside gantryctl nor on the PATH")
	}
	return path, nil
}

func awaitReady(ctx context.Context, cfg Config, nodes []node) error {
	deadline := time.Now().Add(startTimeout)
	for _, n := range nodes {
		for !isReady(n) {
			if time.Now().After(deadline) {
				return fmt.Errorf("%s is not ready after %s; see %s", n.id, startTimeout, n.process(cfg).Log())
			}
			if !wait.Pause(ctx, 50*time.Millisecond) {
				return nil
			}
		}
	}
	return nil
}

// Announce says where the nodes are, and what to try.
func Announce(cfg Config) {
	fmt.Fprint(cfg.Out, "Gantry is running. Ctrl-C stops it; the data stays.\n\n")
	for _, n := range layout(cfg.BasePort) {
		fmt.Fprintf(cfg.Out, "  %s  RocketMQ %s  HTTP %s  log %s\n", n.id, n.clients, n.url(), n.process(cfg).Log())
	}
	fmt.Fprintf(cfg.Out, "\nName server address for clients and mqadmin:\n\n  %s\n\nIn another terminal, try:\n\n", NameServers(cfg.BasePort))
	if cfg.BasePort != DefaultBasePort {
		fmt.Fprintf(cfg.Out, "  export GANTRY_ENDPOINTS=%s\n", strings.Join(Endpoints(cfg.BasePort), ","))
	}
	for _, arguments := range suggestions() {
		fmt.Fprintf(cfg.Out, "  %s %s\n", os.Args[0], arguments)
	}
	fmt.Fprintf(cfg.Out, "  kill -9 $(cat %s)\n\n", filepath.Join(cfg.Dir, fmt.Sprintf("$(%s cluster leader).pid", os.Args[0])))
}

func suggestions() []string {
	if os.Getenv("GANTRY_ATTACH") != "" { // The nodes inherit it, and a sample change would reach real brokers.
		return []string{"cluster status", "broker list", "group list", "drift"}
	}
	return []string{
		"cluster status", "topic create orders --queues 4", "offset set billing orders 42",
		"offset clone billing audit --yes", "group describe audit",
	}
}

func isReady(n node) bool {
	client := http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(n.url() + "/readyz")
	if err != nil {
		return false
	}
	response.Body.Close()
	return response.StatusCode == http.StatusOK
}
