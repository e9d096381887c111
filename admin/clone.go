package admin

import (
	"cmp"
	"context"
	"fmt"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
)

// Clone replaces the target group's offsets with a copy of the source's, in one log entry, and moves
// the target's online clients. That entry gives a new target the source's settings, and starts the
// job that forwards the source's retries.
func (s *Service) Clone(ctx context.Context, by Actor, request api.CloneRequest) (api.Change, error) {
	command := fsm.CloneOffsets{Audit: by.Audit(), Source: request.Source, Target: request.Target}
	topics, err := readTopicSet(request.Topic, *cmp.Or(request.Topics, new([]string)))
	if len(topics) > 0 {
		command.Topic, command.AlsoTopics = topics[0], topics[1:]
	}
	if err := cmp.Or(err, command.Validate()); err != nil {
		return api.Change{}, err
	}
	options := request.ChangeOptions
	request.ChangeOptions = api.ChangeOptions{}
	return s.carryOut(ctx, move{options: options, subject: subjectOf(request), focus: onGroups(request.Source, request.Target), pins: true, ask: by.asking(request.Target), prepare: func(state *fsm.State) (prepared, error) {
		if request.SubscribedOnly {
			members, _ := s.Consumers(ctx, request.Source)
			command.Subscribed = members.Topics()
		}
		offsets, _ := state.Preview(command)
		retries, err := s.planRetries(ctx, state, request.Source, request.Target, offsets, request.OffsetsOnly)
		command.Settings, command.RetryMillis = state.Level() >= fsm.JobLevel && s.brokers.Keeps(request.Target), retries.wait.Milliseconds()
		return prepared{
			groups: []string{request.Target}, source: request.Source, note: request.Source + " to " + topics.of(request.Target),
			edit: func(options fsm.ChangeOptions) fsm.Edit {
				command.Options = options
				return command
			},
			explain: func(reply *api.Change) {
				retries.explain(reply)
				reply.Warnings = append(reply.Warnings, settingsWarnings(state, request.Source, request.Target)...)
			},
		}, cmp.Or(checkNotLite(state, request.Source, request.Target), err)
	}})
}

// settingsWarnings says where a target that exists treats its messages otherwise than the source.
func settingsWarnings(state *fsm.State, source, target string) []string {
	for ours := range state.GroupsNamed(target) {
		theirs, exists := state.Group(ours.Broker, source)
		if exists && (ours.RetryMaxTimes != theirs.RetryMaxTimes || ours.Orderly != theirs.Orderly) {
			return []string{fmt.Sprintf("group %s exists, and keeps its settings: retryMaxTimes %d and consumeMessageOrderly %t, where %s has %d and %t",
				target, ours.RetryMaxTimes, ours.Orderly, source, theirs.RetryMaxTimes, theirs.Orderly)}
		}
	}
	return nil
}

// checkNotLite refuses to move a group whose offsets Gantry does not keep.
func checkNotLite(state *fsm.State, groups ...string) error {
	for _, group := range groups {
		if parent := state.LiteTopic(group); parent != "" {
			return Refusal("group %s reads the lite topics of %s, whose offsets only the brokers keep; it can be paused, but not moved", group, parent)
		}
	}
	return nil
}

// MoveForTool makes a tool's commit a fenced move, if the group has consumers that would overwrite it
// or ignore it. Otherwise it does nothing.
func (s *Service) MoveForTool(ctx context.Context, commit fsm.Commit) (moved bool, _ error) {
	members, _ := s.Consumers(ctx, commit.Group)
	state, err := s.viewForChange(ctx)
	if err != nil {
		return false, err
	}
	command := fsm.MoveByTool{Address: commit.Sender.Address, Offset: fsm.QueueOffset{QueueKey: commit.QueueKey, Offset: commit.Offset}}
	live := len(members.Subscribing(commit.Topic)) > 0 || state.Pops(commit.Broker, commit.Group) || state.Ownership(commit.Broker, commit.Group).Unlisted
	_, isRetry := fsm.RetryGroup(commit.Topic)
	change, result := state.Preview(command)
	if possible := result.Refusal == nil && state.Level() >= fsm.JobLevel; !possible || !live || isRetry {
		return false, nil
	}
	online := s.onlineMembers(state, []string{commit.Group}, nil)
	command.Members = online[commit.Group].IDs()
	if _, err := s.brokers.Vet(ctx, state, command, false); err != nil {
		return false, err
	}
	if err := s.stopFIFO(ctx, state, change); err != nil {
		return false, err
	}
	if _, err = s.node.Propose(ctx, command); err == nil {
		s.announce(ctx, change, online)
	}
	return true, err
}
