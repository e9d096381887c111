package admin

import (
	"strings"
	"time"

	"github.com/gantrymq/gantry/internal/attach/lineage"
	"github.com/gantrymq/gantry/internal/security/auth"
	"github.com/gantrymq/gantry/remoting"
)

// callbackTimeout is how long a broker waits for a client.
const callbackTimeout = 10 * time.Second

// NewRelaySession serves RocketMQ's protocol on a connection, in place of an attached broker.
func (s *Service) NewRelaySession(brokerName string, conn *remoting.Conn) remoting.Session {
	session := s.newSession(brokerName, conn, movedByPulls{conn})
	session.link = s.presence.Connect(brokerName, session.handle, session.callBack)
	session.guard = lineage.NewGuard(guardHost{session}, s.attached.Relayed)
	return relaySession{session}
}

type relaySession struct{ *session }

// Serve is the allow-list of a broker's port. New releases add codes, and some of the old
// ones rewrite the broker's config or change its role.
func (s relaySession) Serve(request *remoting.Request) {
	if s.refusesMisaddressed(request) {
		return
	}
	switch request.Code {
	case remoting.SendMessage, remoting.SendMessageV2, remoting.SendBatchMessage, remoting.SendMessageBack,
		remoting.SendReplyMessage, remoting.SendReplyMessageV2, remoting.EndTransaction, remoting.RecallMessage:
		s.link.NoteTraffic()
		s.pass(request, remoting.ServiceNotAvailable) // A synchronous send tries another broker on it.
	case remoting.PullMessage, remoting.LitePullMessage:
		s.link.NoteTraffic()
		s.relayPull(request)
	case remoting.UpdateConsumerOffset:
		s.relayCommit(request)
	case remoting.QueryConsumerOffset:
		s.hold(request, (*call).relayQueryOffset)
	case remoting.GetConsumerList:
		s.hold(request, (*call).mergedConsumerList)
	case remoting.Heartbeat:
		s.relayHeartbeat(request)
	case remoting.UnregisterClient:
		s.unregister(request)
	case remoting.LockQueues, remoting.UnlockQueues, remoting.CheckClientConfig, remoting.QueryMessage, remoting.ViewMessage,
		remoting.GetEarliestStoreTime:
		s.pass(request, remoting.SystemError)
	case remoting.SearchOffsetByTimestamp, remoting.GetMaxOffset, remoting.GetMinOffset:
		s.relaySearch(request)
	default:
		s.serveTool(request)
	}
}

func (s relaySession) serveTool(request *remoting.Request) {
	switch request.Code {
	case remoting.GetAllTopicConfig, remoting.GetTopicConfig, remoting.GetTopicStats, remoting.GetSystemTopicsFromBroker,
		remoting.GetAllGroupConfig, remoting.GetConsumeStats, remoting.GetBrokerConsumeStats, remoting.GetConsumeTimeSpan,
		remoting.GetTopicConsumers, remoting.GetTopicsByConsumer, remoting.GetSubscription, remoting.GetAllProducers,
		remoting.GetBrokerRuntimeInfo, remoting.GetBrokerStatsData, remoting.GetAllDelayOffset, remoting.GetAllRequestModes,
		remoting.QueryConsumeQueue:
		s.markAsTool(request)
		s.pass(request, remoting.SystemError)
	case remoting.ConsumeMessageDirectly:
		s.spawnTool(request, (*call).consumeDirectly)
	case remoting.GetBrokerConfig:
		s.spawnTool(request, (*call).filteredBrokerConfig)
	case remoting.UpdateTopic, remoting.UpdateTopicList, remoting.DeleteTopicInBroker, remoting.UpdateGroup, remoting.UpdateGroupList,
		remoting.DeleteGroup, remoting.GetGroupConfig, remoting.GetAllConsumerOffset, remoting.CloneGroupOffset, remoting.ResetOffset,
		remoting.GetConsumerConnections, remoting.GetProducerConnections, remoting.GetConsumerStatus, remoting.GetConsumerRunningInfo:
		s.spawnTool(request, toolHandler(request.Code))
	default:
		request.Reply(failure(remoting.NotSupported, "request type %d not supported: Gantry does not relay it; send it to the broker itself", request.Code))
	}
}

// pass relays a request and its reply unchanged. If the broker gives none, it fails with
// the code unreachable.
func (s *session) pass(request *remoting.Request, unreachable remoting.Code) {
	s.link.Pass(&request.Command, func(reply *remoting.Command, err error) {
		if err != nil {
			s.fail(request, s.unreachable(unreachable, err))
		} else {
			request.Reply(reply)
		}
	})
}

func (s *session) unreachable(code remoting.Code, err error) *remoting.Command {
	return failure(code, "Gantry cannot reach broker %s: %v", s.broker, err)
}

// callBack passes the broker's requests on to the client, without the signature that the
// broker copies from a tool's.
func (s *session) callBack(request *remoting.Request) {
	switch request.Code {
	case remoting.CheckTransaction, remoting.PushReplyMessage, remoting.NotifyConsumersChanged,
		remoting.GetClientConsumerStatus, remoting.GetConsumerRunningInfo, remoting.ConsumeMessageDirectly:
	case remoting.ResetClientOffset:
		if s.isOwnReset(request) {
			request.Drop()
			return
		}
	default:
		request.Reply(failure(remoting.NotSupported, "request type %d not supported", request.Code))
		return
	}
	command := auth.Unsigned(&request.Command)
	if request.Oneway {
		_ = s.conn.Send(command) // The broker would not learn of a failure either.
		request.Drop()
		return
	}
	s.conn.Go(command, callbackTimeout, func(reply *remoting.Command, err error) {
		if err != nil {
			reply = failure(remoting.SystemError, "the client gave no answer: %v", err)
		}
		request.Reply(reply)
	})
}

// filteredBrokerConfig serves 26 with only the settings that mqadmin needs. The rest may
// hold credentials.
func (c *call) filteredBrokerConfig() (*remoting.Command, error) {
	reply, err := c.link.Call(c.ctx, &c.Command)
	if err != nil {
		return c.unreachable(remoting.SystemError, err), nil
	}
	needed := map[string]bool{}
	for line := range strings.Lines(ownBrokerConfig) {
		key, _, _ := strings.Cut(line, "=")
		needed[key] = true
	}
	var kept []byte
	for line := range strings.Lines(string(reply.Body)) {
		if key, _, _ := strings.Cut(line, "="); needed[key] {
			kept = append(kept, line...)
		}
	}
	reply.Body = kept
	return reply, nil
}
