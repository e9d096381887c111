package admin

import (
	"context"
	"fmt"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/cluster"
)

const (
	surveyTimeout     = time.Second
	hashSurveyTimeout = 4 * time.Second
	// maxHealthyLag is far more than the entries that pass while nodes answer.
	maxHealthyLag = 1000
)

// ClusterStatus reports on every member. It needs no quorum.
func (s *Service) ClusterStatus(ctx context.Context, withHash bool) api.Cluster {
	timeout := surveyTimeout
	if withHash {
		timeout = hashSurveyTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	members := s.node.Survey(ctx, withHash)
	status := api.Cluster{ID: s.node.ClusterID(), Node: s.node.Self().ID, Leader: s.node.Leader(), Nodes: describeNodes(members)}
	status.Problems = append(clusterProblems(status.Leader, members, status.Nodes), modeProblems(s.cfg.Mode, members)...)
	status.Mode, status.Balancer = describeMode(s.cfg.Mode), s.cfg.Mode.Balancer
	status.Healthy = len(status.Problems) == 0
	return status
}

func describeNodes(members []cluster.MemberStatus) []api.Node {
	var furthest uint64
	for _, m := range members {
		if m.Status != nil {
			furthest = max(furthest, m.Status.AppliedIndex)
		}
	}
	nodes := make([]api.Node, len(members))
	for i, m := range members {
		node := api.Node{ID: m.ID, PeerAddress: m.Address, Voter: m.Voter}
		if s := m.Status; s == nil {
			node.Role, node.Error = "unreachable", m.Err.Error()
		} else {
			node.Role, node.Draining, node.Version = string(s.Role), s.Draining && s.Aside == "", s.Version
			if s.Mode != nil {
				node.Mode, node.Balancer = describeMode(*s.Mode), s.Mode.Balancer
			}
			node.ClientAddress, node.HTTPAddress = s.ClientAddress, s.HTTPAddress
			node.Term, node.AppliedIndex, node.Lag, node.StateHash = s.Term, s.AppliedIndex, furthest-s.AppliedIndex, s.StateHash
			if !m.Voter {
				node.Role = "learner"
			}
		}
		nodes[i] = node
	}
	return nodes
}

func clusterProblems(leader string, members []cluster.MemberStatus, nodes []api.Node) []string {
	problems := []string{}
	report := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	if leader == "" {
		report("there is no leader: a majority of the nodes must be running and connected")
	}
	firstAt := map[uint64]api.Node{}
	for i, node := range nodes {
		switch status := members[i].Status; {
		case status == nil:
			report("%s is unreachable: %s", node.ID, node.Error)
			continue
		case !status.CaughtUp:
			report("%s has not caught up since it started", node.ID)
		case node.Lag > maxHealthyLag:
			report("%s is %d entries behind", node.ID, node.Lag)
		case leader != "" && status.Leader == "":
			report("%s does not hear the leader", node.ID)
		case node.Draining: // Whoever waits for health before stopping the next node must wait on.
			report("%s is draining, and about to stop", node.ID)
		}
		if twin, ok := firstAt[node.AppliedIndex]; !ok {
			firstAt[node.AppliedIndex] = node
		} else if twin.StateHash != node.StateHash {
			report("%s and %s hold different states at index %d: replace the one that differs from the rest", twin.ID, node.ID, node.AppliedIndex)
		}
	}
	return problems
}

func describeMode(mode cluster.Mode) api.Mode {
	switch {
	case !mode.Attached:
		return api.ModeStandalone
	case mode.Manage:
		return api.ModeManaged
	default:
		return api.ModeReadOnly
	}
}

func modeProblems(running cluster.Mode, members []cluster.MemberStatus) (problems []string) {
	for _, m := range members {
		if m.Status != nil && m.Status.Mode != nil && *m.Status.Mode != running {
			problems = append(problems, fmt.Sprintf("%s was started with %q, but the cluster goes on with %q until every member has the same flags",
				m.ID, *m.Status.Mode, running))
		}
		if m.Status != nil && m.Status.Aside != "" {
			problems = append(problems, m.ID+": "+m.Status.Aside)
		}
	}
	return problems
}
