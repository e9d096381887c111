package admin

import (
	"context"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
)

const (
	// promotionWait is how long adding a member waits to report it a voter.
	promotionWait = 30 * time.Second
	// DefaultLinger is how long a node that leaves the routes serves on. It outlasts the 30 s between a client's refreshes.
	DefaultLinger = 35 * time.Second
	maxLinger     = time.Hour
)

// AddMember adds a node as a learner, and waits a while for its promotion.
func (s *Service) AddMember(ctx context.Context, by Actor, request api.NewMember) (api.Membership, error) {
	return s.admit(ctx, by, request, s.node.AddMember)
}

// ReplaceMember is AddMember for a node that takes the place of a dead or wiped one.
func (s *Service) ReplaceMember(ctx context.Context, by Actor, request api.NewMember) (api.Membership, error) {
	return s.admit(ctx, by, request, s.node.ReplaceMember)
}

func (s *Service) admit(ctx context.Context, by Actor, request api.NewMember, add func(context.Context, cluster.Member) error) (api.Membership, error) {
	if err := add(ctx, cluster.Member{ID: request.ID, Address: request.PeerAddress}); err != nil {
		return api.Membership{}, err
	}
	s.cfg.Logger.Info("added a member", "member", request.ID, "by", by.Name, "from", by.Address)
	ctx, cancel := context.WithTimeout(ctx, promotionWait)
	defer cancel()
	if s.node.AwaitVoter(ctx, request.ID) {
		return api.Membership{ID: request.ID, State: api.MemberVoter}, nil
	}
	return api.Membership{ID: request.ID, State: api.MemberLearner}, nil
}

// RemoveMember removes a node for good.
func (s *Service) RemoveMember(ctx context.Context, by Actor, id string) (api.Membership, error) {
	if err := s.node.RemoveMember(ctx, id); err != nil {
		return api.Membership{}, err
	}
	s.cfg.Logger.Info("removed a member", "member", id, "by", by.Name, "from", by.Address)
	return api.Membership{ID: id, State: api.MemberRemoved}, nil
}

// DrainMember takes a node out of the routes, after which it stops by itself.
func (s *Service) DrainMember(ctx context.Context, by Actor, request api.DrainRequest) (api.Membership, error) {
	linger := DefaultLinger
	if millis := request.WaitMillis; millis != nil {
		if *millis < 0 || *millis > maxLinger.Milliseconds() {
			return api.Membership{}, fsm.Invalid("the wait", "must be from 0 to %s", maxLinger)
		}
		linger = time.Duration(*millis) * time.Millisecond
	}
	if err := s.node.DrainMember(ctx, request.ID, linger); err != nil {
		return api.Membership{}, err
	}
	s.cfg.Logger.Info("drained a member", "member", request.ID, "by", by.Name, "from", by.Address)
	return api.Membership{ID: request.ID, State: api.MemberDraining}, nil
}

// MoveLeader hands leadership to a node, or with a blank id to any other.
func (s *Service) MoveLeader(ctx context.Context, _ Actor, to api.Leader) (api.Leader, error) {
	if err := s.node.MoveLeader(ctx, to.ID); err != nil {
		return api.Leader{}, err
	}
	return s.Leader(ctx)
}

// Leader waits for a leader that a majority confirms.
func (s *Service) Leader(ctx context.Context) (api.Leader, error) {
	id, err := s.node.ConfirmedLeader(ctx)
	return api.Leader{ID: id}, err
}
