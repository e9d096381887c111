package admin

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach"
)

// overduePoll is how late a poll may be, though none has failed, before the ends that the
// last one found no longer count as known.
const overduePoll = time.Minute

// standing is how far the state can be trusted about one attached broker name. It is zero
// for any other.
type standing struct {
	attach.Health
	// Broker is zero until its master has been met.
	fsm.Broker
	// listedCluster is known from the name servers even before that.
	listedCluster string
	hold          fsm.HoldReason
	// up means that the last poll succeeded, and the next is not overdue.
	up     bool
	losses int
}

// current reports whether the stored queue ends are those of a recent poll of this master.
func (b standing) current() bool { return b.up && b.Name != "" && !b.Unchecked }

// lagIsKnown is false for a held broker too, since its offsets are not adopted.
func (b standing) lagIsKnown() bool { return b.current() && b.hold == "" }

func (b standing) slaveWarning() string {
	var unseen []string
	for _, address := range sortedKeys(b.UnseenSlaves) {
		unseen = append(unseen, fmt.Sprintf("slave %s cannot be read, so a failover to it could not be followed: %s", address, b.UnseenSlaves[address]))
	}
	return strings.Join(unseen, "; ")
}

// standings covers the broker names that are known or listed. health is the leader's.
func (s *Service) standings(state *fsm.State, health map[string]attach.Health) map[string]standing {
	maxAge := cmp.Or(s.cfg.AttachInterval, attach.DefaultInterval) + overduePoll
	all := map[string]standing{}
	for _, name := range sortedSet(append(s.brokerNames(state), s.attached.Directory.Names()...)) {
		known, _ := state.Broker(name)
		b := standing{Broker: known, Health: health[name], hold: s.attached.Held(known)}
		b.listedCluster = cmp.Or(known.Cluster, s.attached.Directory.Listing(name).Cluster)
		b.up = b.Problem == "" && time.Since(b.LastPoll) < maxAge
		for range state.Losses(name) {
			b.losses++
		}
		all[name] = b
	}
	return all
}

// askStandings asks the leader. If that gives no answer, no broker counts as up.
func (s *Service) askStandings(ctx context.Context, state *fsm.State) (map[string]standing, error) {
	if s.attached == nil {
		return nil, nil
	}
	health, err := s.attached.Sync(ctx, "", 0)
	return s.standings(state, health), err
}
