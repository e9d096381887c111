package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/fsm"
)

const methodChangeMembers Method[memberChange, verdict] = "change-members"

const (
	// maxMembers bounds the cost of each write, which goes to every member.
	maxMembers = 9
	// livenessTimeout is how long a member may take to count towards a quorum.
	livenessTimeout = 700 * time.Millisecond
)

type memberAction string

const (
	actionAdd    memberAction = "add"
	actionRemove memberAction = "remove"
	actionLead   memberAction = "lead"
)

// memberChange is done by the leader. Doing one twice is the same as doing it once.
type memberChange struct {
	Action memberAction `json:"action"`
	Member Member       `json:"member"`
}

type verdict struct {
	Refusal *fsm.Refusal `json:"refusal,omitempty"`
}

func refusal(format string, args ...any) *fsm.Refusal {
	return &fsm.Refusal{Message: fmt.Sprintf(format, args...)}
}

// member returns a current member, once this node is up to date.
func (n *Node) member(ctx context.Context, id string) (Member, error) {
	bounded, cancel := context.WithTimeout(ctx, WriteTimeout)
	defer cancel()
	if err := n.Barrier(bounded); err != nil {
		return Member{}, err
	}
	members := n.Members()
	if i := indexOf(members, id); i >= 0 {
		return members[i], nil
	}
	return Member{}, &fsm.Refusal{Reason: fsm.NotFound, Message: fmt.Sprintf("%.80q is not a member; `gantryctl cluster status` lists them", id)}
}

// AddMember adds a running node as a learner. The leader makes it a voter once
// it has caught up.
func (n *Node) AddMember(ctx context.Context, newcomer Member) error {
	if err := cmp.Or(CheckID(newcomer.ID), CheckAddress(newcomer.Address)); err != nil {
		return err
	}
	if _, err := n.member(ctx, newcomer.ID); err == nil {
		return refusal("%s is a member already; if it was wiped or has moved, use `gantryctl member replace`", newcomer.ID)
	} else if !fsm.Refused(err, fsm.NotFound) {
		return err
	}
	if _, err := n.meetNewcomer(ctx, newcomer); err != nil {
		return err
	}
	return n.changeMembers(ctx, memberChange{Action: actionAdd, Member: newcomer})
}

// RemoveMember removes a member, unless the rest would have no quorum. The node
// stops when it learns of it.
func (n *Node) RemoveMember(ctx context.Context, id string) error {
	member, err := n.member(ctx, id)
	if err != nil {
		return err
	}
	return n.changeMembers(ctx, memberChange{Action: actionRemove, Member: member})
}

// ReplaceMember puts a running node in the place of the member with its id. A
// blank address means the member's present one.
func (n *Node) ReplaceMember(ctx context.Context, successor Member) error {
	old, err := n.member(ctx, successor.ID)
	if err != nil {
		return err
	}
	successor.Address = cmp.Or(successor.Address, old.Address)
	if err := CheckAddress(successor.Address); err != nil {
		return err
	}
	id, err := n.meetNewcomer(ctx, successor)
	if err != nil {
		return err
	}
	if id.Cluster != "" && successor == old {
		return refusal("%s is running with its data, so there is nothing to replace; to rebuild it, stop it, empty its data directory and start it again", old.ID)
	}
	if err := n.changeMembers(ctx, memberChange{Action: actionRemove, Member: old}); err != nil {
		return err
	}
	if err := n.changeMembers(ctx, memberChange{Action: actionAdd, Member: successor}); err != nil {
		return fmt.Errorf("%s was removed; finish with `gantryctl member add %s %s`: %w", old.ID, successor.ID, successor.Address, err)
	}
	return nil
}

// MoveLeader makes a voter the leader. A blank id means the best other one.
func (n *Node) MoveLeader(ctx context.Context, id string) error {
	leader, err := n.ConfirmedLeader(ctx)
	if err != nil {
		return err
	}
	target, found := n.successor(ctx, leader)
	if id != "" {
		if target, err = n.member(ctx, id); err != nil {
			return err
		}
	} else if !found {
		return refusal("no other voter is up and caught up")
	}
	if err := n.changeMembers(ctx, memberChange{Action: actionLead, Member: target}); err != nil {
		return err
	}
	return n.Barrier(ctx)
}

// meetNewcomer checks that a node runs at its address, and holds no other cluster's data.
func (n *Node) meetNewcomer(ctx context.Context, newcomer Member) (identity, error) {
	answer, err := n.introduce(ctx, newcomer, introduction{})
	var level int
	n.machine.Read(func(s *fsm.State) { level = s.Level() })
	switch id := answer.Identity; {
	case err != nil:
		return id, refusal("found no node %s at %s (%v); that must be its id and its present peer address (--peer-address, for a replacement that has moved), "+
			"and you must start it first, with an empty data directory and --peers naming this cluster's nodes",
			newcomer.ID, newcomer.Address, err)
	case id.Cluster != "" && id.Cluster != n.ClusterID():
		return id, refusal("node %s belongs to cluster %s; stop it, empty its data directory and start it with --peers naming this cluster's nodes", newcomer.ID, id.Cluster)
	case answer.Level < level:
		return id, refusal("node %s has command level %d and the cluster uses %d; upgrade it first", newcomer.ID, answer.Level, level)
	case answer.Address != newcomer.Address:
		return id, refusal("node %s gives its peer address as %s, not %s; use that, or change its --peers", newcomer.ID, answer.Address, newcomer.Address)
	default:
		return id, nil
	}
}

