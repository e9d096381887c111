package admin

import (
	"context"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/fence"
	"github.com/gantrymq/gantry/fsm"
)

// leaseTime is the broker's. Clients renew every 20 s and trust a lock for 30 s.
const leaseTime = 60 * time.Second

// keepTime is the leader's duty to end pauses, leases and fences. The last two are timed from when
// this leader first saw them, so a change of leader only ever makes one last longer.
func (s *Service) keepTime(ctx context.Context) {
	var timer expiryTimer
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		state := s.node.Local().Expiring()
		for _, command := range timer.due(state, time.Now(), s.anyOnline) {
			if _, err := s.node.Propose(ctx, command); err != nil && ctx.Err() == nil {
				s.cfg.Logger.Warn("could not expire locks or fences", "error", err)
			}
		}
		s.endPauses(ctx, state)
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) anyOnline(group string, clients []string) bool {
	return slices.ContainsFunc(s.channels.Members(channels.Group{Name: group}), func(m channels.Member) bool {
		_, found := slices.BinarySearch(clients, m.ClientID)
		return found
	})
}

// expiryTimer remembers when it first saw each lease and reset.
type expiryTimer struct {
	leases map[fsm.Lease]time.Time
	resets map[fsm.ResetEpoch]time.Time
}

func (t *expiryTimer) due(state *fsm.State, now time.Time, anyOnline func(group string, clients []string) bool) []fsm.Command {
	next := expiryTimer{leases: map[fsm.Lease]time.Time{}, resets: map[fsm.ResetEpoch]time.Time{}}
	var expire fsm.ExpireLocks
	for lease := range state.Leases() {
		if age(lease, t.leases, next.leases, now) > leaseTime {
			expire.Leases = append(expire.Leases, lease)
		}
	}
	aged := fence.Due(state, func(reset fsm.ResetEpoch) time.Duration { return age(reset, t.resets, next.resets, now) }, anyOnline)
	*t = next
	var commands []fsm.Command
	if len(expire.Leases) > 0 {
		commands = append(commands, expire)
	}
	if len(aged.Lift)+len(aged.Close) > 0 {
		commands = append(commands, aged)
	}
	return commands
}

// age carries a key's first sighting over to next.
func age[K comparable](key K, seen, next map[K]time.Time, now time.Time) time.Duration {
	since, ok := seen[key]
	if !ok {
		since = now
	}
	next[key] = since
	return now.Sub(since)
}
