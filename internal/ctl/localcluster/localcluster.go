// Package localcluster runs three gantry-node processes on loopback, to try Gantry out.
package localcluster

import (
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
	Out      io.Writer
}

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

// Run runs the nodes until ctx ends, or until one of them fails.
func Run(ctx context.Context, cfg Config) error {
	program, err := findNodeProgram()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return err
	}
	nodes := layout(cfg.BasePort)
	peers := strings.Join(each(nodes, func(n node) string { return n.id + "=" + n.peer }), ",")
	for _, n := range nodes {
		if err := n.checkPorts(); err != nil {
			return err
		}
	}
	running, ctx := errgroup.WithContext(ctx)
	for _, n := range nodes {
		running.Go(func() error { return n.supervise(ctx, cfg, program, peers) })
	}
	running.Go(func() error { return announce(ctx, cfg, nodes) })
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

func announce(ctx context.Context, cfg Config, nodes []node) error {
	deadline := time.Now().Add(startTimeout)
	for _, n := range nodes {
		for !isReady(n) {
			if time.Now().After(deadline) {
				return fmt.Errorf("%s is not ready after %s; see %s", n.id, startTimeout, n.file(cfg, ".log"))
			}
			if !wait.Pause(ctx, 50*time.Millisecond) {
				return nil
			}
		}
	}
	fmt.Fprint(cfg.Out, "Gantry is running. Ctrl-C stops it; the data stays.\n\n")
	for _, n := range nodes {
		fmt.Fprintf(cfg.Out, "  %s  RocketMQ %s  HTTP %s  log %s\n", n.id, n.clients, n.url(), n.file(cfg, ".log"))
	}
	fmt.Fprintf(cfg.Out, "\nName server address for clients and mqadmin:\n\n  %s\n\nIn another terminal, try:\n\n",
		strings.Join(each(nodes, func(n node) string { return n.clients }), ";"))
	if cfg.BasePort != DefaultBasePort {
		fmt.Fprintf(cfg.Out, "  export GANTRY_ENDPOINTS=%s\n", strings.Join(Endpoints(cfg.BasePort), ","))
	}
	for _, arguments := range suggestions() {
		fmt.Fprintf(cfg.Out, "  %s %s\n", os.Args[0], arguments)
	}
	fmt.Fprintf(cfg.Out, "  kill -9 $(cat %s)\n\n", filepath.Join(cfg.Dir, fmt.Sprintf("$(%s cluster leader).pid", os.Args[0])))
	return nil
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
