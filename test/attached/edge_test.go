package attached_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/simulator"
)

var threeNames = []string{"broker-a", "broker-b", "broker-c"}

// withThreeNames has the topic orders on each.
func withThreeNames() scene.Config {
	cfg := scene.Config{Topics: map[string]int32{"orders": 1}}
	for _, name := range threeNames {
		cfg.Simulator.Brokers = append(cfg.Simulator.Brokers, simulator.BrokerConfig{Name: name})
	}
	return cfg
}

func routeFrom(t *testing.T, n *scene.Node, topic string) (route body.Route) {
	t.Helper()
	conn := n.Dial()
	defer conn.Conn.Close()
	require.NoError(t, fastjson.Unmarshal(conn.Succeed(harness.Request(remoting.GetRoute, "topic", topic)).Body, &route))
	return route
}

// dropFlag removes a flag from a node's next start, with so many values.
func dropFlag(n *scene.Node, flag string, values int) {
	if i := slices.Index(n.Flags, flag); i >= 0 {
		n.Flags = slices.Delete(n.Flags, i, i+1+values)
	}
}
