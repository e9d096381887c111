package job

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/doctor"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting/body"
)

const (
	// shortQuiet outlasts a reply that was on its way to a client when the pause began.
	shortQuiet = 500 * time.Millisecond
	// longQuiet is for clients that cannot say what they hold. It outlasts the 5 s between their commits.
	longQuiet = 6500 * time.Millisecond
	// firstCommit is for those that do not give their offsets either. One that has just started commits only after 10 s.
	firstCommit = 11 * time.Second
)

// Interview is what a group's clients said.
type Interview struct {
	Clients []doctor.Client
	// Unlisted means that there may be more.
	Unlisted bool
}

func (i Interview) members() (members channels.Members) {
	for _, client := range i.Clients {
		members = append(members, client.Member)
	}
	return members
}

// place is a queue as the state has it, or with an id as that client does.
type place struct {
	fsm.QueueKey
	clientID string
}

// stillness tells, from one look to the next, whether a paused group has stopped.
type stillness struct {
	offsets map[place]int64
	// began is the time of the first look, and since that of the last motion.
	began, since time.Time
}

// motion says why a group may not have stopped yet, or is blank.
func (s *stillness) motion(state *fsm.State, group string, asked Interview, now time.Time) (problem string) {
	offsets := map[place]int64{}
	for _, row := range state.Rows(group) {
		for o := range state.Offsets(row) {
			offsets[place{QueueKey: o.QueueKey}] = o.Offset
		}
	}
	for _, client := range asked.Clients {
		if state.PopsAnywhere(group) { // What it leaves unacknowledged comes back as a retry.
			break
		}
		if client.Silent() {
			problem = fmt.Sprintf("client %s gives no answer", client.ClientID)
		}
		for queue, claim := range client.Claims() {
			key := fsm.NewQueueKey(queue.BrokerName, group, queue.Topic, queue.QueueID)
			if offsets[place{key, client.ClientID}] = claim.Offset; problem == "" {
				problem = unfinished(key, claim, state.Offset(key))
			}
			if claim.Offset >= state.Offset(key) && !asked.Unlisted { // A commit that only catches up is no motion.
				delete(offsets, place{QueueKey: key})
			}
		}
	}
	if !maps.Equal(offsets, s.offsets) || s.since.IsZero() {
		s.offsets, s.began, s.since = offsets, cmp.Or(s.began, now), now
	}
	switch quiet, least := patienceWith(state, group, asked); {
	case problem != "":
		return problem
	case now.Sub(s.since) < quiet:
		return fmt.Sprintf("the offsets of group %s have not stood still for %s", group, quiet)
	case now.Sub(s.began) < least:
		return fmt.Sprintf("the clients of group %s do not give their offsets, and may take %s to commit", group, least)
	default:
		return ""
	}
}

// patienceWith returns for how long a group must stand still, and for how long it must be watched.
func patienceWith(state *fsm.State, group string, asked Interview) (quiet, least time.Duration) {
	switch {
	case slices.ContainsFunc(state.Rows(group), func(row fsm.RowKey) bool { return state.PopsInOrder(row.Broker, group) }):
		return longQuiet, 0 // Its offset moves with the last acknowledgement.
	case state.PopsAnywhere(group):
		return shortQuiet, 0
	case asked.Unlisted || slices.ContainsFunc(asked.Clients, func(c doctor.Client) bool {
		return c.Mode.ConsumeType == body.Pulling || !c.Detailed() && !c.GaveOffsets
	}):
		return longQuiet, firstCommit
	case slices.ContainsFunc(asked.Clients, func(c doctor.Client) bool { return !c.Detailed() }):
		return longQuiet, 0
	default:
		return shortQuiet, 0
	}
}

func unfinished(key fsm.QueueKey, claim doctor.Claim, stored int64) string {
	where := fmt.Sprintf("queue %d of %s on %s", key.Queue, key.Topic, key.Broker)
	switch offset, holds := claim.Held(); {
	case claim.Dropped():
		return ""
	case holds:
		return fmt.Sprintf("client %s still holds message %d in %s", claim.ClientID, offset, where)
	case claim.Offset > max(0, stored):
		return fmt.Sprintf("client %s has yet to commit in %s, or to take a reset there, which it does only while it runs", claim.ClientID, where)
	default:
		return ""
	}
}
