package rocketmq

import (
	"strings"
	"testing"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// ClusterName is the cluster of every broker and proxy.
const ClusterName = "DefaultCluster"

// NameServer is the start of a cluster. Its brokers and proxies share its owner and its kind of JVM.
type NameServer struct{ *Server }

// StartNameServer waits for it, since a broker that misses it tries again only after 10 s.
// Settings are lines of its config file.
func StartNameServer(tb testing.TB, jvm JVM, settings ...string) NameServer {
	tb.Helper()
	p := program{class: "namesrv.NamesrvStartup", configFlag: "-c", booted: "boot success"}
	s := newServer(tb, jvm, p, tb.TempDir(), harness.FreeAddress(tb))
	s.launch(tb, strings.Join(append([]string{"listenPort=" + portOf(s.Addr)}, settings...), "\n"))
	s.awaitBoot(tb)
	return NameServer{s}
}

// AwaitRoute returns once a topic's route names a broker's address.
func (n NameServer) AwaitRoute(tb testing.TB, topic, addr string) {
	tb.Helper()
	await(tb, topic+" has a route to "+addr, func() bool {
		return n.mentions(tb, harness.Request(remoting.GetRoute, "topic", topic), addr)
	})
}

func (n NameServer) mentions(tb testing.TB, request *remoting.Command, addr string) bool {
	tb.Helper()
	return strings.Contains(string(n.Call(tb, request).Body), addr)
}
