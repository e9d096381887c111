package relay

import (
	"strconv"
	"time"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/security/auth"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
)

// callbackTimeout is how long a broker waits for a client.
const callbackTimeout = 10 * time.Second

// PassBack relays a broker's request to the client, without the signature that the broker copies from a tool's.
func (s *Session) PassBack(request *remoting.Request) {
	command := auth.Unsigned(&request.Command)
	if request.Oneway {
		_ = s.Conn.Send(command) // The broker would not learn of a failure either.
		request.Drop()
		return
	}
	s.Conn.Go(command, callbackTimeout, func(reply *remoting.Command, err error) {
		if err != nil {
			reply = wire.Failure(remoting.SystemError, "the client gave no answer: %v", err)
		}
		request.Reply(reply)
	})
}

// PassResetBack is PassBack for RESET_CONSUMER_CLIENT_OFFSET.
func (s *Session) PassResetBack(request *remoting.Request) {
	if s.isOwnReset(request) {
		request.Drop()
	} else {
		s.PassBack(request)
	}
}

// isOwnReset reports whether a broker's reset comes from Gantry's delivery to the direct
// members. The relayed ones have been moved already.
func (s *Session) isOwnReset(request *remoting.Request) (own bool) {
	const within = 10 * time.Second
	s.Node.Local().Read(func(state *fsm.State) {
		d, _ := state.Delivery(fsm.RowKey{Group: request.Fields.Get("group"), Broker: s.Broker, Topic: request.Fields.Get("topic")}.Subject())
		at := request.Fields.Get("timestamp") // A leader of level 2 resets to a time.
		own = (at == "-1" || d.AtMillis != nil && at == strconv.FormatInt(*d.AtMillis, 10)) &&
			(d.Stage == fsm.Waiting && d.Problem == "" || d.Online && time.Since(time.UnixMilli(d.StageMillis)) < within)
	})
	return own
}

// movedByPulls is a relayed client's connection, which gets no RESET_CONSUMER_CLIENT_OFFSET
// unless it is stuck. Its pulls get PULL_OFFSET_MOVED already, and Java 5 would act on both: on the reset
// only 10 s later, by when it has consumed from the new position.
type movedByPulls struct{ *remoting.Conn }

// Send puts a notice in the reset's place. Java 4 and Go give a queue up 10 s after
// PULL_OFFSET_MOVED, and would take it again only at their next rebalance.
func (c movedByPulls) Send(request *remoting.Command) error {
	const queueGivenUp = 11 * time.Second
	if request.Code != remoting.ResetClientOffset {
		return c.Conn.Send(request)
	}
	notice := channels.Notice(request.Fields.Get("group"))
	time.AfterFunc(queueGivenUp, func() { _ = c.Conn.Send(notice) }) // A client that misses it rebalances within 20 s anyway.
	return nil
}