func (n *Node) changeMembers(ctx context.Context, change memberChange) error {
	ctx, cancel := context.WithTimeout(ctx, WriteTimeout)
	defer cancel()
	var answer verdict
	err := n.retryAtLeader(ctx, func(ctx context.Context, leader Member) (err error) {
		if leader.ID == n.cfg.Self.ID {
			answer, err = n.serveChangeMembers(ctx, change)
		} else {
			answer, err = methodChangeMembers.Call(ctx, n.cfg.Transport, leader, change)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	return fsm.Result{Refusal: answer.Refusal}.Err()
}

// errHandedOver sends the caller on to the next leader.
var errHandedOver = errors.New("leadership was handed over")

// serveChangeMembers returns an error for whatever another attempt may cure.
func (n *Node) serveChangeMembers(ctx context.Context, change memberChange) (verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	n.changingMembers.Lock()
	defer n.changingMembers.Unlock()
	// The barrier also waits out an earlier change, which may not have committed.
	r := n.raft.Load()
	if err := n.await(ctx, func() raft.Future { return r.Barrier(attemptTimeout) }); err != nil {
		return verdict{}, err
	}
	var err error
	switch change.Action {
	case actionAdd:
		err = n.addLearner(ctx, change.Member)
	case actionRemove:
		err = n.remove(ctx, change.Member)
	case actionLead:
		err = n.handTo(ctx, change.Member)
	default:
		err = refusal("the leader does not know the change %q", change.Action)
	}
	if refused, ok := errors.AsType[*fsm.Refusal](err); ok {
		return verdict{Refusal: refused}, nil
	}
	return verdict{}, err
}

func (n *Node) addLearner(ctx context.Context, newcomer Member) error {
	members := n.Members()
	if slices.Contains(members, newcomer) {
		return nil
	}
	for _, member := range members {
		if member.ID == newcomer.ID || member.Address == newcomer.Address {
			return refusal("%s at %s is a member already", member.ID, member.Address)
		}
	}
	if len(members) >= maxMembers {
		return refusal("a cluster has at most %d members", maxMembers)
	}
	return n.await(ctx, func() raft.Future {
		return n.raft.Load().AddNonvoter(raft.ServerID(newcomer.ID), raft.ServerAddress(newcomer.Address), 0, attemptTimeout)
	})
}

func (n *Node) remove(ctx context.Context, member Member) error {
	if !slices.Contains(n.Members(), member) {
		return nil
	}
	var voters, alive int
	for _, other := range n.quickSurvey(ctx) {
		if other.Voter && other.ID != member.ID {
			if voters++; other.canLead() {
				alive++
			}
		}
	}
	if voters == 0 {
		return refusal("%s is the only voter, so the cluster would lose its quorum", member.ID)
	}
	if alive <= voters/2 {
		return refusal("removing %s would lose the quorum: of the %d other voters, %d are up and not draining, and %d must be; bring back or remove those first",
			member.ID, voters, alive, voters/2+1)
	}
	if member.ID == n.cfg.Self.ID {
		if successor, ok := n.successor(ctx, member.ID); ok {
			return cmp.Or(n.transferTo(ctx, successor), errHandedOver)
		}
		return refusal("no other voter can take over from %s", member.ID)
	}
	return n.await(ctx, func() raft.Future { return n.raft.Load().RemoveServer(raft.ServerID(member.ID), 0, attemptTimeout) })
}

// handTo succeeds only on the target itself, since Raft reports success on any
// loss of leadership.
func (n *Node) handTo(ctx context.Context, target Member) error {
	if target.ID == n.cfg.Self.ID {
		return nil
	}
	if !slices.ContainsFunc(n.quickSurvey(ctx), func(m MemberStatus) bool { return m.ID == target.ID && m.canLead() }) {
		return refusal("%s cannot lead: it must be a voter that is up, caught up and not draining", target.ID)
	}
	return cmp.Or(n.transferTo(ctx, target), errHandedOver)
}

func (n *Node) quickSurvey(ctx context.Context) []MemberStatus {
	ctx, cancel := context.WithTimeout(ctx, livenessTimeout)
	defer cancel()
	return n.survey(ctx, statusRequest{})
}

func (m MemberStatus) canLead() bool {
	return m.Voter && m.Status != nil && m.Status.CaughtUp && !m.Status.Draining
}
