//go:build deploy

// Package deploy holds the files in deploy/ and docs/install.md to the real programs. Start it with ./run.
package deploy

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

const (
	root = "../.."
	poll = 200 * time.Millisecond
)

func TestMain(m *testing.M) {
	if err := harness.CheckIsolation(); err != nil {
		fmt.Fprintf(os.Stderr, "%v; start these tests with test/deploy/run\n", err)
		os.Exit(1)
	}
	os.Exit(harness.Main(m))
}

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+filepath.Dir(harness.Program("gantryctl"))+":"+os.Getenv("PATH"))
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", script, output)
	return string(output)
}

// documented returns the first line with a prefix in a section of the manual.
func documented(t *testing.T, section, prefix string) string {
	t.Helper()
	return find(t, read(t, "docs/install.md"), `(?s)^### `+section+`$.*?^(`+prefix+`[^\n]*)`)
}

// makeSecrets runs the manual's commands in a new directory, and returns that.
func makeSecrets(t *testing.T, section string) string {
	t.Helper()
	dir := t.TempDir()
	shell(t, dir, find(t, read(t, "docs/install.md"), "(?s)^(mkdir -m 700 secrets$.*?)```")+documented(t, section, "gantryctl certs create"))
	return dir
}

func TestEachDeploymentFormsAGuardedClusterThatSurvivesNewAddresses(t *testing.T) {
	for i, way := range []struct {
		section  string
		launches func(t *testing.T, secrets []string) []launch
	}{{"systemd", underSystemd}, {"Docker Compose", underCompose}, {"Kubernetes", underKubernetes}} {
		t.Run(way.section, func(t *testing.T) {
			t.Parallel()
			secrets := filepath.Join(makeSecrets(t, way.section), "secrets")
			s := newSite(t, i+1, secrets, way.launches(t, strings.Fields(shell(t, secrets, "ls"))))
			require.Len(t, s.machines, 3)
			for _, m := range s.machines {
				m.await(t, "cluster", "status")
				m.checkPorts(t)
			}
			s.machines[0].await(t, "topic", "create", "orders", "--queues", "1")

			// By the second move, a quorum needs a node that has moved.
			for i, m := range s.machines {
				s.vanish(m)
				offset := strconv.Itoa(4711 + i)
				s.machines[(i+1)%len(s.machines)].await(t, "offset", "set", "billing", "orders", offset, "--yes")
				s.start(m)
				require.Contains(t, m.await(t, "group", "describe", "billing"), offset)
			}
			s.machines[0].await(t, "cluster", "status")
		})
	}
}

// await repeats a gantryctl command until it succeeds.
func (m *machine) await(t *testing.T, args ...string) (output string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var err error
		output, err = m.ctl(args...)
		require.NoError(c, err, "%v: %s", args, output)
	}, 2*harness.Patience, poll)
	return output
}

func (m *machine) checkPorts(t *testing.T) {
	t.Helper()
	for _, number := range m.ports {
		conn, err := net.Dial("tcp", net.JoinHostPort(m.ip, strconv.Itoa(number)))
		require.NoError(t, err)
		conn.Close()
	}
	for _, p := range m.probes {
		url := fmt.Sprintf("%s://%s:%d%s", strings.ToLower(p.Scheme), m.ip, p.number, p.Path)
		require.Eventually(t, func() bool { return statusOf(url) == http.StatusOK }, harness.Patience, poll, url)
	}
	require.Equal(t, http.StatusUnauthorized, statusOf("https://"+m.ip+":9878/v1/cluster"))
	require.Equal(t, remoting.NoPermission, harness.Dial(t, m.ip+":9876").Call(harness.CommitRequest("billing", "orders", 0, 1)).Code)

	// Only a port with mutual TLS asks for a certificate.
	var asked bool
	if conn, err := tls.Dial("tcp", m.ip+":9877", &tls.Config{
		InsecureSkipVerify: true,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			asked = true
			return new(tls.Certificate), nil
		},
	}); err == nil {
		conn.Close()
	}
	require.True(t, asked, "the peer port has no mutual TLS")
}

// statusOf checks no certificate, like the kubelet.
func statusOf(url string) int {
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	reply, err := client.Get(url)
	if err != nil {
		return 0
	}
	reply.Body.Close()
	return reply.StatusCode
}
