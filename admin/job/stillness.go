package job

import (
	"fmt"
	"maps"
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
	since   time.Time
}

// motion says why a group may not have stopped yet, or is blank.
func (s *stillness) motion(state *fsm.State, group string, asked Interview, now time.Time) (problem string) {
	offsets, quiet := map[place]int64{}, shortQuiet
	for _, row := range state.Rows(group) {
		for o := range state.Offsets(row) {
			offsets[place{QueueKey: o.QueueKey}] = o.Offset
		}
		if state.PopsInOrder(row.Broker, group) { // Its offset moves with the last acknowledgement.
			quiet = longQuiet
		}
	}
	if asked.Unlisted {
		quiet = longQuiet
	}
	for _, client := range asked.Clients {
		if state.PopsAnywhere(group) { // What it leaves unacknowledged comes back as a retry.
			break
		}
		if !client.Detailed() || client.Mode.ConsumeType == body.Pulling {
			quiet = longQuiet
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
		s.offsets, s.since = offsets, now
	}
	if problem == "" && now.Sub(s.since) < quiet {
		return fmt.Sprintf("the offsets of group %s have not stood still for %s", group, quiet)
	}
	return problem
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
