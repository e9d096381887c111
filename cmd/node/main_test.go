package main

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestDefaultsAreOneNodeOnLoopback(t *testing.T) {
	o, err := parse(nil, io.Discard)
	require.NoError(t, err)
	require.Equal(t, []string{"n1", "", "127.0.0.1:9876", "127.0.0.1:9877", "127.0.0.1:9878"},
		[]string{o.ID, o.Peers, o.Client.Listen, o.Peer.Listen, o.HTTP.Listen})
	require.False(t, o.Insecure)
}

func TestVariablesSetFlagsAndTheCommandLineWins(t *testing.T) {
	t.Setenv("GANTRY_ID", "from-variable")
	t.Setenv("GANTRY_DATA_DIR", "elsewhere")
	t.Setenv("GANTRY_ELECTION_TIMEOUT", "2s")
	t.Setenv("GANTRY_VERSION", "1.2.3") // Deployment scripts set this for ends of their own.
	o, err := parse([]string{"--id", "from-flag"}, io.Discard)
	require.NoError(t, err)
	require.Equal(t, []any{"from-flag", "elsewhere", 2 * time.Second, false}, []any{o.ID, o.DataDir, o.ElectionTimeout, o.showVersion})

	t.Setenv("GANTRY_ELECTION_TIMEOUT", "soon")
	_, err = parse(nil, io.Discard)
	require.ErrorContains(t, err, "GANTRY_ELECTION_TIMEOUT")
}

func TestAFlagThatIsGivenTwiceIsNamed(t *testing.T) {
	for _, args := range [][]string{
		{"--attach", "127.0.0.1:1", "--attach=127.0.0.1:2"}, {"--id", "n1", "--insecure", "--id", "n1"}, {"--insecure", "--insecure=false"},
	} {
		_, err := parse(args, io.Discard)
		require.ErrorContains(t, err, args[0]+" is given twice")
	}
}

func TestABadFlagIsNamed(t *testing.T) {
	const attached = "--attach=127.0.0.1:1"
	for _, args := range [][]string{
		{"--colour"}, {"stray"}, {"--id", "a/b"}, {"--data-dir", ""}, {"--election-timeout", "1ms"},
		{"--log-level", "loud"}, {"--log-format", "xml"}, {"--advertise", "0.0.0.0:1"}, {"--balancer", "no-port"},
		{"--peers", "127.0.0.1:1"}, {"--peers", "n1=127.0.0.1:0"},
		{"--peers", "n1=127.0.0.1:1,n1=127.0.0.1:2"}, {"--peers", "n1=127.0.0.1:1,n2=127.0.0.1:1"},
		{"--peer-advertise", "127.0.0.1:2", "--peers", "n1=127.0.0.1:1"},
		{"--broker-tls", "verify-name"}, {"--broker-ca", "ca.pem"}, {"--broker-tls", "true", attached}, {"--broker-tls", "verify-ca", attached},
		{"--broker-ca", "ca.pem", "--broker-tls", "unverified", attached}, {"--broker-tls-names", "mq", "--broker-tls", "unverified", attached},
		{"--broker-key", "key.pem", attached}, {"--broker-cert", "cert.pem", "--broker-key", "key.pem", "--manage", attached},
	} {
		_, err := parse(args, io.Discard)
		require.ErrorContains(t, err, args[0], "%q", args)
	}
}

func TestExitCodesTellUsageFromFailure(t *testing.T) {
	for _, want := range []struct {
		args           []string
		code           int
		stdout, stderr string
	}{
		{[]string{"--help"}, 0, "GANTRY_DATA_DIR", "^$"},
		{[]string{"--version"}, 0, "^gantry-node .+\n$", "^$"},
		{[]string{"--colour"}, 2, "^$", "--help"},
		{[]string{"--data-dir", t.TempDir(), "--listen", "127.0.0.1"}, 1, "^$", "--listen"},
	} {
		var stdout, stderr strings.Builder
		require.Equal(t, want.code, run(nil, want.args, &stdout, &stderr), want.args)
		require.Regexp(t, want.stdout, stdout.String())
		require.Regexp(t, want.stderr, stderr.String())
	}
}
