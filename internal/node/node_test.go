package node

import (
	"cmp"
	"context"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/gantrymq/gantry/test/harness"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func loneNode(t *testing.T) Config {
	t.Helper()
	return Config{
		ID: "n1", DataDir: t.TempDir(), ElectionTimeout: 100 * time.Millisecond,
		Client: Endpoint{Listen: harness.FreeAddress(t)}, Peer: Endpoint{Listen: harness.FreeAddress(t)}, HTTP: Endpoint{Listen: harness.FreeAddress(t)},
	}
}

// runNode returns once the node takes clients.
func runNode(t *testing.T, cfg Config) (client *harness.Client, stop func() error) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- Run(ctx, cfg, hclog.NewNullLogger()) }()
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", cfg.Client.Listen)
		return err == nil && conn.Close() == nil
	}, harness.Patience, harness.Poll)
	return harness.Dial(t, cfg.Client.Listen), func() error {
		cancel()
		return <-ended
	}
}

func TestRunGivesBackItsPortsDirectoryAndGoroutines(t *testing.T) {
	cfg := loneNode(t)
	client, stop := runNode(t, cfg)
	client.Commit("billing", "orders", 0, 40)
	require.ErrorContains(t, Run(t.Context(), cfg, hclog.NewNullLogger()), cfg.DataDir, "a second process is told about the directory")
	require.NoError(t, stop())

	client, stop = runNode(t, cfg)
	require.EqualValues(t, 40, client.Offset("billing", "orders", 0))
	require.NoError(t, stop())
}

func TestAPortInUseIsReportedUnderItsFlag(t *testing.T) {
	cfg := loneNode(t)
	for flag, endpoint := range map[string]Endpoint{"--listen": cfg.Client, "--peer-listen": cfg.Peer, "--http-listen": cfg.HTTP} {
		taken, err := net.Listen("tcp", endpoint.Listen)
		require.NoError(t, err, "an earlier failure kept the port")
		require.ErrorContains(t, Run(t.Context(), cfg, hclog.NewNullLogger()), flag+":")
		taken.Close()
	}
}

func TestAllInterfacesNeedConsentAndAnAddressToAdvertise(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		_, err := Endpoint{Listen: address}.listen("peer-", "", "--acl-file")
		require.ErrorContains(t, err, "--insecure")
		_, err = Endpoint{Listen: address}.listen("peer-", "", "")
		require.ErrorContains(t, err, "--peer-advertise")
	}
}

func TestAListenerAdvertisesItsOwnPortUnlessToldOtherwise(t *testing.T) {
	for _, advertise := range []string{"", "gantry.example:9876"} {
		l, err := Endpoint{Listen: "127.0.0.1:0", Advertise: advertise}.listen("", "", "--acl-file")
		require.NoError(t, err)
		require.Equal(t, cmp.Or(advertise, l.Addr().String()), l.advertised)
		l.Close()
	}
}

func TestAPortLeavesLoopbackOnlyOnceItIsAuthenticated(t *testing.T) {
	acl := filepath.Join(t.TempDir(), "acl.yml")
	require.NoError(t, os.WriteFile(acl, []byte("accounts: [{accessKey: a, secretKey: s}]"), 0o600))
	// No test binds these: a port that may leave loopback fails next for want of an address to advertise.
	cfg := loneNode(t)
	cfg.Client.Listen = "0.0.0.0:0"
	require.ErrorContains(t, Run(t.Context(), cfg, hclog.NewNullLogger()), "add --acl-file")
	cfg.ACLFile = acl
	require.ErrorContains(t, Run(t.Context(), cfg, hclog.NewNullLogger()), "set --advertise")

	cfg = loneNode(t)
	cfg.HTTP.Listen = "0.0.0.0:0"
	require.ErrorContains(t, Run(t.Context(), cfg, hclog.NewNullLogger()), "add --acl-file")
	cfg = loneNode(t)
	cfg.ACLFile, cfg.Peer.Listen = acl, "0.0.0.0:0"
	require.ErrorContains(t, Run(t.Context(), cfg, hclog.NewNullLogger()), "add --peer-cert")
}

func TestANodeDoesNotAttachToItselfUnderAnotherName(t *testing.T) {
	check := func(listen, attach string) error { // It binds and dials nothing.
		return Config{ID: "n1", DataDir: "data", Client: Endpoint{Listen: listen}, Attach: attach}.Check()
	}
	for listen, own := range map[string][]string{
		"127.0.0.1:9876": {"127.0.0.1:9876", "localhost:9876", "LocalHost.:9876", "127.0.0.1:9000;localhost:09876"},
		"localhost:9876": {"localhost:9876", "127.0.0.1:9876"},
		"[::1]:9876":     {"localhost:9876", "[0::1]:9876"},
		":9876":          {"localhost:9876", "127.0.0.2:9876"},
		"0.0.0.0:9876":   {"localhost:9876"},
	} {
		for _, attach := range own {
			require.ErrorContains(t, check(listen, attach), "own address", "%s to %s", listen, attach)
		}
	}
	for listen, other := range map[string]string{
		"127.0.0.1:9876": "localhost:9000;127.0.0.2:9876", "127.0.0.2:9876": "localhost:9876", ":9876": "names.example:9876",
	} {
		require.NoError(t, check(listen, other), "%s to %s", listen, other)
	}
}
