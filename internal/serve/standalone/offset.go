package standalone

import (
	"math"
	"time"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
)

// CommitOffset serves UPDATE_CONSUMER_OFFSET. Like a 4.x broker it takes any topic and group, since
// consumers never see a refusal. Go's -1, for "none yet", is not stored.
func (s *Session) CommitOffset(request *remoting.Request) {
	if commit, ok := s.ReadCommit(request); ok {
		s.UnlessMove(request, commit, func() { s.CommitFor(request, commit, func(err error) { request.Reply(wire.ReplyTo(err)) }) })
	}
}

// SearchOffset serves SEARCH_OFFSET_BY_TIMESTAMP.
func (s *Session) SearchOffset(c *session.Call) (*remoting.Command, error) {
	unixMillis := c.Header.Number("timestamp", math.MinInt64, math.MaxInt64)
	return s.queueOffset(c, admin.AtTime(time.UnixMilli(unixMillis)))
}

// MaxOffset serves GET_MAX_OFFSET.
func (s *Session) MaxOffset(c *session.Call) (*remoting.Command, error) {
	return s.queueOffset(c, admin.Position{Edge: admin.AtEnd})
}

// MinOffset serves GET_MIN_OFFSET.
func (s *Session) MinOffset(c *session.Call) (*remoting.Command, error) {
	c.Header.Topic("topic")
	c.Header.QueueID()
	return wire.Success(wire.NumberField("offset", 0)), c.Header.Err
}

// EarliestStoreTime serves GET_EARLIEST_MSG_STORETIME as a broker does for an empty queue.
func (s *Session) EarliestStoreTime(*session.Call) (*remoting.Command, error) {
	return wire.Success(wire.NumberField("timestamp", -1)), nil
}

func (s *Session) queueOffset(c *session.Call, at admin.Position) (*remoting.Command, error) {
	key := fsm.NewQueueKey(s.Broker, "", c.Header.Topic("topic"), c.Header.QueueID())
	if c.Header.Err != nil {
		return nil, c.Header.Err
	}
	var offset int64
	err := s.Node.Read(c.Ctx, func(state *fsm.State) { offset = offsetAt(state, key, at) })
	return wire.Success(wire.NumberField("offset", offset)), err
}
