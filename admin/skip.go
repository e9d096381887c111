package admin

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/deadletter"
	"github.com/gantrymq/gantry/admin/doctor"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting/record"
)

const (
	// parkedLookBack is among how many dead letters an interrupted skip's copy is looked for.
	parkedLookBack  = 64
	readBackTimeout = 5 * time.Second
)

// Skip copies a group's next message in a queue to its dead letters, reads the copy back, and only
// then moves the group past it. A failure in between leaves the group where it was.
func (s *Service) Skip(ctx context.Context, by Actor, request api.SkipRequest) (api.Change, error) {
	if err := fsm.CheckExistingGroup("group", request.Group); err != nil {
		return api.Change{}, err
	}
	if request.Queue == nil {
		return api.Change{}, fsm.Invalid("queue", "is missing")
	}
	options := request.ChangeOptions
	request.ChangeOptions = api.ChangeOptions{}
	var clients audience
	return s.carryOut(ctx, move{options: options, subject: subjectOf(request), focus: onGroups(request.Group), ask: []string{request.Group}, heard: &clients, prepare: func(state *fsm.State) (prepared, error) {
		queue, store, err := s.openQueue(ctx, state, api.Queue{Broker: request.Broker, Topic: request.Topic, ID: *request.Queue})
		if err != nil {
			return prepared{}, err
		}
		key := fsm.NewQueueKey(queue.Broker, request.Group, queue.Topic, queue.ID)
		claim := clients.claims()[key]
		m, err := blockingMessage(ctx, state, store, key, claim, request.Offset)
		if err != nil {
			return prepared{}, err
		}
		parked := api.Envelope{}
		return prepared{
			groups: []string{request.Group},
			note:   fmt.Sprintf("%s past message %d of queue %d, parked in its dead letters", onTopic(key.Group, key.Topic), m.Offset, key.Queue),
			first: func() error {
				letter, err := park(ctx, store, state.Passes(key.Broker, key.Group), key.Group, m)
				parked = envelopeOf(fsm.Queue{Broker: key.Broker, Topic: fsm.DeadLetterTopic(key.Group)}, letter)
				return err
			},
			edit: func(options fsm.ChangeOptions) fsm.Edit {
				return fsm.ResetOffsets{Audit: by.Audit(), Options: options, Offsets: []fsm.QueueOffset{{QueueKey: key, Offset: m.Offset + 1}}, Parked: true}
			},
			explain: func(reply *api.Change) {
				if reply.Message = new(envelopeOf(queue, m)); reply.Applied {
					reply.Parked = &parked
				}
				if state.Pops(key.Broker, key.Group) && !state.PopsInOrder(key.Broker, key.Group) {
					reply.Warnings = append(reply.Warnings, "no message blocks a POP group that is not FIFO: this is only the next one that it would be given")
				}
				if reply.NoRedrive = state.PopsInOrder(key.Broker, key.Group); reply.NoRedrive {
					reply.Warnings = append(reply.Warnings, "a FIFO group cannot be redriven: to get the message back, send it anew, or reset the queue to it")
				}
				if claim.Orderly && claim.Working > 0 {
					reply.Warnings = append(reply.Warnings, "client "+claim.ClientID+" consumes in order, and is inside its listener: if that call never returns, restart the client after the skip")
				}
			},
		}, nil
	}})
}

// blockingMessage prefers the client's word: its offset stays below messages that its filter left out.
func blockingMessage(ctx context.Context, state *fsm.State, store Store, key fsm.QueueKey, claim doctor.Claim, expected *int64) (record.Record, error) {
	if !state.HasGroup(key.Group) {
		return record.Record{}, NoGroup(key.Group)
	}
	if err := cmp.Or(deadletter.CheckAccepted(state, key.Broker, key.Group), deadletter.CheckReadable(state, key.Broker, key.Group)); err != nil {
		return record.Record{}, err
	}
	next := state.Offset(key)
	if held, holds := claim.Held(); holds && !claim.Dropped() {
		if held < next {
			return record.Record{}, Refusal("group %s is at %d already, but client %s still holds message %d; if it stays there, restart that client", key.Group, next, claim.ClientID, held)
		}
		next = held
	}
	switch {
	case next == fsm.NoOffset:
		return record.Record{}, Refusal("group %s has no offset in queue %d of topic %s on broker %s, so it has no next message there", key.Group, key.Queue, key.Topic, key.Broker)
	case expected != nil && *expected != next:
		return record.Record{}, Refusal("the group's next message in that queue is %d, not %d, so nothing was skipped", next, *expected)
	}
	m, err := readMessage(ctx, store, key.OnBroker(), next)
	if err != nil {
		return m, Refusal("there is nothing to skip: %v", err)
	}
	return m, nil
}

// park returns a message's dead letter. It makes none if an interrupted skip has left one.
func park(ctx context.Context, store Store, passes fsm.Passes, group string, m record.Record) (record.Record, error) {
	span, err := store.Range(ctx, fsm.DeadLetterTopic(group), 0)
	if err != nil {
		return record.Record{}, Refusal("the dead letters cannot be read, so nothing was skipped: %v", err)
	}
	find := func(ctx context.Context, from, to int64) (record.Record, bool) {
		for letter, err := range deadletter.Scan(ctx, store, group, from, to) {
			if err == nil && isCopy(letter, m) && !deadletter.Redriven(passes, group, letter) {
				return letter, true
			}
		}
		return record.Record{}, false
	}
	if letter, found := find(ctx, max(span.Min, span.Max-parkedLookBack), span.Max); found {
		return letter, nil
	}
	if err := store.Park(ctx, group, m); err != nil {
		return record.Record{}, Refusal("the message could not be parked, so nothing was skipped: %v", err)
	}
	ctx, cancel := context.WithTimeout(ctx, readBackTimeout)
	defer cancel()
	for { // A broker lists a message a moment after it has stored it.
		if letter, found := find(ctx, span.Max, fsm.Unbounded); found {
			return letter, nil
		}
		if !wait.Pause(ctx, 50*time.Millisecond) {
			return record.Record{}, Refusal("the broker accepted the message as a dead letter, but it could not be read back within %s, so nothing was skipped", readBackTimeout)
		}
	}
}

func isCopy(letter, m record.Record) bool {
	return letter.OriginID() == m.OriginID() && letter.ReconsumeTimes == m.ReconsumeTimes+1 && bytes.Equal(letter.Body, m.Body)
}
