package cluster

import "context"

// Mode is what must be the same on every member.
type Mode struct {
	Attached bool   `json:"attached,omitempty"`
	Manage   bool   `json:"manage,omitempty"`
	Balancer string `json:"balancer,omitempty"`
}

// String gives the flags that ask for m.
func (m Mode) String() string {
	flags := "no --attach"
	if m.Attached {
		flags = "--attach"
	}
	if m.Manage {
		flags += " --manage"
	}
	if m.Balancer != "" {
		flags += " --balancer " + m.Balancer
	}
	return flags
}

// Agreement is the last Mode that all members asked for at once. It is kept beside the log,
// not in it: a node needs it before it has a quorum to tell it what is committed.
type Agreement struct {
	Mode
	// Epoch counts the agreements. At 0 there has been none.
	Epoch uint64 `json:"epoch"`
}

// Agree returns the newest agreement that any member knows, which is a new one if all now
// ask for another mode. unanimous means that every member is up and asks for its mode.
// Only one goroutine may call it.
func (n *Node) Agree(ctx context.Context) (_ Agreement, unanimous bool) {
	agreed := *n.agreement.Load()
	statuses := n.lastStatuses()
	// A change should not wait for the next health check.
	if agreed.Epoch == 0 || agreed.Mode != n.cfg.Mode {
		statuses = nil
		for _, m := range n.quickSurvey(ctx) {
			statuses = append(statuses, m.Status)
		}
	}
	agreed, unanimous = nextAgreement(agreed, n.cfg.Mode, statuses)
	n.agreement.Store(&agreed)
	return agreed, unanimous
}

func (n *Node) lastStatuses() (statuses []*NodeStatus) {
	for _, member := range n.Members() {
		status, dead := n.healthOf(member.ID)
		if dead {
			status = nil
		}
		statuses = append(statuses, status)
	}
	return statuses
}

// nextAgreement takes nil for a member that is down.
func nextAgreement(agreed Agreement, own Mode, members []*NodeStatus) (_ Agreement, unanimous bool) {
	unanimous = len(members) > 0
	for _, status := range members {
		unanimous = unanimous && status != nil && status.Mode != nil && *status.Mode == own
		if status != nil && status.Agreement.Epoch > agreed.Epoch {
			agreed = status.Agreement
		}
	}
	if unanimous && (agreed.Epoch == 0 || agreed.Mode != own) {
		agreed = Agreement{Mode: own, Epoch: agreed.Epoch + 1}
	}
	return agreed, unanimous
}

// StandAside keeps this node out of the route for a reason, or with "" ends that. Each call
// with a reason hands leadership on, if this node has it and another can take it.
func (n *Node) StandAside(ctx context.Context, reason string) {
	n.aside.Store(&reason)
	if reason == "" || n.Leader() != n.cfg.Self.ID {
		return
	}
	if successor, ok := n.successor(ctx, n.cfg.Self.ID); ok {
		_ = n.transferTo(ctx, successor) // The next call tries again.
	}
}
