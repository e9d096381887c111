package session

import (
	"strings"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
)

// MarkAsTool notes a request that only admin tools send. That is how a fence tells a tool from a
// consumer that has yet to send a heartbeat. The account goes in front of the address, since a
// commit has no other place for it.
func (s *Session) MarkAsTool(request *remoting.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.toolAddress = s.addressAfter(request.Fields.Get("AccessKey")); request.Code == remoting.GetConsumeStats {
		s.examined = strings.Clone(request.Fields.Get("consumerGroup"))
	}
}

// UnlessMove serves a commit, but makes a fenced move of a tool's that clones a group, or sets a POP group's offset.
//
// A tool that clones has just examined another group. Any other may be committing for the
// consumers themselves, as Flink's does, and to move those would make them repeat messages.
func (s *Session) UnlessMove(request *remoting.Request, commit fsm.Commit, serve func()) {
	moves := false
	if commit.Sender.Tool {
		s.Node.Local().Read(func(state *fsm.State) { moves = state.Pops(commit.Broker, commit.Group) })
		s.mu.Lock()
		moves = moves || s.examined != "" && s.examined != commit.Group
		s.mu.Unlock()
	}
	if !moves {
		s.UnlessOvertaken(request, commit, serve)
		return
	}
	s.Run(request, func(c *Call) {
		if moved, err := s.Admin.MoveForTool(c.Ctx, commit); moved || err != nil {
			request.Reply(wire.ReplyTo(err))
		} else {
			serve()
		}
	})
}
