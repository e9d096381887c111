package standalone

import (
	"context"
	"sync"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// ensureTimeout keeps a heartbeat well inside its 3 s. A group that it could not create is created by the next.
const ensureTimeout = time.Second

// Heartbeat serves HEART_BEAT. Membership needs no quorum.
func (s *Session) Heartbeat(request *remoting.Request) {
	if beat, joined := s.JoinByHeartbeat(request, ""); joined {
		s.Spawn(request, func(c *session.Call) (*remoting.Command, error) {
			s.ensureGroups(c, beat)
			return wire.Success(), nil
		})
	}
}

// ensureGroups creates the groups and retry topics that a heartbeat implies.
func (s *Session) ensureGroups(c *session.Call, beat body.Heartbeat) {
	ctx, cancel := context.WithTimeout(c.Ctx, ensureTimeout)
	defer cancel()
	node := s.Node
	var creating sync.WaitGroup
	for _, consumer := range beat.Consumers {
		command := fsm.EnsureGroup{Audit: c.Actor().Audit(), Broker: brokerName, Name: consumer.Group}
		var needed bool
		if node.Local().Read(func(state *fsm.State) { needed = command.Needed(state) }); needed {
			creating.Go(func() {
				if _, err := node.Propose(ctx, command); err != nil {
					s.Logger.Debug("could not create a group on its heartbeat", "group", command.Name, "error", err)
				}
			})
		}
	}
	creating.Wait()
}

// ConsumerList serves GET_CONSUMER_LIST_BY_GROUP, with each client id once.
func (s *Session) ConsumerList(c *session.Call) (*remoting.Command, error) {
	members, err := s.ListedMembers(c)
	if err != nil {
		return nil, err
	}
	return session.ConsumerList(c.Fields.Get("consumerGroup"), members)
}

// CheckClientConfig serves CHECK_CLIENT_CONFIG. No filter is ever evaluated here, so any will do.
func (s *Session) CheckClientConfig(*session.Call) (*remoting.Command, error) {
	return wire.Success(), nil
}

// Unregister serves UNREGISTER_CLIENT.
func (s *Session) Unregister(request *remoting.Request) { s.Leave(request, func() {}) }
