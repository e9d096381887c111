package node

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/test/harness"
)

func TestAModeChangeNeverFallsBackOnPlainConnections(t *testing.T) {
	secured := Config{ID: "n1", DataDir: t.TempDir(), Attach: "127.0.0.1:1", Security: Security{BrokerTLS: BrokerTLS{CA: "ca.pem"}}}
	attached := cluster.Agreement{Mode: secured.mode(), Epoch: 1}
	restart := func(flags Config, agreed cluster.Agreement) (Config, error) {
		record, err := flags.readMode()
		require.NoError(t, err)
		k := &modeTracker{flags: flags, record: record}
		require.NoError(t, k.remember(agreed))
		return flags.in(k.record)
	}
	runs, err := restart(secured, cluster.Agreement{Epoch: 1})
	require.NoError(t, err, "it stays standalone until the others have --attach")
	require.Empty(t, runs.Attach)

	detached := Config{ID: "n1", DataDir: secured.DataDir}
	_, err = restart(detached, attached)
	require.ErrorContains(t, err, "TLS to the brokers")

	plain := detached
	plain.Attach = secured.Attach
	_, err = restart(plain, attached)
	require.NoError(t, err, "TLS is each node's own choice")
	runs, err = restart(detached, attached)
	require.NoError(t, err)
	require.Equal(t, secured.Attach, runs.Attach)
}

func TestAScrapeTellsWhenTheNodesCertificatesExpire(t *testing.T) {
	cfg, ca := loneNode(t), harness.NewAuthority(t, "brokers")
	own := ca.Issue(t, harness.Named("gantry"))
	cfg.Attach, cfg.BrokerTLS = harness.FreeAddress(t), BrokerTLS{CA: ca.File, Cert: own.File, Key: own.KeyFile}
	client, stop := runNode(t, cfg)
	client.Call(harness.Request(0)) // The HTTP port is served before this is.
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + cfg.HTTP.Listen + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	scrape, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	for flag, c := range map[string]harness.Certificate{"broker-ca": ca, "broker-cert": own} {
		require.Contains(t, string(scrape),
			fmt.Sprintf("gantry_certificate_expiry_timestamp_seconds{flag=%q,subject=%q} %g\n", flag, c.Leaf.Subject, float64(c.Leaf.NotAfter.Unix())))
	}
	require.NoError(t, stop())
}
