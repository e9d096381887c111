package attached_test

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
)

func dropManage(n *scene.Node) {
	dropFlag(n, "--manage", 0)
	dropFlag(n, "--relay-ports", 1)
}

func dropAttach(n *scene.Node) {
	dropManage(n)
	dropFlag(n, "--attach", 1)
	dropFlag(n, "--broker-credentials", 1)
}

func restartWith(n *scene.Node, change func(*scene.Node)) {
	n.Kill()
	change(n)
	n.Start()
}

func statusFrom(n *scene.Node) (status api.Cluster) {
	n.Get("/v1/cluster", &status)
	return status
}

func TestOneNodesFlagsChangeNothingUntilAllAgree(t *testing.T) {
	t.Parallel()
	const balancer = "127.0.0.1:500"
	for name, c := range map[string]struct {
		change   func(*scene.Node)
		mode     api.Mode
		balancer string
	}{
		"without --attach": {change: dropAttach, mode: api.ModeStandalone},
		"without --manage": {change: dropManage, mode: api.ModeReadOnly},
		"with --balancer":  {func(n *scene.Node) { n.Flags = append(n.Flags, "--balancer", balancer) }, api.ModeManaged, balancer},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := scene.New(t, scene.Config{Topics: map[string]int32{"orders": 1}})
			for _, n := range s.Nodes {
				dropFlag(n, "--broker-credentials", 1)
			}
			s.Start()
			odd, master := s.Nodes[0], s.Broker().Master()
			master.Crash()
			require.Contains(t, []int{0, 5}, s.Ctl("topic", "create", "pending", "--queues", "1").Code)

			restartWith(odd, c.change)
			s.Start()
			s.MoveLeader(odd)
			status := odd.Ctl("cluster", "status")
			require.Equal(t, 5, status.Code)
			require.Contains(t, status.Stderr, `but the cluster goes on with "--attach --manage"`)
			master.Start()
			s.Await("the pending change", func() bool { _, found := master.Topic("pending"); return found })
			require.Contains(t, slices.Collect(maps.Values(routeFrom(t, odd, "orders").Brokers[0].Addresses)), odd.Relay(scene.DefaultBroker))
			q := s.Queue("orders", 0)
			s.Append(q, 5)
			consumer := s.Consumer("billing", "orders", s.Through(odd))
			consumer.Join()
			consumer.Read(q, 5)
			consumer.Save(q)
			scene.AwaitValue(t, 5, func() int64 { return s.Stored("billing", q) })

			restartWith(s.Nodes[1], c.change)
			s.Start()
			require.Equal(t, api.ModeManaged, statusFrom(s.Nodes[1]).Mode, "a majority is not enough")
			restartWith(s.Nodes[2], c.change)
			for _, n := range s.Nodes {
				s.Await(n.ID+" to change its mode", func() bool {
					status := statusFrom(n)
					return status.Healthy && status.Mode == c.mode && status.Balancer == c.balancer
				})
				n.Dial()
			}
			if c.mode == api.ModeStandalone {
				s.Await("the broker to be detached", func() bool { return strings.Contains(s.Ctl("history").Stdout, "was detached") })
			}
		})
	}
}

func TestANodeThatCannotRunInTheClustersModeStandsAside(t *testing.T) {
	t.Parallel()
	s := scene.Start(t, scene.Config{Topics: map[string]int32{"orders": 1}})
	odd, other := s.Nodes[0], s.Nodes[1]
	flags := slices.Clone(odd.Flags)
	restartWith(odd, dropAttach)
	odd.AwaitLog("it lacks --broker-credentials")
	s.Await("the status to say why", func() bool {
		return strings.Contains(strings.Join(statusFrom(other).Problems, "\n"), "n1: this node serves nobody")
	})
	require.Equal(t, http.StatusServiceUnavailable, odd.Get("/readyz", nil))
	scene.AwaitValue(t, 2, func() int { return len(routeFrom(t, other, "orders").Brokers[0].Addresses) })

	// Only the odd node has the newest entries when the other two meet again, so it is elected.
	s.Nodes[2].Kill()
	s.Retry("a change", func() error {
		return other.Call(t.Context(), http.MethodPost, "/v1/topics", api.NewTopic{Name: "fresh", TopicSettings: api.TopicSettings{Queues: new(int32(1))}}, nil)
	})
	other.Kill()
	s.Nodes[2].Start()
	s.Await("it to hand leadership on", func() bool { return statusFrom(s.Nodes[2]).Leader == s.Nodes[2].ID })
	s.Await("the change to arrive", func() bool { _, found := s.Broker().Master().Topic("fresh"); return found })

	restartWith(odd, func(n *scene.Node) { n.Flags = flags })
	s.Start()
	s.Await("a healthy cluster", func() bool { return statusFrom(odd).Healthy })
}
