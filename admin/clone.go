package admin

import (
	"context"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
)

// Clone replaces the target group's offsets with a copy of the source's, in one
// log entry, and moves the target's online clients.
func (s *Service) Clone(ctx context.Context, by Actor, request api.CloneRequest) (api.Change, error) {
	command := fsm.CloneOffsets{Audit: by.Audit(), Source: request.Source, Target: request.Target, Topic: request.Topic}
	if err := command.Validate(); err != nil {
		return api.Change{}, err
	}
	options := request.ChangeOptions
	request.ChangeOptions = api.ChangeOptions{}
	return s.carryOut(ctx, move{options: options, subject: subjectOf(request), pins: true, ask: by.asking(request.Target), prepare: func(*fsm.State) (prepared, error) {
		if request.SubscribedOnly {
			members, _ := s.Consumers(ctx, request.Source)
			command.Subscribed = members.Topics()
		}
		return prepared{
			groups: []string{request.Target}, source: request.Source, note: request.Source + " to " + onTopic(request.Target, request.Topic),
			edit: func(options fsm.ChangeOptions) fsm.Edit {
				command.Options = options
				return command
			},
		}, nil
	}})
}
