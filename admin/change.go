package admin

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
)

const maxRequestIDLength = 128

// move is an operation that changes offsets. All are previewed, applied and
// announced in one way.
type move struct {
	options api.ChangeOptions
	// subject is what was asked for, without the options. It keeps a request id that
	// is used again for something else from returning the wrong change.
	subject []byte
	// focus is what the plan depends on.
	focus *Focus
	// local means that nothing is written to an attached broker, or told to its consumers.
	local bool
	// pins means that the targets move with traffic or time, so that a plan keeps those of its preview.
	pins bool
	// remapKeys is the consent that a change to an ordered topic's queues needs.
	remapKeys bool
	// ask names the groups whose clients are asked what they hold, before prepare. heard, if set, gets their answers.
	ask   []string
	heard *audience
	// prepare turns the request into a command. state is current.
	prepare func(state *fsm.State) (prepared, error)
}

type prepared struct {
	// groups are those whose offsets may move; nil for any.
	groups []string
	note   string
	// source is a group from which the targets are read.
	source string
	// first, if set, must succeed before the command is proposed.
	first func() error
	edit  func(fsm.ChangeOptions) fsm.Edit
	// explain adds to the reply what only this operation knows.
	explain func(*api.Change)
}

func subjectOf[Request any](request Request) []byte {
	data, _ := json.Marshal(request) // At worst blank, which only makes the id count alone.
	return data
}

// keyed ties an id that the caller chose to what it asked for.
func (m move) keyed(id string) string {
	if id == "" {
		return ""
	}
	digest := sha256.Sum256(m.subject)
	return fmt.Sprintf("%s/%x", id, digest[:8])
}

// carryOut returns a move's plan, or applies it as one command.
func (s *Service) carryOut(ctx context.Context, m move) (api.Change, error) {
	if size := len(m.options.RequestID); size > maxRequestIDLength {
		return api.Change{}, fsm.Invalid("requestId", "has %d bytes; the limit is %d", size, maxRequestIDLength)
	}
	clients := s.audienceOf(ctx, m.ask)
	if m.heard != nil {
		*m.heard = clients
	}
	stale, unreachable := s.brokers.Sync(ctx, m.focus), s.channels.Refresh(ctx)
	state, err := s.viewForChange(ctx)
	if err != nil {
		return api.Change{}, err
	}
	if first, repeated := state.Requested(m.keyed(m.options.RequestID)); repeated {
		reply := s.describeRecorded(ctx, state, first, true)
		reply.Repeated = true
		return reply, nil
	}
	p, err := m.prepare(state)
	if err != nil {
		return api.Change{}, err
	}
	online := s.onlineMembers(state, p.groups, unreachable)
	if m.local {
		clear(online)
	}
	options := fsm.ChangeOptions{
		RequestID: m.keyed(m.options.RequestID), Plan: m.options.Plan, Targets: s.pinnedTargets(ctx, state, m, p), Note: p.note, Members: map[string][]string{},
	}
	for group, members := range online {
		options.Members[group] = members.IDs()
	}
	if state.Level() < fsm.JobLevel && fsm.LevelOf(p.edit(options)) >= fsm.JobLevel {
		return api.Change{}, Refusal("this needs every node to be upgraded first")
	}
	warnings, err := s.vet(ctx, state, p.edit(options), m)
	if err != nil {
		return api.Change{}, err
	}
	var reply api.Change
	if m.options.DryRun {
		reply, err = s.preview(state, m, p.edit(options), options, online, clients)
	} else if options.Plan, err = s.doFirst(ctx, state, p, options); err == nil {
		reply, err = s.apply(ctx, p.edit(options), online, len(m.ask) > 0)
	}
	if err != nil {
		return api.Change{}, err
	}
	if reply.UnreachableNodes = unreachable; p.explain != nil {
		p.explain(&reply)
	}
	s.recount(&reply, state, clients)
	reply.Warnings = slices.Concat(reply.Warnings, stale, warnings)
	return reply, nil
}

func (s *Service) vet(ctx context.Context, state *fsm.State, edit fsm.Edit, m move) ([]string, error) {
	if m.local {
		return nil, nil
	}
	warnings, err := s.brokers.Vet(ctx, state, edit, m.options.DryRun)
	if err != nil || !s.attached() {
		return warnings, err
	}
	more, err := s.vetTopics(ctx, state, edit, m)
	return append(more, warnings...), err
}

