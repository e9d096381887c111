package cluster

import (
	"context"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/fsm"
)

const methodStatus Method[statusRequest, NodeStatus] = "status"

type statusRequest struct {
	Hash bool `json:"hash,omitempty"`
}

// Role is a node's part in Raft.
type Role string

// The roles that a running node reports.
const (
	RoleLeader    Role = "leader"
	roleFollower  Role = "follower"
	roleCandidate Role = "candidate"
)

// NodeStatus is what a node says of itself.
type NodeStatus struct {
	ID            string   `json:"id"`
	Role          Role     `json:"role"`
	Leader        string   `json:"leader"`
	Term          uint64   `json:"term"`
	AppliedIndex  uint64   `json:"appliedIndex"`
	StateHash     string   `json:"stateHash,omitempty"` // at AppliedIndex
	Version       string   `json:"version"`
	Level         int      `json:"level"`
	ClientAddress string   `json:"clientAddress"`
	HTTPAddress   string   `json:"httpAddress"`
	CaughtUp      bool     `json:"caughtUp"`
	Draining      bool     `json:"draining"`
	Members       []Member `json:"members"`
	// Mode is what its flags ask for. It is nil for a node of level 2.
	Mode      *Mode     `json:"mode,omitempty"`
	Agreement Agreement `json:"agreement"`
	// Aside says why it serves nobody. It then counts as Draining.
	Aside string `json:"aside,omitempty"`
}

// MemberStatus is a member with its answer, or the reason for having none.
type MemberStatus struct {
	Member
	Voter  bool
	Status *NodeStatus
	Err    error
}

// Survey asks every member for its status. It needs no quorum. A state hash
// takes time in proportion to the state.
func (n *Node) Survey(ctx context.Context, withHash bool) []MemberStatus {
	return n.survey(ctx, statusRequest{Hash: withHash})
}

func (n *Node) survey(ctx context.Context, request statusRequest) []MemberStatus {
	servers := n.servers()
	members := make([]MemberStatus, len(servers))
	var asking sync.WaitGroup
	for i, server := range servers {
		members[i] = MemberStatus{Member: memberOf(server), Voter: server.Suffrage == raft.Voter}
		asking.Go(func() {
			if status, err := n.statusOf(ctx, members[i].Member, request); err != nil {
				members[i].Err = err
			} else {
				members[i].Status = &status
			}
		})
	}
	asking.Wait()
	return members
}

func (n *Node) statusOf(ctx context.Context, member Member, request statusRequest) (NodeStatus, error) {
	if member.ID == n.cfg.Self.ID {
		return n.serveStatus(ctx, request)
	}
	return methodStatus.Call(ctx, n.cfg.Transport, member, request)
}

func (n *Node) serveStatus(_ context.Context, request statusRequest) (NodeStatus, error) {
	r := n.raft.Load()
	status := NodeStatus{
		ID: n.cfg.Self.ID, Role: roleFollower, Leader: n.Leader(), Term: r.CurrentTerm(), AppliedIndex: n.machine.Index(),
		Version: n.cfg.Version, Level: fsm.Level, ClientAddress: n.cfg.ClientAddress, HTTPAddress: n.cfg.HTTPAddress,
		CaughtUp: n.CaughtUp(), Members: n.Members(), Mode: &n.cfg.Mode, Agreement: *n.agreement.Load(), Aside: *n.aside.Load(),
	}
	status.Draining = n.draining.Load() || status.Aside != ""
	switch r.State() {
	case raft.Leader:
		status.Role = RoleLeader
	case raft.Candidate:
		status.Role = roleCandidate
	default:
	}
	if request.Hash {
		state := n.machine.View()
		status.AppliedIndex, status.StateHash = state.Index(), state.Hash()
	}
	return status, nil
}
