package attached_test

import (
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/harness"
)

func shiftPort(address string, by int) string {
	parsed := netip.MustParseAddrPort(address)
	return netip.AddrPortFrom(parsed.Addr(), uint16(int(parsed.Port())+by)).String()
}

// markNames lets nameAt tell the broker names apart, by the lengths of their queues.
func markNames(s *scene.Scene) {
	for i, name := range threeNames {
		s.Simulator.Broker(name).Master().Send("orders", 0, threeNames[:i+1]...)
	}
}

func nameAt(t *testing.T, address string) string {
	t.Helper()
	conn := harness.Dial(t, address)
	defer conn.Conn.Close()
	length, err := strconv.Atoi(conn.Succeed(harness.Request(remoting.GetMaxOffset, "topic", "orders", "queueId", 0)).Fields.Get("offset"))
	require.NoError(t, err)
	return threeNames[length-1]
}

func TestThePortTwoBelowServesTheSameBrokerName(t *testing.T) {
	t.Parallel()
	for _, ports := range []string{"a range", "free ports", "a balancer"} {
		t.Run(ports, func(t *testing.T) {
			t.Parallel()
			const balancerPort = 500
			cfg := withThreeNames()
			cfg.Nodes = 1
			s := scene.New(t, cfg)
			n, toNode := s.Nodes[0], 0
			switch ports {
			case "free ports":
				dropFlag(n, "--relay-ports", 1)
			case "a balancer":
				n.Flags, toNode = append(n.Flags, "--balancer", "127.0.0.1:"+strconv.Itoa(balancerPort)), n.FirstRelayPort-balancerPort-1
			}
			markNames(s)
			s.Start()
			s.Await("every port", func() bool { return strings.Count(n.Log(), "relaying") >= len(threeNames) })
			route := routeFrom(t, n, "orders")
			require.Len(t, route.Brokers, len(threeNames))
			check := func() {
				for _, b := range route.Brokers {
					require.Equal(t, b.Name, nameAt(t, shiftPort(b.Addresses[0], toNode)))
					require.Equal(t, b.Name, nameAt(t, shiftPort(b.Addresses[0], toNode-2)))
				}
			}
			check()
			n.Kill()
			s.Start()
			check()
		})
	}
}
