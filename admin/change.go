package admin

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
)

const maxRequestIDLength = 128

// move is an operation that changes offsets. All are previewed, applied and
// announced in one way.
type move struct {
	options api.ChangeOptions
	// subject is what was asked for, without the options. It keeps a request id that
	// is used again for something else from returning the wrong change.
	subject []byte
	// local means that nothing is written to an attached broker, or told to its consumers.
	local bool
	// prepare turns the request into a command. state is current.
	prepare func(state *fsm.State) (prepared, error)
}

type prepared struct {
	// groups are those whose offsets may move; nil for any.
	groups []string
	note   string
	// atMillis is for fsm.ChangeOptions.
	atMillis *int64
	edit     func(fsm.ChangeOptions) fsm.Edit
	// explain adds to the reply what only this operation knows.
	explain func(*api.Change)
}

func subjectOf[Request any](request Request) []byte {
	data, _ := json.Marshal(request) // At worst blank, which only makes the id count alone.
	return data
}

func (m move) requestKey() string {
	if m.options.RequestID == "" {
		return ""
	}
	digest := sha256.Sum256(m.subject)
	return fmt.Sprintf("%s/%x", m.options.RequestID, digest[:8])
}

// carryOut returns a move's plan, or applies it as one command.
func (s *Service) carryOut(ctx context.Context, m move) (api.Change, error) {
	if size := len(m.options.RequestID); size > maxRequestIDLength {
		return api.Change{}, fsm.Invalid("requestId", "has %d bytes; the limit is %d", size, maxRequestIDLength)
	}
	stale, unreachable := s.brokers.Sync(ctx), s.channels.Refresh(ctx)
	state, err := s.viewForChange(ctx)
	if err != nil {
		return api.Change{}, err
	}
	if first, repeated := state.Requested(m.requestKey()); repeated {
		reply := s.describeRecorded(state, first)
		reply.Repeated = true
		return reply, nil
	}
	p, err := m.prepare(state)
	if err != nil {
		return api.Change{}, err
	}
	online := s.onlineMembers(p.groups, unreachable)
	if m.local {
		clear(online)
	}
	options := fsm.ChangeOptions{RequestID: m.requestKey(), Plan: m.options.Plan, Note: p.note, AtMillis: p.atMillis, Members: map[string][]string{}}
	for group, members := range online {
		options.Members[group] = members.IDs()
	}
	var warnings []string
	if !m.local {
		if warnings, err = s.brokers.Vet(ctx, state, p.edit(options), m.options.DryRun); err != nil {
			return api.Change{}, err
		}
	}
	var reply api.Change
	if m.options.DryRun {
		reply, err = preview(state, p.edit(options), options, online)
	} else {
		reply, err = s.apply(ctx, p.edit(options), online)
	}
	if reply.UnreachableNodes = unreachable; err == nil && p.explain != nil {
		p.explain(&reply)
	}
	reply.Warnings = slices.Concat(reply.Warnings, stale, warnings)
	return reply, err
}

// viewForChange waits for a leader no longer than a write would.
func (s *Service) viewForChange(ctx context.Context) (*fsm.State, error) {
	ctx, cancel := context.WithTimeout(ctx, cluster.WriteTimeout)
	defer cancel()
	return s.node.View(ctx)
}

func (s *Service) onlineMembers(groups, unreachable []string) map[string]channels.Members {
	if groups == nil {
		groups = s.channels.Consumers()
	}
	online := map[string]channels.Members{}
	for _, group := range groups {
		if members := s.channels.Members(channels.Group{Name: group}, unreachable...); len(members) > 0 {
			online[group] = members
		}
	}
	return online
}

func preview(state *fsm.State, edit fsm.Edit, options fsm.ChangeOptions, online map[string]channels.Members) (api.Change, error) {
	if err := edit.Validate(); err != nil {
		return api.Change{}, err
	}
	change, result := state.Preview(edit)
	if result.Refusal == nil {
		result.Refusal = change.CheckPlan(options.Plan)
	}
	if err := result.Err(); err != nil {
		return api.Change{}, err
	}
	change.Note = options.Note
	reply := describeChange(change)
	reply.Skipped = describeSkipped(result.Skipped)
	reply.Clients = clientMoves(change, func(group string) channels.Members { return online[group] }, func(fsm.RowKey, string) (concerned, moved bool) {
		return true, false
	})
	return reply, nil
}

func (s *Service) apply(ctx context.Context, edit fsm.Edit, online map[string]channels.Members) (api.Change, error) {
	result, err := s.node.Propose(ctx, edit)
	if err != nil {
		return api.Change{}, err
	}
	state, err := s.node.View(ctx)
	if err != nil {
		// Not wrapped: "unavailable" would promise that nothing was done.
		return api.Change{}, fmt.Errorf("%w: it was recorded as change %d, but cannot be read back: %s", cluster.ErrOutcomeUnknown, result.Change, err.Error())
	}
	change, gone := state.Change(result.Change)
	if gone != nil { // Only a flood of large changes evicts one this soon.
		return api.Change{}, fmt.Errorf("%w: %s", cluster.ErrOutcomeUnknown, gone.Message)
	}
	if !result.Repeated && change.Kind != fsm.ChangeRepair { // A repair moves the broker, to where the members are.
		s.announce(ctx, change, online)
	}
	reply := s.describeRecorded(state, change)
	reply.Pending = s.awaitDelivery(ctx, change.ID)
	reply.Repeated, reply.Skipped = result.Repeated, describeSkipped(result.Skipped)
	return reply, nil
}

// describeRecorded adds to a change which of the members online then have moved since.
func (s *Service) describeRecorded(state *fsm.State, change fsm.Change) api.Change {
	reply := describeChange(change)
	reply.Pending = pendingOf(state, change.ID)
	members := func(group string) channels.Members { return s.channels.Members(channels.Group{Name: group}) }
	reply.Clients = clientMoves(change, members, func(row fsm.RowKey, client string) (concerned, moved bool) {
		reset := state.Reset(row)
		return reset.Epoch == change.Index && slices.Contains(reset.Members, client), slices.Contains(reset.Moved, client)
	})
	return reply
}

// awaitDelivery gives the brokers a moment to get a change, and returns the rest.
func (s *Service) awaitDelivery(ctx context.Context, change uint64) []api.Delivery {
	s.brokers.AwaitDelivery(ctx)
	return pendingOf(s.node.Local().View(), change)
}
