package admin

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/doctor"
	"github.com/gantrymq/gantry/admin/lag"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/internal/words"
	"github.com/gantrymq/gantry/remoting/body"
)

const (
	// maxAudiences bounds the groups whose clients are asked about one change.
	maxAudiences    = 16
	audienceTimeout = time.Second
)

// audience is the online clients of the groups that a change moves, with what each said.
type audience map[string][]doctor.Client

// audienceOf asks nobody where there are no real brokers, and so no messages to have consumed.
func (s *Service) audienceOf(ctx context.Context, groups []string) audience {
	if len(groups) == 0 || len(groups) > maxAudiences || !s.attached() {
		return nil
	}
	state, clients := s.node.Local().View(), make([][]doctor.Client, len(groups))
	var asking sync.WaitGroup
	for i, group := range groups {
		asking.Go(func() {
			if !state.PopsAnywhere(group) { // Its clients hold no position.
				members, _ := s.Consumers(ctx, group)
				clients[i] = s.interview(ctx, state, members, audienceTimeout)
			}
		})
	}
	asking.Wait()
	all := audience{}
	for i, group := range groups {
		all[group] = clients[i]
	}
	return all
}

func groupsOf(change fsm.Change) (groups []string) {
	for _, r := range change.Rows {
		groups = append(groups, r.Group)
	}
	return sorted.Set(groups)
}

// claims returns the one client that consumes each queue of each group.
func (a audience) claims() map[fsm.QueueKey]doctor.Claim {
	claims := map[fsm.QueueKey]doctor.Claim{}
	for group, clients := range a {
		for _, client := range clients {
			for queue, claim := range client.Claims() {
				if client.Mode.MessageModel != body.Broadcasting {
					claims[fsm.NewQueueKey(queue.BrokerName, group, queue.Topic, queue.QueueID)] = claim
				}
			}
		}
	}
	return claims
}

// recount corrects a change's counts of messages by what its clients have consumed beyond the stored offsets.
func (s *Service) recount(reply *api.Change, state *fsm.State, a audience) {
	claims, past, now := a.claims(), s.watch.Past(), time.Now()
	for i, m := range reply.Moves {
		key := fsm.NewQueueKey(m.Broker, m.Group, m.Topic, m.ID)
		claim, claimed := claims[key]
		if !claimed || m.Old == nil || m.New == nil {
			continue
		}
		q := lag.Queue{QueueKey: key, Offset: *m.Old, End: state.KnownEnd(m.Broker, m.Topic, m.ID), Current: true}
		replayed, skipped := claim.Consumed(q, past.Standing(q, now) >= lag.Interval).MovingTo(*m.New)
		reply.Totals.Replayed, reply.Totals.Skipped = reply.Totals.Replayed+replayed-m.Replayed, reply.Totals.Skipped+skipped-m.Skipped
		reply.Moves[i].Replayed, reply.Moves[i].Skipped = replayed, skipped
	}
	var untold []string
	for _, clients := range a {
		for _, client := range clients {
			if !client.Detailed() {
				untold = append(untold, client.ClientID)
			}
		}
	}
	if len(untold) > 0 && len(reply.Moves) > 0 {
		reply.Warnings = append(reply.Warnings, "more may be replayed: these clients did not say what they have consumed beyond their offsets: "+words.Abridge(sorted.Set(untold)))
	}
}

// directClients lists those that a planned change would move.
func (a audience) directClients(change fsm.Change) []api.ClientMove {
	members := func(group string) (direct channels.Members) {
		for _, client := range a[group] {
			if client.Direct() && !client.Proxied() { // Nobody can tell whether one of those has moved.
				direct = append(direct, client.Member)
			}
		}
		return direct
	}
	return clientMoves(change, members, func(fsm.RowKey, string) (concerned, moved bool) { return true, false })
}

// followClients adds to a recorded change whether its direct clients have moved, for as long as its
// delivery is remembered. It follows a skip's for longer.
func (s *Service) followClients(ctx context.Context, reply *api.Change, state *fsm.State, change fsm.Change) {
	if change.Kind == fsm.ChangeRepair {
		return
	}
	change.Rows = slices.DeleteFunc(slices.Clone(change.Rows), func(r fsm.RowChange) bool {
		d, _ := state.Delivery(r.Subject())
		return change.Kind != fsm.ChangeSkip && (d.Change != change.ID || !d.Online && state.Ownership(r.Broker, r.Group).Direct == 0)
	})
	a := s.audienceOf(ctx, groupsOf(change))
	reply.Clients = append(reply.Clients, a.directClients(change)...)
	claims, taken := a.claims(), s.takenTest(ctx, state)
	owns, lags, unowned := map[[2]string]bool{}, map[[2]string]bool{}, false
	for m := range change.Moves() {
		if m.After == fsm.NoOffset {
			continue
		}
		claim, claimed := claims[m.QueueKey]
		who := [2]string{m.Group, claim.ClientID}
		owns[who], unowned = true, unowned || !claimed
		lags[who] = lags[who] || claimed && claim.Direct && !taken(m, claim)
	}
	for i, c := range reply.Clients {
		if who := [2]string{c.Group, c.ClientID}; c.Direct {
			reply.Clients[i].Moved = owns[who] && !lags[who]
		}
	}
	if len(a) > 0 && !unowned { // A client that has none of the queues has nothing to take.
		reply.Clients = slices.DeleteFunc(reply.Clients, func(c api.ClientMove) bool {
			return !owns[[2]string{c.Group, c.ClientID}] && (c.Direct || change.Kind == fsm.ChangeSkip)
		})
	}
	if change.Kind == fsm.ChangeSkip {
		followSkip(reply.Clients, state, change, claims)
	}
}

// followSkip counts clients as moved only once the queue goes on, unless nothing waits in it.
func followSkip(clients []api.ClientMove, state *fsm.State, skip fsm.Change, claims map[fsm.QueueKey]doctor.Claim) {
	for m := range skip.Moves() {
		claim := claims[m.QueueKey]
		for i := range clients {
			if m.After < state.KnownEnd(m.Broker, m.Topic, m.Queue) {
				clients[i].Moved = state.Offset(m.QueueKey) > m.After || !claim.Dropped() && claim.Offset > m.After
			}
		}
	}
}

// takenTest returns a test of whether a direct client has taken a queue's new offset. One that was
// rewound and has caught up looks like one that never moved. But 5.x takes no commit until the client
// has been moved, and a client that 4.x has told drops the queue until it has.
func (s *Service) takenTest(ctx context.Context, state *fsm.State) func(fsm.Move, doctor.Claim) bool {
	const dropsWithin, movesWithin = time.Second, 11 * time.Second
	open := s.opener(ctx, state)
	return func(m fsm.Move, claim doctor.Claim) bool {
		d, _ := state.Delivery(m.Subject())
		age := time.Since(time.UnixMilli(d.StageMillis))
		switch {
		case d.Stage != fsm.Delivered && d.Stage != "", claim.Dropped(), claim.Offset < m.After:
			return false
		case claim.Offset == m.After, claim.Offset < m.Before, m.Before < m.After:
			return true
		case age < dropsWithin, age < movesWithin && !claim.Detailed:
			return false
		}
		store, err := open(m.Broker)
		if err != nil {
			return false
		}
		committed, err := store.Committed(ctx, m.QueueKey)
		return err == nil && committed != m.After
	}
}