// doFirst returns the plan that the command must keep to. After a first step, which takes time,
// that is the one which held before it.
func (s *Service) doFirst(ctx context.Context, state *fsm.State, p prepared, options fsm.ChangeOptions) (plan string, _ error) {
	if p.first == nil && !slices.ContainsFunc(p.groups, state.PopsAnywhere) && (p.groups != nil || !s.attached()) {
		return options.Plan, nil
	}
	change, _, err := planOf(state, p.edit(options), options)
	if err != nil {
		return "", err
	}
	if plan = options.Plan; p.first != nil {
		plan, err = state.PlanID(change), p.first()
	}
	if err == nil {
		err = s.stopFIFO(ctx, state, change)
	}
	return plan, err
}

// viewForChange waits for a leader no longer than a write would.
func (s *Service) viewForChange(ctx context.Context) (*fsm.State, error) {
	ctx, cancel := context.WithTimeout(ctx, cluster.WriteTimeout)
	defer cancel()
	return s.node.View(ctx)
}

// onlineMembers returns those that a fence is to move. A POP client has no position to be moved from.
func (s *Service) onlineMembers(state *fsm.State, groups, unreachable []string) map[string]channels.Members {
	if groups == nil {
		groups = s.channels.Consumers()
	}
	online := map[string]channels.Members{}
	for _, group := range groups {
		if members := s.channels.Members(channels.Group{Name: group}, unreachable...); len(members) > 0 && !state.PopsAnywhere(group) {
			online[group] = members
		}
	}
	return online
}

func planOf(state *fsm.State, edit fsm.Edit, options fsm.ChangeOptions) (fsm.Change, fsm.Result, error) {
	if err := edit.Validate(); err != nil {
		return fsm.Change{}, fsm.Result{}, err
	}
	change, result := state.Preview(edit)
	if change.Note = options.Note; result.Refusal == nil {
		result.Refusal = state.CheckPlan(change, options.Plan)
	}
	return change, result, result.Err()
}

func (s *Service) preview(state *fsm.State, m move, edit fsm.Edit, options fsm.ChangeOptions, online map[string]channels.Members, clients audience) (api.Change, error) {
	change, result, err := planOf(state, edit, options)
	if err != nil {
		return api.Change{}, err
	}
	reply := describeChange(state, change)
	reply.Skipped = describeSkipped(result.Skipped)
	reply.NewGroups = bounded(slices.DeleteFunc(sorted.Set(append(groupsOf(change), configNames(change.Groups)...)), state.HasGroup))
	reply.Clients = clientMoves(change, func(group string) channels.Members { return online[group] }, func(fsm.RowKey, string) (concerned, moved bool) {
		return true, false
	})
	reply.Clients = append(reply.Clients, clients.directClients(change)...)
	if m.pins {
		s.previews.add(remembered{Targets: change.Targets(), Index: state.Index(), key: m.keyed(reply.Plan), at: time.Now()})
	}
	return reply, nil
}

func (s *Service) apply(ctx context.Context, edit fsm.Edit, online map[string]channels.Members, follow bool) (api.Change, error) {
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
	s.brokers.AwaitDelivery(ctx)
	reply := s.describeRecorded(ctx, s.node.Local().View(), change, follow)
	reply.Repeated, reply.Skipped = result.Repeated, describeSkipped(result.Skipped)
	return reply, nil
}

// describeRecorded adds to a change which of the members online then have moved since.
// Only with follow does it ask the direct ones.
func (s *Service) describeRecorded(ctx context.Context, state *fsm.State, change fsm.Change, follow bool) api.Change {
	reply := describeChange(state, change)
	reply.Pending = pendingOf(state, change.ID)
	if j, missing := state.Job(change.ID); missing == nil {
		reply.Job = new(describeJob(j))
	}
	members := func(group string) channels.Members { return s.channels.Members(channels.Group{Name: group}) }
	reply.Clients = clientMoves(change, members, func(row fsm.RowKey, client string) (concerned, moved bool) {
		reset := state.Reset(row)
		return reset.Epoch == change.Index && slices.Contains(reset.Members, client), slices.Contains(reset.Moved, client)
	})
	if follow && s.attached() {
		s.followClients(ctx, &reply, state, change)
	}
	return reply
}

// awaitDelivery gives the brokers a moment to get a change, and returns the rest.
func (s *Service) awaitDelivery(ctx context.Context, change uint64) []api.Delivery {
	s.brokers.AwaitDelivery(ctx)
	return pendingOf(s.node.Local().View(), change)
}
