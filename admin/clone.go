package admin

import (
	"context"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/channels"
)

// Clone replaces the target group's offsets with a copy of the source's, in one
// log entry, and moves the target's online clients.
func (s *Service) Clone(ctx context.Context, by Actor, request api.CloneRequest) (api.CloneResult, error) {
	command := fsm.CloneOffsets{Audit: by.audit(), Source: request.Source, Target: request.Target, Topic: request.Topic}
	if err := command.Validate(); err != nil {
		return api.CloneResult{}, err
	}
	members, unreachable := s.members(ctx, request.Target)
	command.Members = members.IDs()
	if request.SubscribedOnly {
		command.Subscribed = s.channels.Members(channels.Group{Name: request.Source}).Topics()
	}
	result, err := s.node.Propose(ctx, command)
	if err != nil {
		return api.CloneResult{}, err
	}
	reply := api.CloneResult{Skipped: []api.SkippedTopic{}, UnreachableNodes: unreachable}
	var rows []fsm.RowKey
	for _, copied := range result.Copied {
		reply.Copied = append(reply.Copied, api.CopiedTopic(copied))
		rows = append(rows, fsm.RowKey{Group: request.Target, Broker: copied.Broker, Topic: copied.Topic})
	}
	for _, skipped := range result.Skipped {
		reply.Skipped = append(reply.Skipped, api.SkippedTopic{
			Broker: skipped.Broker, Topic: skipped.Topic, Reason: string(skipped.Reason), Explanation: skipped.Reason.Explain(),
		})
	}
	s.announceMove(ctx, members, rows)
	return reply, nil
}
