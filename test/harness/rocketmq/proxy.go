package rocketmq

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/test/harness"
)

// StartProxy starts a 5.x proxy in cluster mode. Its Addr serves remoting. A broker must have
// registered, since the proxy creates a topic as it starts.
func (n NameServer) StartProxy(tb testing.TB) *Server {
	tb.Helper()
	p := program{class: "proxy.ProxyStartup", configFlag: "-pc", booted: "startup successfully"}
	s := newServer(n.owner, n.jvm, p, n.owner.TempDir(), harness.FreeAddress(n.owner))
	config, err := json.Marshal(map[string]any{
		"rocketMQClusterName": ClusterName, "namesrvAddr": n.Addr, "localServeAddr": "127.0.0.1",
		"remotingListenPort": json.Number(portOf(s.Addr)), "grpcServerPort": json.Number(portOf(harness.FreeAddress(n.owner))),
		"enableTopicMessageTypeCheck": false,
	})
	require.NoError(tb, err)
	s.launch(tb, string(config))
	s.awaitBoot(tb)
	return s
}
