//go:build deploy

package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/test/harness"
)

// site is a network of machines, with a hosts file for its DNS.
type site struct {
	t        *testing.T
	subnet   int
	lastHost int
	machines []*machine
}

// machine runs one node in a network and a root directory of its own.
type machine struct {
	launch
	*harness.Process
	root, ip, cable string
}

func newSite(t *testing.T, subnet int, secrets string, nodes []launch) *site {
	t.Helper()
	s := &site{t: t, subnet: subnet, lastHost: 1}
	shell(t, "", fmt.Sprintf("ip link add name %[1]s up type bridge; ip address add 10.%[2]d.0.1/24 dev %[1]s", s.bridge(), subnet))
	for _, n := range nodes {
		m := &machine{launch: n, root: t.TempDir()}
		m.put(t, n.program, harness.Program("gantry-node"))
		m.put(t, "/gantryctl", harness.Program("gantryctl"))
		m.put(t, "/ops.yml", filepath.Join(secrets, "ops.yml"))
		for path, name := range n.files {
			m.put(t, path, filepath.Join(secrets, name))
		}
		require.NoError(t, os.MkdirAll(filepath.Join(m.root, "etc"), 0o700))
		// No query may go looking for a DNS server.
		require.NoError(t, os.WriteFile(filepath.Join(m.root, "etc/nsswitch.conf"), []byte("hosts: files\n"), 0o600))
		harness.LogOnFailure(t, filepath.Join(m.root, "log"))
		s.machines = append(s.machines, m)
	}
	s.start(s.machines...)
	return s
}

func (s *site) bridge() string { return fmt.Sprint("site", s.subnet) }

func (m *machine) put(t *testing.T, path, source string) {
	t.Helper()
	shell(t, "", fmt.Sprintf("install -D %q %q", source, filepath.Join(m.root, path)))
}

// start gives each machine an address that none has had.
func (s *site) start(machines ...*machine) {
	s.t.Helper()
	for _, m := range machines {
		s.lastHost++
		m.ip, m.cable = fmt.Sprintf("10.%d.0.%d", s.subnet, s.lastHost), fmt.Sprintf("cable%d-%d", s.subnet, s.lastHost)
	}
	var hosts strings.Builder
	for _, m := range s.machines {
		fmt.Fprintln(&hosts, m.ip, strings.Join(m.names, " "))
	}
	for _, m := range s.machines {
		require.NoError(s.t, os.WriteFile(filepath.Join(m.root, "etc/hosts"), []byte(hosts.String()), 0o600))
	}
	for _, m := range machines {
		cmd := m.command(m.program)
		for name, value := range m.env {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET
		m.Process = harness.StartProcess(s.t, cmd, filepath.Join(m.root, "log"))
		shell(s.t, "", fmt.Sprintf(`ip link add name %s up master %s type veth peer name eth0 netns %d
			nsenter --net --target %[3]d sh -ec 'ip link set lo up; ip address add %s/24 dev eth0; ip link set eth0 up'`, m.cable, s.bridge(), m.Pid(), m.ip))
	}
}

// vanish ends a machine without a word to its peers.
func (s *site) vanish(m *machine) {
	s.t.Helper()
	shell(s.t, "", "ip link delete "+m.cable)
	m.Kill()
}

func (m *machine) command(program string, args ...string) *exec.Cmd {
	return &exec.Cmd{Path: program, Args: append([]string{program}, args...), Dir: "/", Env: []string{}, SysProcAttr: &syscall.SysProcAttr{Chroot: m.root}}
}

// ctl asks this machine's node, by the name in its certificate.
func (m *machine) ctl(args ...string) (string, error) {
	cmd := m.command("/gantryctl", args...)
	cmd.Env = []string{"GANTRY_CREDENTIALS=/ops.yml", "GANTRY_CA_FILE=" + m.env["GANTRY_PEER_CA"], "GANTRY_ENDPOINTS=https://" + m.names[0] + ":9878"}
	cmd.Stdin = strings.NewReader("") // There is no /dev/null.
	output, err := cmd.CombinedOutput()
	return string(output), err
}
