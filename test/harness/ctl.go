package harness

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Output is what a run of gantryctl left behind.
type Output struct {
	Code           int
	Stdout, Stderr string

	tb testing.TB
}

// Ctl runs gantryctl with every node as an endpoint.
func (c *Cluster) Ctl(args ...string) Output {
	c.tb.Helper()
	var urls []string
	for _, n := range c.Nodes {
		urls = append(urls, n.URL(""))
	}
	return Ctl(c.tb, append([]string{"--endpoints", strings.Join(urls, ",")}, args...)...)
}

// Ctl runs gantryctl with this node as its only endpoint.
func (n *Node) Ctl(args ...string) Output {
	n.tb.Helper()
	return Ctl(n.tb, append([]string{"--endpoints", n.URL("")}, args...)...)
}

// Ctl runs gantryctl with exactly these arguments.
func Ctl(tb testing.TB, args ...string) Output {
	tb.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(tb.Context(), Program("gantryctl"), args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		stderr.WriteString(err.Error())
	}
	return Output{Code: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String(), tb: tb}
}

// OK requires success and returns the standard output.
func (o Output) OK() string {
	o.tb.Helper()
	require.Zero(o.tb, o.Code, "gantryctl: %s%s", o.Stdout, o.Stderr)
	return o.Stdout
}

// Decode requires success and decodes what --output json printed.
func (o Output) Decode(reply any) {
	o.tb.Helper()
	require.NoError(o.tb, json.Unmarshal([]byte(o.OK()), reply))
}
