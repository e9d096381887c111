package rocketmq

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// transferLeadership is DLedger's LEADERSHIP_TRANSFER.
const transferLeadership remoting.Code = 51005

// DLedger is a group of brokers that replicate with Raft. Its leader is the master.
type DLedger struct {
	group string
	addrs []string
}

// NewDLedger reserves the members' addresses.
func NewDLedger(tb testing.TB, group string, size int) DLedger {
	tb.Helper()
	d := DLedger{group: group}
	for range size {
		d.addrs = append(d.addrs, harness.FreeAddress(tb))
	}
	return d
}

// Settings make a broker the member with this index.
func (d DLedger) Settings(member int) []string {
	var peers []string
	for i, addr := range d.addrs {
		peers = append(peers, fmt.Sprintf("n%d-%s", i, addr))
	}
	return []string{
		"enableDLegerCommitLog=true", "dLegerGroup=" + d.group, "dLegerPeers=" + strings.Join(peers, ";"), fmt.Sprint("dLegerSelfId=n", member),
	}
}

// AwaitEligible returns once b follows a leader. Raft sees to the rest.
func (DLedger) AwaitEligible(tb testing.TB, b *Broker) {
	tb.Helper()
	await(tb, b.Addr+" has a role", func() bool { return b.Setting(tb, "brokerId") != "-1" })
}

// Elect transfers the leadership. The old master keeps running, and becomes a slave.
func (d DLedger) Elect(tb testing.TB, master, successor *Broker) {
	tb.Helper()
	from, to := master.Setting(tb, "dLegerSelfId"), successor.Setting(tb, "dLegerSelfId")
	var member int
	_, err := fmt.Sscanf(from, "n%d", &member)
	require.NoError(tb, err)
	await(tb, successor.Addr+" has taken the leadership", func() bool {
		if master.Leads(tb) {
			request := harness.Request(transferLeadership)
			request.Body = fmt.Appendf(nil, `{"group":%q,"remoteId":%q,"transferId":%[2]q,"transfereeId":%q,"term":%s}`,
				d.group, from, to, termOf(tb, master, from))
			callOnce(tb, d.addrs[member], request) // It is refused while the successor lags.
		}
		return successor.Leads(tb)
	})
}

// termOf reads a member's term from its disk, since no reply tells it.
func termOf(tb testing.TB, b *Broker, id string) string {
	tb.Helper()
	saved, err := os.ReadFile(filepath.Join(b.Store(), "dledger-"+id, "currterm"))
	require.NoError(tb, err)
	return property(string(saved), "currTerm")
}
