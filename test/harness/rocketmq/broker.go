package rocketmq

import (
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// Broker is one master or slave. It keeps its address and store across restarts.
type Broker struct {
	*Server
	Name string
	ID   int // 0 for a master. Under a Controller or DLedger the broker chooses its own.

	nameServer NameServer
	haAddr     string
}

// NewBroker lays out a master under home without starting it.
func (n NameServer) NewBroker(name, home string) *Broker {
	p := program{class: "broker.BrokerStartup", configFlag: "-c", booted: "boot success"}
	return &Broker{
		Server: newServer(n.owner, n.jvm, p, home, freeBrokerAddress(n.owner)),
		Name:   name, nameServer: n, haAddr: harness.FreeAddress(n.owner),
	}
}

// freeBrokerAddress reserves a block of ports below the harness's range, since
// a broker also listens two below its port and, in 4.x, one above.
func freeBrokerAddress(tb testing.TB) string {
	tb.Helper()
	for port := 10911; port < 11900; port += 4 {
		addr := fmt.Sprintf("127.0.0.1:%d", port)
		if claim, err := net.ListenPacket("udp", addr); err == nil {
			tb.Cleanup(func() { claim.Close() })
			return addr
		}
	}
	require.FailNow(tb, "no free ports for a broker")
	return ""
}

// Store is the broker's storePathRootDir.
func (b *Broker) Store() string { return filepath.Join(b.Home, "store") }

// Launch does not wait. Settings are lines of broker.conf; of two with one name, the later counts.
func (b *Broker) Launch(tb testing.TB, settings ...string) {
	tb.Helper()
	role := "ASYNC_MASTER"
	if b.ID != 0 {
		role = "SLAVE"
	}
	b.launch(tb, strings.Join(append([]string{
		"brokerClusterName=" + ClusterName, "brokerName=" + b.Name, "brokerId=" + strconv.Itoa(b.ID), "brokerRole=" + role,
		"brokerIP1=127.0.0.1", "brokerIP2=127.0.0.1", "listenPort=" + portOf(b.Addr), "haListenPort=" + portOf(b.haAddr),
		"namesrvAddr=" + b.nameServer.Addr, "storePathRootDir=" + b.Store(),
	}, settings...), "\n"))
}

// AwaitRegistered returns once the broker has started and the name server lists it.
func (b *Broker) AwaitRegistered(tb testing.TB) {
	tb.Helper()
	b.awaitBoot(tb)
	await(tb, b.Name+" has registered", func() bool { return b.Registered(tb) })
}

// Registered reports whether the name server lists the broker.
func (b *Broker) Registered(tb testing.TB) bool {
	tb.Helper()
	return b.nameServer.mentions(tb, harness.Request(remoting.GetClusterInfo), b.Addr)
}

// Setting returns the live value of one of the broker's settings.
func (b *Broker) Setting(tb testing.TB, name string) string {
	tb.Helper()
	return property(string(b.Call(tb, harness.Request(remoting.GetBrokerConfig)).Body), name)
}

func property(properties, name string) string {
	for line := range strings.Lines(properties) {
		if value, found := strings.CutPrefix(line, name+"="); found {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// Leads reports whether the broker itself says that it is the master.
func (b *Broker) Leads(tb testing.TB) bool {
	tb.Helper()
	return b.Setting(tb, "brokerId") == "0"
}
