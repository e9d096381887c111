package rocketmq

import (
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/test/harness"
)

// CutReplication drops what the broker sends to its slaves, until heal is called or the test ends.
// It needs nft, and the test's own network namespace.
func (b *Broker) CutReplication(tb testing.TB) (heal func()) {
	tb.Helper()
	require.NoError(tb, harness.CheckIsolation(), "this would change the machine's firewall")
	port := b.Setting(tb, "haListenPort") // 4.x ignores the one that it is given.
	table := "table ip cut" + port
	nft(tb, fmt.Sprintf("%s { chain input { type filter hook input priority 0; tcp sport %s drop; }; }", table, port))
	heal = sync.OnceFunc(func() { nft(tb, "delete "+table) })
	tb.Cleanup(heal)
	return heal
}

func nft(tb testing.TB, script string) {
	tb.Helper()
	cmd := exec.Command("nft", "-f", "-")
	cmd.Stdin = strings.NewReader(script + "\n")
	out, err := cmd.CombinedOutput()
	require.NoError(tb, err, "nft %s: %s", script, out)
}
