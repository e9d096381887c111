package rocketmq

import (
	"encoding/json"
	"maps"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/test/harness"
)

// Proxy is a 5.x proxy in cluster mode. Remoting clients take its Addr for their name server.
type Proxy struct {
	*Server
	// Endpoint serves gRPC.
	Endpoint string
}

// StartProxy starts a proxy for a list of name servers. A broker must have registered, since the
// proxy creates a topic as it starts. Settings override those of its config file.
func StartProxy(tb testing.TB, jvm JVM, nameServers string, settings map[string]any) Proxy {
	tb.Helper()
	p := program{class: "proxy.ProxyStartup", configFlag: "-pc", booted: "startup successfully"}
	proxy := Proxy{newServer(tb, jvm, p, tb.TempDir(), harness.FreeAddress(tb)), harness.FreeAddress(tb)}
	config := map[string]any{
		"rocketMQClusterName": ClusterName, "namesrvAddr": nameServers,
		"localServeAddr": "127.0.0.1", "remotingAccessAddr": "127.0.0.1",
		"remotingListenPort": json.Number(portOf(proxy.Addr)), "grpcServerPort": json.Number(portOf(proxy.Endpoint)),
		"useEndpointPortFromRequest": true, "enableTopicMessageTypeCheck": false,
	}
	maps.Copy(config, settings)
	text, err := json.Marshal(config)
	require.NoError(tb, err)
	proxy.launch(tb, string(text))
	proxy.awaitBoot(tb)
	return proxy
}

// StartProxy starts a proxy for this name server, whose class path must have the proxy's jars.
func (n NameServer) StartProxy(tb testing.TB) Proxy {
	tb.Helper()
	return StartProxy(tb, n.jvm, n.Addr, nil)
}
